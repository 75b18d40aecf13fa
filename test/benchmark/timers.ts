// Measures Kernel Lens beside Triton's timers, the PyTorch profiler and Nsight Compute on this machine's GPU,
// and prints Markdown. It needs python3 with PyTorch and Triton, nvcc and ncu on PATH.
// An argument replaces the count of 5 processes and edits. It exits 1 if a figure misses its aim.
import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync, statSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { median } from '../../extension/core/statistics/quantiles';
import { DIST, main, ROOT } from '../../scripts/project';
import { Bench } from '../support/bench';
import { cudaAnswers, tritonAnswers, type Answer } from './edits';
import { exitStatus, printTable, rangeOf, timeOf, verdict } from './figures';
import { argumentOf, nameOf, REFERENCE, saxpy, settingOf, spin, TRANSPOSE } from './launches';
import { buildNcuTarget, readNsightCompute } from './nsightCompute';

const RUNS = Number(process.argv[2] ?? 5);
const KNOWN = [2, 10, 100].map(spin);
const LAUNCHES = [...KNOWN, saxpy(20), saxpy(22), TRANSPOSE];
const [POWERS, BLOCKS] = [
  [18, 19, 20, 21, 22, 23],
  [128, 256, 512, 1024],
];
const POINTS = POWERS.flatMap((power) => BLOCKS.map((block) => saxpy(power, block)));
const TRACE_LAUNCHES = 20_000;
const NCU_REPEATS = 11;
const EDIT_AIM_MS = 150;

const folder = mkdtempSync(join(tmpdir(), 'kernel-lens-benchmark-'));
const tracePath = join(folder, 'trace.json');

interface Speed {
  cudaEditMs: number[];
  tritonEditMs?: number[];
  sweepMs: number;
  traceMs?: number;
}

interface Timer {
  name: string;
  /** For each process, a reading of each launch. */
  timesUs: number[][];
  speed: Speed;
}

interface PythonReport {
  timers: Record<string, { timesUs: number[]; speed?: Speed }>;
  traceMs?: number;
}

function elapsedMs(step: () => unknown): number {
  const startMs = performance.now();
  step();
  return performance.now() - startMs;
}

function pythonTimers(): Timer[] {
  const speed = { edits: RUNS, points: POINTS.map(argumentOf), tracePath, traceLaunches: TRACE_LAUNCHES };
  const reports = Array.from({ length: RUNS }, (_, run) => {
    const request = JSON.stringify({ launches: LAUNCHES.map(argumentOf), ...(run === 0 && { speed }) });
    const output = execFileSync('python3', [join(ROOT, 'test/benchmark/other_timers.py'), request], {
      encoding: 'utf8',
    });
    return JSON.parse(output.trim().split('\n').at(-1)!) as PythonReport;
  });
  const [{ timers, traceMs }] = reports as [PythonReport];
  return Object.entries(timers).map(([name, first]) => ({
    name: name === 'profiler' ? 'PyTorch profiler' : `\`${name}\``,
    timesUs: reports.map((report) => report.timers[name]!.timesUs),
    speed: { ...first.speed!, ...(name === 'profiler' && { traceMs: traceMs! }) },
  }));
}

function nsightCompute(): Timer {
  const program = buildNcuTarget(folder);
  const edit = () => readNsightCompute(buildNcuTarget(folder), [saxpy(22)], 1);
  return {
    name: 'Nsight Compute',
    timesUs: Array.from({ length: RUNS }, () => readNsightCompute(program, LAUNCHES, NCU_REPEATS)),
    speed: {
      cudaEditMs: Array.from({ length: RUNS }, () => elapsedMs(edit)),
      sweepMs: elapsedMs(() => readNsightCompute(program, POINTS, 1)),
    },
  };
}

async function inNewWorker<T>(use: (bench: Bench) => Promise<T>): Promise<T> {
  const bench = new Bench({ memcheck: false });
  try {
    return await use(bench);
  } finally {
    await bench.dispose();
  }
}

async function ownSpeed(bench: Bench): Promise<Speed> {
  const timesOf = (answers: Answer[]) => answers.map(({ timeMs }) => timeMs);
  const cudaEditMs = timesOf(await cudaAnswers(bench, 'saxpy', RUNS));

  const startMs = performance.now();
  const { results } = await bench.sweep(join(ROOT, 'examples/saxpy.cu'), {
    set: [`n=sweep(${POWERS.map((power) => 2 ** power).join(', ')})`, `block=sweep(${BLOCKS.join(', ')})`],
  });
  const sweepMs = performance.now() - startMs;
  if (results.map(timeOf).length !== POINTS.length) throw new Error('The sweep lacks points.');

  const answers = await tritonAnswers(bench, RUNS);
  const { gpu, driverVersion, python } = answers[0]!.result.environment;
  console.log(`# ${gpu?.name}, driver ${driverVersion}, PyTorch ${python?.torch}, Triton ${python?.triton}`);

  const traceMs = elapsedMs(() => execFileSync(process.execPath, [join(DIST, 'cli.js'), 'trace', tracePath]));
  return { cudaEditMs, tritonEditMs: timesOf(answers), sweepMs, traceMs };
}

async function kernelLens(): Promise<Timer> {
  const timesUs: number[][] = [];
  while (timesUs.length < RUNS)
    await inNewWorker(async (bench) => {
      const readings = [];
      for (const launch of LAUNCHES)
        readings.push(
          timeOf(await bench.run(REFERENCE, { kernel: launch.kernel, set: [settingOf(launch)] })),
        );
      timesUs.push(readings);
    });
  return { name: 'Kernel Lens', timesUs, speed: await inNewWorker(ownSpeed) };
}

const readingsOf = ({ timesUs }: Timer, launch: number) => timesUs.map((readings) => readings[launch]!);
const errorsOf = (timer: Timer) => KNOWN.map(({ size }, i) => median(readingsOf(timer, i)) - size);

function printComparison(timers: Timer[]): void {
  printTable(
    `Error on a wait of known length, in µs, as the median of ${RUNS} processes`,
    ['Timer', ...KNOWN.map(({ size }) => `${size} µs`)],
    timers.map((timer) => [timer.name, ...errorsOf(timer)]),
  );
  printTable(
    `Reading and range over ${RUNS} processes, in µs`,
    ['Timer', ...LAUNCHES.map(nameOf)],
    timers.map((timer) => [
      timer.name,
      ...LAUNCHES.map((_, i) => readingsOf(timer, i)).map(
        (readings) => `${median(readings).toFixed(2)} (${rangeOf(readings).toFixed(2)})`,
      ),
    ]),
  );
  const megabytes = (statSync(tracePath).size / 1e6).toFixed(0);
  printTable(
    `Speed in ms, with edits as the median of ${RUNS}`,
    ['Timer', 'CUDA edit', 'Triton edit', `Sweep of ${POINTS.length}`, `Summary of a ${megabytes} MB trace`],
    timers.map(({ name, speed: { cudaEditMs, tritonEditMs, sweepMs, traceMs } }) => [
      name,
      ...[median(cudaEditMs), tritonEditMs && median(tritonEditMs), sweepMs, traceMs].map(
        (ms) => ms?.toFixed(0) ?? '',
      ),
    ]),
  );
}

function printAims(own: Timer, doBench: Timer): void {
  const row = (name: string, figure: number, aim: number) => [name, figure, aim, verdict(figure <= aim)];
  const worstErrorUs = (timer: Timer) => Math.max(...errorsOf(timer).map(Math.abs));
  printTable(
    'Aims',
    ['Figure', 'Kernel Lens', 'Aim', 'Target'],
    [
      row(
        "Worst error in µs, against a tenth of `do_bench`'s",
        worstErrorUs(own),
        worstErrorUs(doBench) / 10,
      ),
      row('CUDA edit to its time, in ms', median(own.speed.cudaEditMs), EDIT_AIM_MS),
      row('Triton edit to its time, in ms', median(own.speed.tritonEditMs!), EDIT_AIM_MS),
    ],
  );
}

main(async () => {
  try {
    // Python's timers go first, since they leave the trace.
    const others = [...pythonTimers(), nsightCompute()];
    const own = await kernelLens();
    printComparison([own, ...others]);
    printAims(own, others[0]!);
    return exitStatus();
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
});
