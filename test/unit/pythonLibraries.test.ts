import { describe, expect, test } from 'vitest';
import { casesOf } from '../../extension/core/python/borrowing';
import { indexPython, mayHoldPythonKernels } from '../../extension/core/python/kernels';
import { addKernel, annotation } from '../support/python';

const numbaKernel = (decorator = '@cuda.jit') => `${decorator}
def twice(x, y):
    i = cuda.grid(1)
    y[i] = 2 * x[i]
`;
const NUMBA = `from numba import cuda\n${numbaKernel()}`;
const GO = 'def go(x, y):\n    twice[1, 32](x, y)\n';

const found = (text: string) =>
  indexPython(text).kernels.map(({ name, library, language }) => [name, library, language]);

test.each([
  ['from numba import cuda', '@cuda.jit'],
  ['import numba', '@numba.cuda.jit(fastmath=True)'],
  ['import numba.cuda as nc', '@nc.jit("void(float32[:], float32[:])")'],
  ['from numba.cuda import *', '@jit'],
])("Numba's kernel is found after %j under %j", (imports, decorator) => {
  const text = `${imports}\n${numbaKernel(decorator)}`;
  expect(mayHoldPythonKernels(text)).toBe(true);
  expect(found(text)).toEqual([['twice', 'Numba', 'python']]);
});

test.each([
  ['a device function', `from numba import cuda\n${numbaKernel('@cuda.jit(device=True)')}`],
  ['a function for the CPU', `import numba\n${numbaKernel('@numba.jit')}`],
])("Numba's %s gets no lens", (_, text) => {
  expect(found(text)).toEqual([]);
});

test.each(['from triton.experimental import gluon', 'from .compat import gluon'])(
  "Gluon's kernel is a Triton kernel after %j",
  (imports) => {
    const text = `${imports}\n${addKernel().replace('@triton.jit', '@gluon.jit')}`;
    expect(mayHoldPythonKernels(text)).toBe(true);
    expect(found(text)).toEqual([['add_kernel', 'Gluon', 'triton']]);
  },
);

describe("a Numba kernel's launch", () => {
  const launchesIn = (text: string) => {
    const index = indexPython(text);
    const kernel = index.kernels.find(({ name }) => name === 'twice')!;
    return casesOf(index, kernel).map(({ launch }) => launch?.text);
  };

  test('is that of the annotated function that launches it', () => {
    const other = `${annotation('other(1)')}def other(x): ...\n`;
    expect(launchesIn(NUMBA + other + annotation('x = 1', 'go(x, x)') + GO)).toEqual(['go(x, x)']);
  });

  test('is followed through variables, helpers, classes and the set-up', () => {
    const model = 'class Model:\n    def forward(self, x):\n        bound(x, x)\n';
    const annotated = `${annotation('m = Model()', 'm.forward(1)')}def unrelated(): ...\n`;
    expect(launchesIn(`${NUMBA}bound = twice[1, 32]\n${model}${annotated}`)).toEqual(['m.forward(1)']);
  });

  test('is that of the nearest function', () => {
    const outer = `${annotation('outer(1)')}def outer(x):\n    go(x, x)\n`;
    expect(launchesIn(NUMBA + outer + annotation('go(1, 2)') + GO)).toEqual(['go(1, 2)']);
  });

  test('leaves out the cases that do not lead to it', () => {
    const cases = '# @bench[ours] go(1, 2)\n# @bench[theirs] print(1)\n';
    expect(launchesIn(NUMBA + cases + GO)).toEqual(['go(1, 2)']);
  });

  test('is its own, if it has an annotation', () => {
    const own = NUMBA.replace('@cuda', `${annotation('twice[1, 1](1, 2)')}@cuda`);
    expect(launchesIn(own + annotation('go(1, 2)') + GO)).toEqual(['twice[1, 1](1, 2)']);
  });

  test.each([
    ['uses it only as the reference', `${GO}${annotation('f(1)', 'reference = go(1, 2)')}def f(x): ...\n`],
    ['has a parameter of its name', `${annotation('f(1)')}def f(twice):\n    return twice\n`],
    ['calls a method of its name', `${annotation('f(1)')}def f(x):\n    return x.twice()\n`],
    [
      "has a variable named like the script's",
      `${GO}y = go(1, 2)\n${annotation('y = 1', 'f(y)')}def f(y): ...`,
    ],
  ])('is not that of a function that %s', (_, rest) => {
    expect(launchesIn(NUMBA + rest)).toEqual([undefined]);
  });
});
