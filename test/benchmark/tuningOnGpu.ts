// Measures Tune against an exhaustive sweep and against `triton.autotune`, and prints Markdown.
// It exits 1 if a figure misses its target. The arguments `cuda` and `triton` pick one part.
import { spawnSync } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Result, Variable } from '../../extension/core/result/result';
import { median } from '../../extension/core/statistics/quantiles';
import { rankOf } from '../../extension/core/sweep/points';
import type { Best } from '../../extension/core/tuning/wording';
import { DIST, main, ROOT } from '../../scripts/project';
import { exitStatus, printTable, runCli, timeOf, verdict } from './figures';

const SGEMM = join(ROOT, 'test/fixtures/tuning/sgemm.cu');
const MATMUL = join(ROOT, 'test/fixtures/tuning/matmul.py');
const TURNS = 3;
const folder = mkdtempSync(join(tmpdir(), 'kernel-lens-tuning-'));

/** A whole process with empty caches, and the JSON that it prints. */
function fromCold<Printed>(program: string, ...args: string[]): Printed & { seconds: number } {
  const home = mkdtempSync(join(folder, 'home-'));
  const startMs = performance.now();
  const { stdout } = spawnSync(program, args, {
    env: { ...process.env, KERNEL_LENS_HOME: home, TRITON_CACHE_DIR: join(home, 'triton') },
    encoding: 'utf8',
    stdio: ['ignore', 'pipe', 'inherit'],
    maxBuffer: Infinity,
  });
  return { seconds: (performance.now() - startMs) / 1000, ...JSON.parse(stdout) };
}

const kernelLens = (...args: string[]) =>
  fromCold<{ results: Result[]; best?: Best; sweep: object }>(
    process.execPath,
    join(DIST, 'cli.js'),
    ...args,
    '--json',
  );

function tuned(file: string, ...budget: string[]) {
  const { best, results, seconds, sweep } = kernelLens('tune', file, ...budget);
  if (!best) throw new Error(`The tuning has no winner: ${JSON.stringify(sweep)}`);
  return { values: best.values, count: results.length, seconds };
}

/** The two configurations' times, measured afresh and by turns. */
function timesOf(file: string, ...all: Record<string, Variable>[]): number[] {
  const once = (values: Record<string, Variable>) => {
    const set = Object.entries(values).flatMap(([name, value]) => ['--set', `${name}=${value}`]);
    return timeOf(runCli(join(folder, 'timing'), file, '--no-counts', ...set)[0]!);
  };
  const turns = Array.from({ length: TURNS }, () => all.map(once));
  return all.map((_, i) => median(turns.map((turn) => turn[i]!)));
}

const HEADER = ['Search', 'Points', 'Seconds', 'Its choice, µs', 'Target'];

function cuda(): void {
  const ours = tuned(SGEMM, '--seconds', '55');
  const all = kernelLens('sweep', SGEMM, '--no-memcheck', '--no-counts');
  const timedCount = all.results.filter(({ timing }) => timing).length;
  const best = all.results.find((result) => rankOf(result) === 'fastest')!;
  const [oursUs, bestUs] = timesOf(SGEMM, ours.values, best.point!.at) as [number, number];
  printTable('A tiled SGEMM', HEADER, [
    ['Every point', String(timedCount), all.seconds, bestUs, `2,000 points: ${verdict(timedCount >= 2000)}`],
    [
      'Tune',
      String(ours.count),
      ours.seconds,
      oursUs,
      `60 s and 3%: ${verdict(ours.seconds <= 60 && oursUs <= 1.03 * bestUs)}`,
    ],
  ]);
}

function triton(): void {
  const { seconds, ...chosen } = fromCold<Record<string, number>>('python3', MATMUL);
  const ours = tuned(MATMUL, '--evaluations', '50');
  const [oursUs, theirsUs] = timesOf(MATMUL, ours.values, chosen) as [number, number];
  const isMet = ours.seconds <= seconds / 3 && oursUs <= 1.02 * theirsUs;
  printTable('A Triton matmul', HEADER, [
    ['triton.autotune', '200', seconds, theirsUs, ''],
    ['Tune', String(ours.count), ours.seconds, oursUs, `A third of the time, and 2%: ${verdict(isMet)}`],
  ]);
}

main(async () => {
  const wanted = process.argv.slice(2);
  try {
    for (const part of [cuda, triton]) if (wanted.length === 0 || wanted.includes(part.name)) part();
  } finally {
    rmSync(folder, { recursive: true });
  }
  return exitStatus();
});
