import { Failure } from '../core/result/failure';
import { writeByHand } from '../core/tuning/applying/edits';
import { winnersOf } from '../core/tuning/wording';
import type { Parts } from './commands';
import { settingsToRun } from './configuration';
import { findBenchmark, folderOf } from './documents';
import { fingerprinterOf } from './results';
import { applyFileEdits } from './useValues';

/** Writes the winners of the panel's tuning into the files, as one change that can be undone. */
export async function applyTuning({ engine, panel }: Pick<Parts, 'engine' | 'panel'>): Promise<void> {
  const { sweep, sweptKernels: [kernel] = [] } = panel.view;
  if (!sweep?.tuning || !kernel)
    throw new Failure('input', 'The panel shows no tuning.', 'Tune a kernel first.');
  const { document, benchmark } = await findBenchmark(kernel.address);
  const { version } = document;
  const changed = writeByHand('The code has changed since it was tuned.', winnersOf(sweep));
  if (fingerprinterOf(document)(benchmark.kernel) !== kernel.fingerprint) throw changed;
  const settings = await settingsToRun(document.uri, benchmark.source.backend.needsInterpreter === true);
  const edits = await engine.editsForTuning({ ...benchmark, instance: kernel.instance }, sweep, {
    settings,
    folder: folderOf(document.uri),
  });
  if (document.version !== version) throw changed;
  await applyFileEdits(edits);
}
