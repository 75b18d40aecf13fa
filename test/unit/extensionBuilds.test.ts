import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, test } from 'vitest';
import type { FirstLaunch, Recipe } from '../../extension/core/protocol/extensions';
import { cancelled } from '../../extension/core/result/failure';
import { parseSettings } from '../../extension/core/settings';
import { Builds } from '../../extension/engine/backends/cuda/extension/builds';
import { chooseKernel } from '../../extension/engine/backends/cuda/extension/choosing';
import { isRelocatable, sourceFlagsOf } from '../../extension/engine/backends/cuda/extension/flags';
import { Revision } from '../../extension/engine/backends/cuda/extension/revision';
import { Cache } from '../../extension/engine/store/cache';

const folder = mkdtempSync(join(tmpdir(), 'kernel-lens-test-'));
afterAll(() => rmSync(folder, { recursive: true }));

const conditions = { settings: parseSettings({}), folder };
const kernel = (value: number) => `__global__ void k(int* x) { *x = ${value}; }\n`;
const header = join(folder, 'include/k.cuh');
mkdirSync(join(folder, 'include'));
writeFileSync(header, kernel(1));

const recipeOf = (text: string, cudaFlags: string[], unsaved = {}): Recipe => ({
  ...{ name: 'e', sources: [{ path: join(folder, 'a.cu'), text }], cudaFlags, unsaved },
  ...{ cxxFlags: [], linkFlags: [], python: '', tools: '', capability: 90, canSwap: true },
});

test.each([
  ['a macro', '#define H "k.cuh"\n#include H', [`-I${folder}/include`]],
  ['its absolute path', `#include "${header}"`, []],
  ['a long flag', '#include <k.cuh>', [`--include-path=${folder}/include`]],
  ['a forced include', '', ['-include', header]],
])(
  'an unsaved edit to a header that %s names is a new revision, and its build reads it',
  (_, text, flags) => {
    const [saved, edited] = [{}, { [header]: kernel(2) }].map(
      (unsaved) => new Revision(recipeOf(text, flags, unsaved), conditions),
    ) as [Revision, Revision];
    expect([edited.id === saved.id, edited.hostKey === saved.hostKey]).toEqual([false, true]);
    const order = new Builds(new Cache(join(folder, 'cache'))).order(edited);
    const copy = join(order.folder, 'sources', header);
    const [named] = [readFileSync(order.sources[0] ?? '', 'utf8'), ...order.cudaFlags].flatMap(
      (each) => /(?:-I|include "|^)(\/[^"\n]*\/include)\b/.exec(each)?.[1] ?? [],
    );
    expect([`${named}/k.cuh`, readFileSync(copy, 'utf8')]).toEqual([
      copy,
      expect.stringContaining(kernel(2)),
    ]);
  },
);

test('templates of one name in two sources are not swapped, since their symbols may be equal', async () => {
  const revisionOf = (value: number) => {
    const texts = [kernel(1), kernel(value)].map((text) => `template <int N> ${text}`);
    const sources = texts.map((text, i) => ({ path: join(folder, `${i}.cu`), text }));
    return new Revision({ ...recipeOf('', []), sources }, conditions);
  };
  const sources = revisionOf(2).sources.map(({ digest }) => ({ digest, device: [] }));
  const launch = { name: 'k', signature: 'void k<1>(int*)', target: { file: '', line: 0 } } as FirstLaunch;
  const build = { library: '', stamp: '', revision: '', isSwappable: true, sources };
  const request = {
    ...conditions,
    isUnderTool: false,
    get services(): never {
      throw cancelled();
    },
  };
  expect(await chooseKernel(launch, revisionOf(3), build, request)).toMatchObject({ action: 'rebuild' });
});

test("a quoted list of another tool's flags stays with that tool", () => {
  const { nvcc, nvrtc } = sourceFlagsOf(['-Xcompiler', '-O3 -march=native', '--ptxas-options=-v -O2']);
  expect([nvcc, nvrtc]).toEqual([
    ['-Xcompiler=-O3,-march=native', '--ptxas-options=-v,-O2'],
    ['--ptxas-options=-v,-O2'],
  ]);
});

test.each([
  [['-rdc=true'], true],
  [['-O3', '-dc'], true],
  [['-rdc', 'false'], false],
])('with %j, that device code is relocatable is %s', (flags, expected) => {
  expect(isRelocatable(recipeOf('', flags))).toBe(expected);
});

test("a kernel that is compiled alone gets the flags that nvcc's environment gave the build", () => {
  const recipe: Recipe = { ...recipeOf(kernel(1), ['-DB']), addedFlags: [['-DA'], ['--use_fast_math']] };
  expect(new Revision(recipe, conditions).sources[0]?.unit.flags).toMatchObject({
    defines: expect.arrayContaining(['A', 'B']),
    nvrtc: ['--use_fast_math'],
  });
  expect(isRelocatable({ ...recipe, addedFlags: [[], ['-rdc=true']] })).toBe(true);
});
