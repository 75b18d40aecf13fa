// Turns a finished tuning into changes to the user's files.
import { readFileSync } from 'node:fs';
import { isUtf8 } from 'node:buffer';
import { Failure } from '../../core/result/failure';
import { MASK } from '../../core/result/secrets';
import type { Sweep } from '../../core/sweep/sweep';
import { editedTexts, writeByHand, type FileEdit } from '../../core/tuning/applying/edits';
import { canApply, winnersOf } from '../../core/tuning/wording';
import type { Benchmark } from '../backends/backend';
import type { PrepareRequest } from '../backends/prepared';
import { cannotWrite, requireSavable, saveText } from '../system/saving';

/** `given` is the benchmark as it was given to the tuning, and its code must not have changed since. */
export async function editsForTuning(
  given: Benchmark,
  sweep: Sweep,
  request: PrepareRequest,
): Promise<FileEdit[]> {
  if (!canApply(sweep))
    throw new Failure(
      'input',
      'There is no winner to write.',
      'Let a tuning finish, and find a point that is faster than its start.',
    );
  const winners = winnersOf(sweep);
  const values = winners.flatMap((each) => Object.values({ ...each.problem, ...each.values }));
  if (values.some((value) => String(value).startsWith(MASK)))
    throw writeByHand('A value looks like a secret, so only its place in its axis is known.', winners);
  const { proposed = [] } = sweep.tuning ?? {};
  let benchmark = await given.findLaunch(request);
  if (proposed.length > 0) {
    const tunable = (await benchmark.withTunableLaunch?.(request)) ?? benchmark;
    benchmark = await tunable.withOverrides(proposed).findLaunch(request);
  }
  const edits = await benchmark.editsFor?.(winners, request);
  if (!edits) throw writeByHand(`\`${benchmark.kernel.name}\` cannot be edited.`, winners);
  return edits;
}

/** Writes the edits to the disk, and gives the changed files. It writes none unless all can be written. */
export function saveEdits(edits: readonly FileEdit[], sweep: Sweep): string[] {
  const texts = editedTexts(edits, (file) => {
    try {
      requireSavable(file);
    } catch (error) {
      throw cannotWrite(file, error);
    }
    const bytes = readFileSync(file);
    if (!isUtf8(bytes))
      throw writeByHand(`${file} is not in UTF-8, so writing it could change other text.`, winnersOf(sweep));
    return bytes.toString();
  });
  for (const [file, text] of texts) saveText(file, text);
  return [...texts.keys()];
}
