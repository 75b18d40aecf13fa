// Times known waits on the user's GPU, by the same path as any kernel.
import { join } from 'node:path';
import type { Result } from '../../core/result/result';
import type { SetupItem } from '../../core/result/setup';
import { judgeWait, WAITS_US, waitSource } from '../../core/statistics/accuracy';
import { benchmarksIn } from '../backends/backend';
import { readCudaSource } from '../backends/cuda/source';
import type { RunRequest } from '../pipeline/run';
import type { Conditions } from '../system/conditions';

/** A first wait of this length raises the GPU's clock, and measures that clock. */
const FIRST_CYCLES = 100_000;

export async function measureAccuracy(
  run: (request: RunRequest) => Promise<Result>,
  conditions: Conditions,
): Promise<SetupItem[]> {
  const file = join(conditions.folder, 'wait.cu');
  const settings = { ...conditions.settings, arch: '', memcheck: false };
  const timeWait = (cycles: number): Promise<Result> => {
    const source = readCudaSource(file, new Map([[file, waitSource(cycles)]]));
    const [benchmark] = benchmarksIn(source);
    if (!benchmark) throw new Error('The wait has no launch.');
    return run({ benchmark, settings, folder: conditions.folder, signal: conditions.signal });
  };

  const items: SetupItem[] = [];
  let last = await timeWait(FIRST_CYCLES);
  for (const us of WAITS_US) {
    const { smClockMhz } = last.environment;
    if (!smClockMhz) return items.length > 0 ? items : [judgeWait(us, 0, last)];
    conditions.onProgress?.(`Timing a wait of ${us} µs`, 'timing');
    const cycles = Math.round(us * smClockMhz);
    last = await timeWait(cycles);
    items.push(judgeWait(us, cycles, last));
  }
  return items;
}
