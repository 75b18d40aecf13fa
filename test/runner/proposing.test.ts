import { readFileSync } from 'node:fs';
import { afterAll, expect, test } from 'vitest';
import type { Winner } from '../../extension/core/tuning/applying/edits';
import { pythonEditsFor } from '../../extension/engine/backends/python/applying';
import type { PythonBenchmark } from '../../extension/engine/backends/python/benchmark';
import { proposePythonAxes } from '../../extension/engine/backends/python/tuningAxes';
import { saveEdits, withLaunch } from '../support/applying';
import { addFile, twoVectors } from '../support/python';
import { standInBench } from '../support/standIn';

const bench = standInBench();
afterAll(() => bench.dispose());

let files = 0;

async function open(text: string) {
  const name = `add${files++}`;
  bench.write(`${name}/.git/HEAD`, '');
  const file = bench.write(`${name}/${name}.py`, text);
  const { benchmark, request } = await withLaunch<PythonBenchmark>(bench, file);
  return {
    propose: () => proposePythonAxes(benchmark, request),
    configuration: async () => (await bench.run(file)).call?.configuration,
    async apply(axes: string[], ...winners: Winner[]) {
      saveEdits(await pythonEditsFor(benchmark.withOverrides(axes) as PythonBenchmark, winners, request));
      return readFileSync(file, 'utf8');
    },
  };
}

const PLAIN = addFile([twoVectors(256), 'add(x, y)']);
const SIZES = addFile([twoVectors('sweep(128, 256)'), 'add(x, y)']);
const AXES = ['meta.BLOCK = sweep(128, 32, 256)', 'meta.num_warps = sweep(4, 2)'];
const values = (block: number) => ({ 'meta.BLOCK': block, 'meta.num_warps': 4 });
const WINNER = { problem: {}, values: values(32) };
const BY_SIZE = [
  { problem: { n: 128 }, values: values(32) },
  { problem: { n: 256 }, values: values(256) },
];
const decorated = (text: string, decorator: string) =>
  text.replace(', BLOCK=128', '').replace('@triton.jit', `${decorator}\n@triton.jit`);
const CONFIGS = `[
        triton.Config({"BLOCK": 32}, num_warps=4, num_stages=3),
        triton.Config({"BLOCK": 256}, num_warps=4, num_stages=3),
    ]`;

test("a block and the warps are proposed, and the winner is written into the wrapper's launch", async () => {
  const { propose, apply, configuration } = await open(PLAIN);
  const axes = await propose();
  expect(axes).toEqual([
    'meta.BLOCK = sweep(128, 16, 32, 64, 256, 512, 1024)',
    'meta.num_warps = sweep(4, 1, 2, 8, 16)',
  ]);
  expect(await apply(axes, WINNER)).toBe(PLAIN.replace('BLOCK=128', 'BLOCK=32, num_warps=4'));
  expect(await configuration()).toMatchObject({ BLOCK: 32, num_warps: 4 });
});

test('a block that a fixed grid cannot follow is not proposed', async () => {
  const { propose } = await open(PLAIN.replace(/lambda meta: .*,\)\]/, '(2,)]'));
  expect(await propose()).toEqual(['meta.num_warps = sweep(4, 1, 2, 8, 16)']);
});

test('a value that the wrapper computes stays, and the annotation gets the winner', async () => {
  const text = PLAIN.replace('BLOCK=128', 'BLOCK=x.numel() // 2');
  const { apply, configuration } = await open(text);
  const lines = '# @bench meta.BLOCK = 32\n# @bench meta.num_warps = 4\n';
  expect(await apply(AXES, WINNER)).toBe(text.replace('@triton.jit', `${lines}@triton.jit`));
  expect(await configuration()).toMatchObject({ BLOCK: 32 });
});

test("an autotuner's values are proposed, and it gets each size's winner and a key for the size", async () => {
  const old = '[triton.Config({"BLOCK": 128})]';
  const decorator = (configs: string, rest: string) =>
    `@triton.autotune(\n    configs=${configs},\n    ${rest},\n)`;
  const { propose, apply, configuration } = await open(decorated(SIZES, decorator(old, 'key=[]')));
  const axes = await propose();
  expect(axes[0]).toBe('meta.BLOCK = sweep(128, 16, 32, 64, 256, 512, 1024)');
  expect(await apply(axes, ...BY_SIZE)).toBe(
    decorated(SIZES, decorator(CONFIGS, 'key=["n"],\n    restore_value=["out"]')),
  );
  expect([32, 256]).toContain((await configuration())?.BLOCK);
});

test('winners that differ by size give a plain kernel an autotuner', async () => {
  const decorator = `@triton.autotune(\n    configs=${CONFIGS},\n    key=["n"],\n    restore_value=["out"],\n)`;
  expect(await (await open(SIZES)).apply(AXES, ...BY_SIZE)).toBe(decorated(SIZES, decorator));
});

test('winners that a launch cannot leave to an autotuner are named, to be written by hand', async () => {
  const { apply } = await open(SIZES.replace('BLOCK=128', '**{"BLOCK": 128}'));
  await expect(apply(AXES, ...BY_SIZE)).rejects.toThrow(
    'meta.BLOCK = 32, meta.num_warps = 4 for n = 128; meta.BLOCK = 256, meta.num_warps = 4 for n = 256.',
  );
});

test('an autotuner gets no winner that is ruled out at another size', async () => {
  const { apply } = await open(SIZES);
  await expect(apply([...AXES, 'where = meta.BLOCK <= n'], ...BY_SIZE)).rejects.toThrow('rules out');
});

test('a block that covers a whole row is neither proposed nor left to an autotuner', async () => {
  const { propose, apply } = await open(SIZES.replace('tl.program_id(0) * BLOCK + ', ''));
  expect(await propose()).toEqual(['meta.num_warps = sweep(4, 1, 2, 8, 16)']);
  await expect(apply(AXES, ...BY_SIZE)).rejects.toThrow("one size's BLOCK may be wrong for another");
});
