import { describe, expect, test } from 'vitest';
import { readPythonCases } from '../../extension/core/python/annotation';
import { checkPythonAnnotations } from '../../extension/core/python/checking';
import { indexPython } from '../../extension/core/python/kernels';
import { LineIndex } from '../../extension/core/source/positions';
import { addFile, addKernel, annotation, IMPORTS, REPORT } from '../support/python';

const namesIn = (text: string) => indexPython(text).kernels.map(({ qualifiedName }) => qualifiedName);
const decorated = (imports: string, decorators: string) =>
  `${imports}\n${addKernel().replace('@triton.jit', decorators)}`;

describe('a kernel is found', () => {
  test.each([
    ['import triton', '@triton.jit(do_not_specialize=["n"])'],
    ['import triton as tr', '@tr.jit'],
    ['from triton import jit', '@jit'],
    ['from triton import (autotune,\n  jit as compiled)', '@autotune(configs=[\n], key=[])\n@compiled'],
    ['from .compat import triton', '@triton.heuristics({"a": lambda args: 1})\n@triton.jit'],
  ])('after %j under %j', (imports, decorators) => {
    expect(namesIn(decorated(imports, decorators))).toEqual(['add_kernel']);
  });

  test('on one line', () => {
    expect(namesIn(`${IMPORTS}@triton.jit\ndef zero(x): tl.store(x, 0)\n`)).toEqual(['zero']);
  });

  test('inside a function, by its qualified name', () => {
    expect(namesIn(`${IMPORTS}def make():\n${addKernel().replace(/^(?=.)/gm, '    ')}`)).toEqual([
      'make.add_kernel',
    ]);
  });
});

test.each([
  ["another library's jit", decorated('from numba import jit\nimport triton', '@jit')],
  ['a kernel in a string', `${IMPORTS}TEXT = """\n${addKernel()}"""\n`],
  ['a helper that returns a value', `${IMPORTS}@triton.jit\ndef twice(x):\n    return 2 * x\n`],
  ['such a helper on one line', `${IMPORTS}@triton.jit\ndef row(): return tl.program_id(0)\n`],
])('%s gets no lens', (_, text) => {
  expect(namesIn(text)).toEqual([]);
});

test('a helper that stores, and is called by a kernel, gets no lens', () => {
  const caller = '@triton.jit\ndef outer(x):\n    add_kernel(x, x, x, tl.program_id(0), 8)\n';
  expect(namesIn(IMPORTS + addKernel() + caller)).toEqual(['outer']);
});

test('an annotated function and a perf_report are listed as Python', () => {
  const { kernels } = indexPython(`${REPORT}${annotation('f()')}def f(): ...\ndef plain(): ...\n`);
  expect(kernels.map(({ name, language, isReport }) => [name, language, isReport])).toEqual([
    ['add_kernel', 'triton', false],
    ['report', 'python', true],
    ['f', 'python', false],
  ]);
});

test("the host code is blind to comments and to a kernel's body, and sees its parameters", () => {
  const hostCode = (text: string) => indexPython(text).hostCode;
  const plain = hostCode(addFile([]));
  expect(hostCode(addFile(['n = 1'], 'a - b'))).toBe(plain);
  expect(hostCode(addFile([]).replace('(x, y, out, n,', '(y, x, out, n,'))).not.toBe(plain);
});

test('statements end at a semicolon outside strings, and a bracket continues on the next line', () => {
  const text = `# @bench s = "a;b"; t = f(1,\n#    k=2)  # why\n# @bench[one] g(s, k=1)\n# @bench[two] g(t)\ndef g(): ...`;
  const cases = readPythonCases(indexPython(text).kernels[0]!.comments);
  expect(cases.map(({ name, launch }) => [name, launch?.text])).toEqual([
    ['one', 'g(s, k=1)'],
    ['two', 'g(t)'],
  ]);
  expect(cases[0]!.statements.map(({ text }) => text.replace(/\s+/g, ' '))).toEqual([
    's = "a;b"',
    't = f(1, k=2)',
    'g(s, k=1)',
  ]);
});

test.each([
  ['# @bench f(1\ndef f(): ...', 1, 'never closed'],
  ['# @bench f()\n# @bench f()\ndef f(): ...', 2, 'one launch'],
  ['# @bench[ f()\ndef f(): ...', 1, 'Write a case'],
  ['x = 1\n# @bench f()\ny = 2', 2, 'This is ignored'],
])('%j is flagged without running Python', (text, line, said) => {
  expect(checkPythonAnnotations(indexPython(text), 'a.py', new LineIndex(text))).toMatchObject([
    { line, message: expect.stringContaining(said) },
  ]);
});
