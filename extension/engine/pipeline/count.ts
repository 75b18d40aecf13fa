// The stage that counts a timed launch's work, by running an instrumented copy of its kernel.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import * as z from 'zod/mini';
import { ptxInstructions } from '../../core/assembly/ptx';
import { agreementOf, AGREEMENTS, variesByDesign } from '../../core/counts/confirming';
import type { Counts } from '../../core/counts/counts';
import { instrument, type Instrumented } from '../../core/counts/instrumenting';
import { SUMS } from '../../core/counts/layout';
import { tally, threadsAt } from '../../core/counts/tallying';
import { widestIn } from '../../core/counts/widening';
import { Failure, problemOf } from '../../core/result/failure';
import { formatTime } from '../../core/result/format';
import type { Result } from '../../core/result/result';
import { logUnexpected } from '../backends/failures';
import type { Countable, Prepared } from '../backends/prepared';
import type { StageRequest } from '../gpu/services';
import { digestOf } from '../store/cache';
import { sassOf } from '../tools/assembly';
import { assemblePtx } from '../tools/ptxas';

/** The copy is several times slower than the kernel, and holds the GPU meanwhile. */
const LONGEST_US = 250_000;
const MOST_PTX_CHARACTERS = 4 << 20;
const LIMIT_SECONDS = 20;

const DECLARE = 'Declare `flops` and `bytes` instead.';
const TOO_SLOW = new Failure(
  'timeout',
  `The instrumented copy did not finish within ${LIMIT_SECONDS} s.`,
  DECLARE,
);
const NOT_RUN = new Failure('launch', 'The instrumented copy did not run.', DECLARE);
const DIFFERS = new Failure(
  'launch',
  "The instrumented copy gave other output than the kernel, so its counts may not be the kernel's.",
  'Look for a race, or for state that one launch leaves to the next.',
);

/** A failure of the copy says nothing about the kernel, so it must not read as the kernel's own. */
function asCopysFailure(error: unknown): never {
  const { kind, cause } = problemOf(error);
  if (!(error instanceof Failure) || kind === 'cancelled' || error === TOO_SLOW) throw error;
  throw new Failure('launch', `The instrumented copy could not run. ${cause}`, DECLARE);
}

const countersSchema = z.object({ sums: z.array(z.number()), agreement: z.enum(AGREEMENTS) });

function runCopy(
  { ptx }: Instrumented,
  countable: Countable,
  request: StageRequest,
  turn: Promise<void> | undefined,
): Promise<z.infer<typeof countersSchema>> {
  const { gpu, beside, python } = countable;
  return request.services.cache.withScratch(async (scratch) => {
    const path = await assemblePtx(ptx, scratch, { ...request, gpu, beside, python }).catch(asCopysFailure);
    await turn;
    const options = { signal: request.signal, limit: { ms: 1000 * LIMIT_SECONDS, failure: TOO_SLOW } };
    const { real, copy, sums } = await countable
      .run({ path, sums: SUMS }, request, options)
      .catch(asCopysFailure);
    return { sums, agreement: agreementOf(real, copy) };
  });
}

async function count(
  prepared: Prepared,
  countable: Countable,
  { timing, resources, warnings }: Result,
  request: StageRequest,
  turn: Promise<void> | undefined,
): Promise<Counts | undefined> {
  const { cache, platform } = request.services;
  const code = prepared.code();
  const { ptx, symbol, sources } = code;
  const { identity, gpu, python } = countable;
  if (ptx === undefined || symbol === undefined || !timing) return undefined;
  const { medianUs } = timing;
  if (medianUs > LONGEST_US)
    throw new Failure(
      'timeout',
      `A launch of over ${formatTime(LONGEST_US)} is not counted.`,
      'Use a smaller problem.',
    );
  if (ptx.length > MOST_PTX_CHARACTERS)
    throw new Failure(
      'input',
      `A kernel with over ${MOST_PTX_CHARACTERS >> 20} MiB of PTX is not counted.`,
      DECLARE,
    );
  const probes = readFileSync(join(platform.distFolder, 'counting.ptx'), 'utf8');
  const blocksPerSm = resources?.occupancy?.blocksPerSm ?? 1;
  const launch = { ...countable, ptx, symbol, medianUs, blocksPerSm };
  let instrumented = instrument(launch, probes);
  let hasUnknownWidths = false;
  if (instrumented.hasDoubtfulMerges) {
    // The machine code shows where ptxas did not merge after all.
    const sass = await sassOf(code, { ...request, environment: platform.environment, python }).catch(
      () => [],
    );
    hasUnknownWidths = sass.length === 0;
    if (!hasUnknownWidths) instrumented = instrument({ ...launch, widestAt: widestIn(sass) }, probes);
  }
  // The counters are cached, and not the counts, so that a later release reads them in its own way.
  const key =
    identity === undefined ? undefined : digestOf(['counters', identity, instrumented.ptx, gpu.name]);
  const known = key ? cache.read(key, countersSchema)?.record : undefined;
  const counters = known ?? (await runCopy(instrumented, countable, request, turn));
  const { sums, agreement } = counters;
  const threadCount = threadsAt(sums, instrumented.started);
  if (threadCount === 0) throw NOT_RUN;
  if (key && !known) await cache.withScratch((scratch) => cache.publish(scratch, key, counters));
  const varies = (): boolean =>
    warnings.some(({ kind }) => kind === 'nondeterministic') ||
    variesByDesign(
      ptxInstructions(ptx, symbol)
        .map(({ text }) => text)
        .join('\n'),
    );
  if (agreement === 'other buffers' || (agreement === 'other values' && !varies())) throw DIFFERS;
  const isPartOfCall = countable.isPartOfCall || threadCount !== (countable.threadCount ?? threadCount);
  return {
    ...tally(instrumented, { sums, sources, hasUnknownWidths, hasLocalMemory: resources?.stackBytes !== 0 }),
    ...(isPartOfCall && { isPartOfCall }),
    ...(agreement !== 'same' && { isOutputUnchecked: true }),
  };
}

/** A profile needs the counts, whatever the settings say. */
type CountRequest = StageRequest & { readonly profile?: boolean | undefined };

/**
 * It never throws, and a failure leaves the time as it is. The copy is built at once, and `turn` is then
 * awaited before the GPU is used.
 */
export async function countWork(
  prepared: Prepared,
  result: Result,
  request: CountRequest,
  turn?: Promise<void>,
): Promise<Counts | undefined> {
  if (!request.settings.countWork && !request.profile) return undefined;
  try {
    const countable = prepared.countable?.(result);
    return countable && (await count(prepared, countable, result, request, turn));
  } catch (error) {
    logUnexpected(request.services.platform, error);
    return request.signal?.aborted ? undefined : { problem: problemOf(error) };
  }
}

/** Starts to build the copy. The function that it gives lets the copy run, and waits for the counts. */
export function startCounting(
  prepared: Prepared,
  result: Result,
  request: CountRequest,
): () => Promise<Counts | undefined> {
  let letRun = (): void => undefined;
  const turn = new Promise<void>((resolve) => (letRun = resolve));
  const counts = countWork(prepared, result, request, turn);
  return () => {
    letRun();
    return counts;
  };
}
