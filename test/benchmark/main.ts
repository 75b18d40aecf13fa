// Measures accuracy, repeatability and speed on this machine's GPU, and prints them as Markdown.
// It needs nvcc and Nsight Compute, and exits 1 if a figure misses its target.
import { join } from 'node:path';
import { MODES } from '../../extension/core/result/result';
import { median } from '../../extension/core/statistics/quantiles';
import { main } from '../../scripts/project';
import { Bench } from '../support/bench';
import { cudaAnswers } from './edits';
import { exitStatus, printTable, rangeOf, runCli, timeOf, verdict } from './figures';
import { MATMUL, nameOf, REFERENCE, saxpy, settingOf, TRANSPOSE } from './launches';
import { buildNcuTarget, readNsightCompute } from './nsightCompute';
import { placement } from './placement';

const RUNS = 5;
const EDITS = 9;
const NCU_REPEATS = 11;
const PROFILED = [...[16, 20, 22, 26].map((power) => saxpy(power)), TRANSPOSE, MATMUL];

const runKernel = (home: string, kernel: string, ...more: string[]) =>
  runCli(home, REFERENCE, '--kernel', kernel, ...more)[0]!;

async function knownDurations(bench: Bench): Promise<void> {
  const rows = [];
  for (const us of [2, 10, 100]) {
    const times = [];
    for (const mode of MODES)
      times.push(
        timeOf(
          await bench.run(REFERENCE, {
            kernel: 'spin',
            set: [`us=${us}`],
            settings: { mode, memcheck: false },
          }),
        ),
      );
    const allowed = 0.2 + 0.005 * us;
    rows.push([us, ...times, allowed, verdict(Math.abs(times[0]! - us) <= allowed)]);
  }
  printTable('A wait of known length, in µs', ['True', ...MODES, 'Allowed error (cold)', 'Target'], rows);
}

function againstNsightCompute(folder: string): void {
  const launches = [{ kernel: 'empty', size: 0 } as const, ...PROFILED];
  const [emptyUs, ...references] = readNsightCompute(buildNcuTarget(folder), launches, NCU_REPEATS);
  console.log(`\nNsight Compute reads ${emptyUs!.toFixed(2)} µs for an empty kernel.`);
  const rows = PROFILED.map((launch, i) => {
    const run = () => timeOf(runKernel(folder, launch.kernel, '--set', settingOf(launch)));
    const times = Array.from({ length: RUNS }, run);
    const [ours, reference] = [median(times), references[i]! - emptyUs!];
    const [allowedError, spread, allowedSpread] = [
      1 + 0.03 * reference,
      rangeOf(times),
      Math.max(0.1, 0.01 * ours),
    ];
    const isClose = times.every((time) => Math.abs(time - reference) <= allowedError);
    return [
      nameOf(launch),
      ours,
      reference,
      ours - reference,
      allowedError,
      verdict(isClose),
      spread,
      allowedSpread,
      verdict(spread <= allowedSpread),
    ];
  });
  const header = [
    'Kernel',
    'Kernel Lens',
    'Nsight Compute',
    'Difference',
    'Allowed',
    'Target',
    `Range of ${RUNS} processes`,
    'Allowed',
    'Target',
  ];
  printTable('Against Nsight Compute, in µs', header, rows);
}

async function speed(bench: Bench): Promise<void> {
  const rows: string[][] = [];
  const add = (step: string, times: number[], allowedMs: number) =>
    rows.push([
      step,
      ...[median(times), Math.max(...times), allowedMs].map((ms) => ms.toFixed(0)),
      verdict(median(times) <= allowedMs),
    ]);
  for (const kernel of ['saxpy', 'transpose', 'matmul']) {
    const answers = await cudaAnswers(bench, kernel, EDITS);
    for (const { result } of answers)
      if (result.memcheck.verdict !== 'clean') throw new Error(JSON.stringify(result.memcheck));
    const [timesMs, verdictsMs] = [
      answers.map(({ timeMs }) => timeMs),
      answers.map(({ verdictMs }) => verdictMs),
    ];
    add(`${kernel}: edit to time, warm worker`, timesMs, 250);
    add(`${kernel}: time to the sanitizer's last verdict`, verdictsMs, 1500);
  }
  await bench.engine.dispose();
  const cold = Array.from({ length: EDITS }, (_, i) => {
    const startMs = performance.now();
    timeOf(runKernel(join(bench.folder, `cold${i}`), 'saxpy'));
    return performance.now() - startMs;
  });
  add('saxpy: `run --no-memcheck`, new process, empty cache', cold, 1500);
  printTable(`Speed, in ms over ${EDITS} runs`, ['Step', 'Median', 'Slowest', 'Allowed', 'Target'], rows);
}

main(async () => {
  const bench = new Bench();
  try {
    const startMs = performance.now();
    const first = runKernel(bench.folder, 'spin');
    const { gpu, driverVersion, compiler } = first.environment;
    console.log(`# ${gpu?.name}, driver ${driverVersion}, ${compiler?.name} ${compiler?.version}`);
    console.log(`\nThe first run took ${(performance.now() - startMs).toFixed(0)} ms.`);
    await knownDurations(bench);
    await placement(bench);
    await speed(bench);
    againstNsightCompute(bench.folder);
    return exitStatus();
  } finally {
    await bench.dispose();
  }
});
