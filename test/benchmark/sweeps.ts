// Measures sweeps, peaks and the SGEMM example on this machine's GPU, and prints them as Markdown.
// It needs nvcc and cuBLAS, and exits 1 if a figure misses its target. Arguments pick among PARTS.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { readResults } from '../../extension/core/result/document';
import type { Result } from '../../extension/core/result/result';
import { peakBandwidthGbps, peakTflops, type PeakName } from '../../extension/core/roofline/peaks';
import { median } from '../../extension/core/statistics/quantiles';
import { DIST, main, ROOT } from '../../scripts/project';
import { peakMibOf, workersOf } from '../support/processes';
import { exitStatus, printTable, runCli, timeOf, verdict } from './figures';

const SAXPY = join(ROOT, 'examples/saxpy.cu');
const SGEMM = join(ROOT, 'examples/sgemm.cu');
const SIZES = 'n=pow2(17, 26)';
const RUNS = 3;
const SINGLE_RUNS = 5;
const folder = mkdtempSync(join(tmpdir(), 'kernel-lens-benchmark-'));

/** Dense TFLOP/s and GB/s, from NVIDIA's datasheets of the SXM cards. */
const HOPPER = {
  fp64: 34,
  fp64_tensor: 67,
  fp32: 67,
  tf32: 494.5,
  fp16: 989.5,
  bf16: 989.5,
  fp8: 1979,
  int8: 1979,
};
const DATASHEETS: Record<string, Partial<Record<PeakName | 'memory', number>>> = {
  'NVIDIA H100 80GB HBM3': { ...HOPPER, memory: 3350 },
  'NVIDIA H200': { ...HOPPER, memory: 4800 },
};

let homes = 0;

/** A whole `kernel-lens sweep --no-memcheck`: a new process, with an empty cache. */
async function sweep(file: string, ...args: string[]) {
  const home = join(folder, `home${homes++}`);
  const startMs = performance.now();
  const child = spawn(
    process.execPath,
    [join(DIST, 'cli.js'), 'sweep', file, '--no-memcheck', '--json', ...args],
    {
      env: { ...process.env, KERNEL_LENS_HOME: home },
      stdio: ['ignore', 'pipe', 'inherit'],
    },
  );
  let [output, cliMib, workerMib] = ['', 0, 0];
  child.stdout.setEncoding('utf8').on('data', (text) => (output += text));
  const watch = setInterval(() => {
    cliMib = Math.max(cliMib, peakMibOf(child.pid!));
    workerMib = Math.max(workerMib, ...workersOf(home, 'measure').map(peakMibOf));
  }, 200);
  await once(child, 'close');
  clearInterval(watch);
  const seconds = (performance.now() - startMs) / 1000;
  const results = readResults(output, 'sweep');
  results.forEach(timeOf);
  return { seconds, results, cliMib, workerMib };
}

const saxpy = (blocks: string, sizes = SIZES) => sweep(SAXPY, '--set', sizes, '--set', `block=${blocks}`);
let hundred: Awaited<ReturnType<typeof sweep>>[] | undefined;

async function hundredPoints() {
  if (hundred) return hundred;
  // The driver compiles the harness's kernels once on a machine.
  runCli(folder, SAXPY);
  hundred = [];
  for (let run = 0; run < RUNS; run++)
    hundred.push(await saxpy('64, 96, 128, 192, 256, 320, 384, 512, 768, 1024'));
  return hundred;
}

async function speed() {
  const small = await hundredPoints();
  const tiles = join(folder, 'tiles.cu');
  writeFileSync(
    tiles,
    `// @bench n = 1 << 22; BLOCK = sweep(pow2(6, 9)); ITEMS = sweep(pow2(0, 3)); bytes = 12 * n
    // @bench add<BLOCK, ITEMS><<<n / (BLOCK * ITEMS), BLOCK>>>(rand(n), rand(n), empty(n))
    template <int BLOCK, int ITEMS> __global__ void add(const float* a, const float* b, float* c) {
      for (int k = 0, i = blockIdx.x * BLOCK * ITEMS + threadIdx.x; k < ITEMS; k++, i += BLOCK) c[i] = a[i] + b[i];
    }`,
  );
  const instances = [];
  for (let run = 0; run < RUNS; run++) instances.push(await sweep(tiles));
  const row = (name: string, runs: typeof small, allowed: number) => {
    const seconds = runs.map((run) => run.seconds);
    return [
      name,
      String(runs[0]!.results.length),
      median(seconds),
      Math.max(...seconds),
      allowed,
      verdict(median(seconds) <= allowed),
    ];
  };
  printTable(
    `Sweeps, in seconds over ${RUNS} runs`,
    ['Sweep', 'Points', 'Median', 'Slowest', 'Allowed', 'Target'],
    [row('saxpy, sizes by blocks', small, 2), row('Template instances', instances, 4)],
  );
}

async function agreement() {
  const sweeps = (await hundredPoints()).map(({ results }) => results);
  // One of each size, and of each block. A point that was measured again gives way to its neighbour.
  const rows = Array.from({ length: 10 }, (_, i) => {
    const index = Array.from({ length: 10 }, (_, j) => 10 * i + ((i + j) % 10)).find((each) =>
      sweeps.every((results) => results[each]!.point?.rank !== 'fastest'),
    )!;
    const set = Object.entries(sweeps[0]![index]!.point!.at).map(([name, value]) => `${name}=${value}`);
    const run = () => timeOf(runCli(folder, SAXPY, ...set.flatMap((text) => ['--set', text]))[0]!);
    // Two processes can read 0.1 µs apart whatever they run, so each side is a median.
    const alone = median(Array.from({ length: SINGLE_RUNS }, run));
    const swept = median(sweeps.map((results) => timeOf(results[index]!)));
    const allowed = Math.max(0.1, 0.02 * alone);
    return [set.join(' '), swept, alone, swept - alone, allowed, verdict(Math.abs(swept - alone) <= allowed)];
  });
  printTable(
    `Points against \`run\`, in µs, as medians of ${RUNS} and ${SINGLE_RUNS} processes`,
    ['Point', 'Sweep', 'Run', 'Difference', 'Allowed', 'Target'],
    rows,
  );
}

async function scale() {
  const small = await hundredPoints();
  const large = await saxpy('steps(32, 1022, 10)');
  const allowed = 10 * median(small.map(({ seconds }) => seconds));
  printTable(
    'Ten times the points',
    ['Points', 'Seconds', 'Allowed', 'Target', 'Peak MiB, command', 'Peak MiB, worker'],
    [small[0]!, large].map(({ results, seconds, cliMib, workerMib }) => [
      String(results.length),
      seconds,
      ...(results === large.results ? [allowed, verdict(seconds <= allowed)] : ['', '']),
      cliMib.toFixed(0),
      workerMib.toFixed(0),
    ]),
  );
}

function peaks() {
  const [{ environment, roofline }] = runCli(folder, SAXPY) as [Result];
  const gpu = environment.gpu!;
  const rows = Object.entries(DATASHEETS[gpu.name] ?? {}).map(([name, published]) => {
    const ours = name === 'memory' ? peakBandwidthGbps(gpu) : peakTflops(gpu, name as PeakName)!;
    return [
      name,
      ours,
      published,
      `${(100 * (ours / published - 1)).toFixed(1)}%`,
      verdict(Math.abs(ours / published - 1) <= 0.1),
    ];
  });
  printTable(
    'Peaks, in TFLOP/s and GB/s',
    ['Peak', 'Kernel Lens', 'Datasheet', 'Difference', 'Within 10%'],
    rows,
  );
  console.log(
    `\n${gpu.name}, driver ${environment.driverVersion}. A copy measures ${roofline?.copyGbps?.toFixed(0)} GB/s.`,
  );
}

function sgemm() {
  const dropping = join(folder, 'dropping.cu');
  writeFileSync(
    dropping,
    readFileSync(SGEMM, 'utf8').replace('start < k; start += TILE', 'start < k - TILE; start += TILE'),
  );
  const results = [...runCli(folder, SGEMM), ...runCli(folder, dropping, '--kernel', 'sgemm_tiled')];
  const rows = results.map((result) => {
    const { kernel, file, roofline, reference, output } = result;
    const { worstError, atol, mismatchCount } = output.compared?.[0] ?? {};
    return [
      file === dropping ? `${kernel}, last tile dropped` : kernel,
      timeOf(result) / 1000,
      roofline!.tflops!,
      (reference?.medianUs ?? NaN) / 1000,
      ...[worstError?.toPrecision(2), atol, mismatchCount].map(String),
      verdict(output.verdict === (file === dropping ? 'mismatch' : 'match')),
    ];
  });
  printTable(
    'SGEMM at 4096³',
    ['Kernel', 'ms', 'TFLOP/s', 'cuBLAS, ms', 'Worst error', 'atol', 'Mismatches', 'Target'],
    rows,
  );
}

const PARTS: Record<string, () => unknown> = { speed, agreement, peaks, sgemm, scale };

main(async () => {
  try {
    const wanted = process.argv.slice(2);
    for (const [name, part] of Object.entries(PARTS))
      if (wanted.length === 0 || wanted.includes(name)) await part();
    return exitStatus();
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
});
