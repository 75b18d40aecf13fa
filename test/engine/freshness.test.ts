// A CUDA result follows everything that it was made from.
import { readFileSync, rmSync, statSync, utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, describe, expect, test } from 'vitest';
import { EXPORT_FORMATS } from '../../extension/core/sweep/sweep';
import { Captures } from '../../extension/engine/store/captures';
import { hasChanged } from '../../extension/engine/store/dependencies';
import { renderSweep } from '../../extension/engine/sweep/report';
import { DIST } from '../../scripts/project';
import { warningKinds, type BenchOptions } from '../support/bench';
import { runCli } from '../support/cli';
import { buildProgram, PROGRAM, SYMBOLS } from '../support/driverProgram';
import { npy } from '../support/npy';
import { kernelNamed, standInBench } from '../support/standIn';

const bench = standInBench();
afterAll(() => bench.dispose());

const SIZED =
  '__global__ void k(int n, char* out) { __shared__ volatile char tile[SIZE]; out[0] = tile[n]; }\n';
async function sizeIn(file: string, options: BenchOptions = {}) {
  const { resources, message } = await bench.run(file, { inspectOnly: true, ...options });
  return resources?.staticSharedBytes ?? message;
}

test('a header that `__has_include` now finds, or no longer does, is noticed', async () => {
  const file = bench.write(
    'optional/k.cu',
    `#if __has_include("fast.h")\n#define SIZE 64\n#else\n#define SIZE 32\n#endif\n${SIZED}`,
  );
  expect(await sizeIn(file)).toBe(32);
  const header = bench.write('optional/fast.h', '');
  expect(await sizeIn(file)).toBe(64);
  rmSync(header);
  expect(await sizeIn(file)).toBe(32);
});

test('so is one that a macro names to it', async () => {
  const file = bench.write(
    'named/k.cu',
    `#define TUNED "tuned.h"\n#if __has_include(TUNED)\n#define SIZE 64\n#else\n#define SIZE 32\n#endif\n${SIZED}`,
  );
  expect(await sizeIn(file)).toBe(32);
  bench.write('named/tuned.h', '');
  expect(await sizeIn(file)).toBe(64);
});

test("a header on CPATH comes before the project's nearest of that name", () => {
  const file = bench.write('searched/k.cu', `#include "settings.h"\n${SIZED}`);
  bench.write('searched/a/settings.h', '#define SIZE 16\n');
  bench.write('searched/b/settings.h', '#define SIZE 48\n');
  const { json } = runCli(bench, ['inspect', file, '--json'], { environment: { CPATH: 'searched/b' } });
  expect(json.results[0].resources.staticSharedBytes).toBe(48);
});

test('a secret that is swept is numbered in place of its values', async () => {
  const file = bench.write(
    'swept.cu',
    `// @bench define.LICENSE_KEY = sweep(987654321, 987654322)\n${kernelNamed('k').replace('= 1', '= LICENSE_KEY')}`,
  );
  const sweep = await bench.sweep(file);
  expect(sweep.results.map(({ status, point }) => [status, point?.at])).toEqual(
    [1, 2].map((n) => ['ok', { 'define.LICENSE_KEY': `*** ${n}` }]),
  );
  expect(JSON.stringify(sweep)).not.toContain('98765432');
});

test('an edited options file is noticed, and a missing one is named', async () => {
  const file = bench.write('options/k.cu', SIZED);
  const options = { settings: { flags: ['--options-file=flags.rsp'] } };
  await expect(sizeIn(file, options)).resolves.toContain('flags.rsp');
  for (const size of [16, 48]) {
    bench.write('flags.rsp', `-DSIZE=${size}`);
    expect(await sizeIn(file, options)).toBe(size);
  }
});

test('a .npy with new contents and its old time stamp is checked anew', async () => {
  const file = bench.write('data/k.cu', kernelNamed('plain', 'load("x.npy")'));
  const checksAfter = async (value?: number) => {
    if (value !== undefined)
      utimesSync(
        bench.write('data/x.npy', npy('<f4', '(128,)', new Float32Array(128).fill(value))),
        1000,
        1000,
      );
    await bench.run(file, { settings: { memcheck: true } });
    return readFileSync(join(bench.folder, 'home/sanitizer-runs.txt'), 'utf8').trim().split('\n').length;
  };
  expect([await checksAfter(1), await checksAfter(), await checksAfter(2)]).toEqual([1, 1, 2]);
  expect(statSync(join(bench.folder, 'data/x.npy')).mtimeMs).toBe(1e6);
});

test('a launch site in another file makes a result stale when its code changes, saved or not', async () => {
  const file = bench.write(
    'site/k.cuh',
    '__global__ void k(int n, float* y) { if (threadIdx.x < n) y[threadIdx.x] = 1; }\n',
  );
  const main = (n: number) =>
    `#include "k.cuh"\nint main() { float* y; cudaMalloc(&y, 4 * ${n}); k<<<1, ${n}>>>(${n}, y); }\n`;
  const site = bench.write('site/main.cu', main(64));
  const { dependencies = [], launch } = await bench.run(file);
  const isStale = (unsaved?: string) =>
    dependencies.some((each) => hasChanged(each, new Map(unsaved === undefined ? [] : [[site, unsaved]])));
  expect([launch?.block, isStale(), isStale(`// A remark.\n${main(64)}`), isStale(main(128))]).toEqual([
    [64, 1, 1],
    false,
    false,
    true,
  ]);
  bench.write('site/main.cu', main(128));
  expect(isStale()).toBe(true);
});

test('so does a header that only a macro names', async () => {
  const file = bench.write('computed/k.cu', `#define HEADER "size.h"\n#include HEADER\n${SIZED}`);
  bench.write('computed/size.h', '#define SIZE 16\n');
  const { dependencies = [] } = await bench.run(file, { inspectOnly: true });
  const before = dependencies.some((each) => hasChanged(each));
  bench.write('computed/size.h', '#define SIZE 32\n');
  expect([before, dependencies.some((each) => hasChanged(each))]).toEqual([false, true]);
});

describe('a captured struct', () => {
  const SOURCE = `constexpr int LANES = 2;
using Weight = float;
struct Inner { short low, high; };
struct Item { int count; Weight weight; Inner inner; char flags[LANES]; __device__ int twice() const { return 2 * count; } };
__global__ void picky(int n, const Item* x, float* y) { y[threadIdx.x] = x[n - 1].weight; }
`;
  const file = bench.write('struct/k.cu', SOURCE);
  const edited = (from: string, to: string) =>
    bench.run(file, { unsaved: { [file]: SOURCE.replace(from, to) } });

  test('replays as it was captured', async () => {
    const words = [buildProgram(bench), '_Z5pickyiPK4ItemPf'];
    const result = await bench.run(file, { command: { words, folder: bench.folder, launch: 1 } });
    expect([result.output.verdict, warningKinds(result)], result.message).toEqual(['match', []]);
  });

  test.each([
    ['two fields change places', 'int count; Weight weight;', 'Weight weight; int count;', 'Item'],
    ['two of one type change places', 'short low, high', 'short high, low', 'Inner'],
    ['a field takes another type', 'int count;', 'float count;', 'Item'],
    ['an alias does', 'Weight = float', 'Weight = int', 'Weight'],
    ['an array grows into the padding', 'LANES = 2', 'LANES = 4', 'LANES'],
    ['a field is added in the padding', 'flags[LANES];', 'flags[LANES]; char more;', 'Item'],
  ])('needs a new capture when %s', async (_, from, to, name) => {
    expect(await edited(from, to)).toMatchObject({
      status: 'needs-launch',
      message: expect.stringContaining(`\`${name}\` is defined otherwise than it was captured with`),
    });
  });

  test.each([
    ['a method changes', '2 * count', '3 * count'],
    ['a field is renamed', 'low, high', 'lowest, high'],
    ['a field gets a default value', 'int count;', 'int count = 0;'],
  ])('still serves when %s', async (_, from, to) => {
    const { status, message } = await edited(from, to);
    expect(status, message).toBe('ok');
  });

  test('that was stored without its fields still replays, and says what cannot be seen', async () => {
    const path = join(new Captures(bench.environment).find(file, 'picky')!.folder, 'capture.json');
    writeFileSync(
      path,
      JSON.stringify({ ...JSON.parse(readFileSync(path, 'utf8')), definitions: undefined }),
    );
    const result = await bench.run(file);
    expect([result.output.verdict, warningKinds(result)]).toEqual(['match', ['capture-outdated']]);
  });
});

test("a capture's command and the flags reach no result, listing or report with their secrets", async () => {
  const file = bench.write('secret/k.cu', PROGRAM);
  const words = [
    'env',
    'HF_TOKEN=hush1',
    'DATA=hush2',
    buildProgram(bench),
    '--hf-token=hush3',
    SYMBOLS.picky,
  ];
  const settings = { defines: ['LICENSE_KEY=hush4'] };
  const options = { kernel: 'picky', settings, fingerprint: 'f' };
  const result = await bench.run(file, { ...options, command: { words, folder: bench.folder, launch: 1 } });
  expect(result.capture?.command, result.message).toEqual([
    'env',
    'HF_TOKEN=***',
    'DATA=***',
    words[3],
    '--hf-token=***',
    words[5],
  ]);
  const again = await bench.run(file, {
    ...options,
    settings: { defines: ['LICENSE_KEY=hush5'] },
    baseline: { kind: 'previous' },
  });
  const sweep = await bench.sweep(file, { kernel: 'picky', settings });
  const { runs } = await bench.engine.history.list({ file, kernel: 'picky', nth: 0 });
  const shared = [
    JSON.stringify([result, again, runs]),
    ...EXPORT_FORMATS.map((format) => renderSweep(sweep, format, DIST)),
  ];
  expect([again.baseline?.verdict, sweep.results[0]?.status]).toEqual(['same', 'ok']);
  expect(shared.join('').match(/hush\d/g)).toBeNull();
  expect(shared.at(-1)).toContain('-DLICENSE_KEY=***');
});
