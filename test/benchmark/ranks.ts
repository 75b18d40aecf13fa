// Measures how the time and the memory of reading ranks grow with their number, and prints Markdown. It needs no
// GPU. Usage: npm run benchmark:ranks -- TRACE [RUNS]
import { spawnSync } from 'node:child_process';
import { linkSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { availableParallelism, cpus, tmpdir } from 'node:os';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { median } from '../../extension/core/statistics/quantiles';
import { DIST, main } from '../../scripts/project';

const RANK_COUNTS = [1, 2, 8, 32];
const KERNELS_PER_COLLECTIVE = 20;
/** Not `maxRSS`, which is at least the size that this process had when it started the other. */
const PRINT_PEAK =
  "process.on('exit', () => console.error(require('fs').readFileSync('/proc/self/status', 'utf8')));";

/** Renames some kernels, so that the ranks also have collectives to match and waits to measure. */
function withCollectives(text: string): string {
  let count = 0;
  return text.replace(/("cat": ?"kernel",\s*"name": ?")[^"]*/g, (whole, head: string) =>
    ++count % KERNELS_PER_COLLECTIVE === 0 ? `${head}ncclDevKernel_AllReduce_Sum_f32_RING_LL` : whole,
  );
}

/** One rank is given as a file, which takes the usual path for one trace. */
function writeRanks(folder: string, text: string, count: number): string {
  mkdirSync(folder);
  const pathOf = (rank: number): string => join(folder, `rank${rank}.json`);
  writeFileSync(pathOf(0), text);
  for (let rank = 1; rank < count; rank++) linkSync(pathOf(0), pathOf(rank));
  return count === 1 ? pathOf(0) : folder;
}

function cost(folder: string, args: string[], count: number): { seconds: number; megabytes: number } {
  const probe = join(folder, 'probe.cjs');
  writeFileSync(probe, PRINT_PEAK);
  const startMs = performance.now();
  const { status, stdout, stderr } = spawnSync(
    process.execPath,
    ['--require', probe, join(DIST, 'cli.js'), 'trace', ...args],
    { encoding: 'utf8', maxBuffer: 1 << 30 },
  );
  const seconds = (performance.now() - startMs) / 1000;
  if (status !== 0) throw new Error(stderr);
  if (count > 1 && !stdout.includes('rank1.json')) throw new Error(`A rank is missing from:\n${stdout}`);
  const peaks = Array.from(stderr.matchAll(/VmHWM:\s*(\d+)/g), ([, kibibytes]) => Number(kibibytes));
  return { seconds, megabytes: (Math.max(...peaks) * 1024) / 1e6 };
}

main(async () => {
  const [path = '', runs = '5'] = process.argv.slice(2);
  const bytes = readFileSync(path);
  const text = (bytes[0] === 0x1f ? gunzipSync(bytes) : bytes).toString();
  const communicating = withCollectives(text);
  const cases = [
    ['Copies', text, []],
    ['Copies with collectives', communicating, []],
    ['Copies with collectives, `--json`', communicating, ['--json']],
  ] as const;
  console.log(
    `# ${availableParallelism()} × ${cpus()[0]?.model}, Node ${process.version}, ${(text.length / 1e6).toFixed(0)} MB a rank\n`,
  );
  console.log('| Traces | Ranks | Seconds | Times one rank | Peak MB |\n| --- | --- | --- | --- | --- |');
  for (const [name, content, flags] of cases) {
    const folder = mkdtempSync(join(tmpdir(), 'kernel-lens-ranks-'));
    try {
      const inputs = RANK_COUNTS.map((count) => writeRanks(join(folder, String(count)), content, count));
      // In alternation, so that the machine's drift falls on all.
      const rounds = Array.from({ length: Number(runs) }, () =>
        inputs.map((input, i) => cost(folder, [input, ...flags], RANK_COUNTS[i]!)),
      );
      const typical = (i: number, key: 'seconds' | 'megabytes'): number =>
        median(rounds.map((round) => round[i]![key]));
      RANK_COUNTS.forEach((count, i) => {
        const seconds = typical(i, 'seconds');
        console.log(
          `| ${name} | ${count} | ${seconds.toFixed(2)} | ${(seconds / typical(0, 'seconds')).toFixed(1)} | ${typical(i, 'megabytes').toFixed(0)} |`,
        );
      });
    } finally {
      rmSync(folder, { recursive: true });
    }
  }
  return 0;
});
