// Replays the search on spaces that Kernel Tuner has measured in full, and prints Markdown. It needs no GPU.
// Usage: npm run benchmark:tuning -- FILE..., where each file is a cache file of Kernel Tuner, plain or gzipped.
import { readFileSync } from 'node:fs';
import { basename } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { sum } from '../../extension/core/aggregation';
import type { Variable } from '../../extension/core/result/result';
import { Search } from '../../extension/core/tuning/search';
import { keyOf, type Space } from '../../extension/core/tuning/space';
import { main } from '../../scripts/project';

const BUDGETS = [50, 100, 220];
const SEEDS = 15;

interface CacheFile {
  tune_params_keys: string[];
  tune_params: Record<string, Variable[]>;
  cache: Record<string, Record<string, Variable>>;
}

/** A combination that the file lacks breaks one of the space's restrictions. One that failed has text for a time. */
function readSpace(path: string): { space: Space; times: Map<string, number> } {
  const bytes = readFileSync(path);
  const file = JSON.parse((bytes[0] === 0x1f ? gunzipSync(bytes) : bytes).toString()) as CacheFile;
  const axes = file.tune_params_keys.map((name) => file.tune_params[name]!);
  const times = new Map(
    Object.values(file.cache).map((entry) => [
      keyOf(file.tune_params_keys.map((name, axis) => axes[axis]!.indexOf(entry[name]!))),
      typeof entry.time === 'number' ? entry.time : Infinity,
    ]),
  );
  return { space: { axes, keeps: async (all) => all.map((each) => times.has(keyOf(each))) }, times };
}

/** The optimum's time over the best time found, at each budget. A failed combination uses up an evaluation. */
async function replay({ space, times }: ReturnType<typeof readSpace>, seed: number): Promise<number[]> {
  const optimum = [...times.values()].reduce((a, b) => Math.min(a, b));
  const search = new Search(space, seed);
  const found: number[] = [];
  for (let next; found.length < Math.max(...BUDGETS) && (next = await search.next());) {
    found.push(times.get(keyOf(next))!);
    search.note(next, found.at(-1));
  }
  return BUDGETS.map((budget) => optimum / Math.min(...found.slice(0, budget)));
}

const meansOf = (rows: number[][]) => BUDGETS.map((_, i) => sum(rows.map((row) => row[i]!)) / rows.length);
const printRow = (name: string, shares: number[], more = '') =>
  console.log(`| ${name} | ${shares.map((share) => share.toFixed(3)).join(' | ')} | ${more} |`);

main(async () => {
  const paths = process.argv.slice(2);
  if (paths.length === 0) throw new Error("Give one or more of Kernel Tuner's cache files.");
  console.log(
    `| Space | ${BUDGETS.join(' | ')} | CPU ms for each choice |\n${'| --- '.repeat(BUDGETS.length + 2)}|`,
  );
  const rows = [];
  for (const path of paths) {
    const [measured, runs, before] = [readSpace(path), [] as number[][], process.cpuUsage()];
    for (let seed = 0; seed < SEEDS; seed++) runs.push(await replay(measured, seed));
    rows.push(meansOf(runs));
    printRow(
      basename(path),
      rows.at(-1)!,
      (process.cpuUsage(before).user / 1000 / SEEDS / Math.max(...BUDGETS)).toFixed(1),
    );
  }
  printRow('Mean', meansOf(rows));
  return 0;
});
