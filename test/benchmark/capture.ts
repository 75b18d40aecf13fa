// Measures capturing and replaying on this machine's GPU, which needs 11 GB free, and 5 GB of disk.
// It exits 1 if a figure misses its target.
import { statSync } from 'node:fs';
import { join } from 'node:path';
import type { Result } from '../../extension/core/result/result';
import { median } from '../../extension/core/statistics/quantiles';
import { Captures } from '../../extension/engine/store/captures';
import { main } from '../../scripts/project';
import { Bench } from '../support/bench';
import { peakMibOf, processesWith, workersOf } from '../support/processes';
import { captureMode, runEdited } from '../support/program';
import { exitStatus, printTable, verdict } from './figures';

const EDITS = 9;
const MAX_HOST_MIB = 1024;

/** With the peak memory of the program, and of the worker that replays it. */
async function capture(bench: Bench, kernel: string, mode: string) {
  const peaks = { program: 0, worker: 0 };
  const watch = setInterval(() => {
    const programs = processesWith(`KERNEL_LENS_FOLDER=${bench.folder}`);
    for (const pid of processesWith(bench.folder)) {
      const who = programs.includes(pid)
        ? 'program'
        : workersOf(bench.folder, 'measure').includes(pid) && 'worker';
      if (who) peaks[who] = Math.max(peaks[who], peakMibOf(pid));
    }
  }, 100);
  const stages = new Map<string, number>();
  const onProgress = (stage: string) => stages.set(stage, performance.now());
  const result = await captureMode(bench, kernel, mode, { onProgress }).finally(() => clearInterval(watch));
  if (result.output.verdict !== 'match') throw new Error(result.message);
  const seconds = (stages.get('Compiling')! - stages.get('Running the program until the launch')!) / 1000;
  const saved = new Captures(bench.environment).list()[0]!.capture!;
  const inputBytes = saved.launch.allocations.reduce(
    (sum, _, i) => sum + statSync(join(saved.folder, `${i}.input`)).size,
    0,
  );
  return { result, seconds, inputBytes, totalBytes: saved.sizeBytes, ...peaks };
}

async function edits(bench: Bench): Promise<void> {
  const times: number[] = [];
  for (let edit = 1; edit <= EDITS; edit++) {
    const startMs = performance.now();
    const { output, timing, message }: Result = await runEdited(
      bench,
      'scale',
      '2 * x[i]',
      `x[i] * ${edit + 2} - ${edit} * x[i]`,
    );
    if (!timing || output.verdict !== 'match') throw new Error(message);
    times.push(performance.now() - startMs);
  }
  printTable(
    `From an edit to its time and output verdict, with 100 MB captured, in ms over ${EDITS} edits`,
    ['Median', 'Slowest', 'Allowed', 'Target'],
    [[...[median(times), Math.max(...times), 500].map((ms) => ms.toFixed(0)), verdict(median(times) <= 500)]],
  );
}

main(async () => {
  const bench = new Bench({ memcheck: false });
  const report = (title: string, reachedBytes: number, found: Awaited<ReturnType<typeof capture>>) => {
    const { seconds, inputBytes, totalBytes, program, worker } = found;
    const isMet = inputBytes <= 1.01 * reachedBytes && Math.max(program, worker) <= MAX_HOST_MIB;
    const figures = [inputBytes / 1e6, totalBytes / 1e6, program, worker].map((value) => value.toFixed(0));
    printTable(
      title,
      ['Seconds', 'Inputs, MB', 'With results, MB', 'Peak MiB, program', 'Peak MiB, worker', 'Target'],
      [[seconds, ...figures, verdict(isMet)]],
    );
  };
  try {
    const large = await capture(bench, 'scale', 'large');
    const { gpu, driverVersion } = large.result.environment;
    console.log(`# ${gpu?.name}, driver ${driverVersion}`);
    report('100 MB of a program that holds 10 GB', 1e8, large);
    await edits(bench);
    report('4 GiB', 2 ** 32, await capture(bench, 'sparse', 'huge'));
    return exitStatus();
  } finally {
    await bench.dispose();
  }
});
