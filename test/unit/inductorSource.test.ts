import { expect, test } from 'vitest';
import { readPythonCases } from '../../extension/core/python/annotation';
import { indexPython } from '../../extension/core/python/kernels';
import { GATHER, WRAPPER } from '../support/inductor';

const NAMES = ['triton_poi_fused_index_0', 'triton_per_fused_sum_1'];

test("each kernel in a wrapper's strings is found at its own place", () => {
  const { kernels } = indexPython(WRAPPER);
  expect(kernels.map(({ nameSpan }) => WRAPPER.slice(nameSpan.start, nameSpan.end))).toEqual(NAMES);
  expect(WRAPPER.slice(kernels[0]!.start, kernels[0]!.end)).toBe(GATHER.slice(GATHER.indexOf('@')).trim());
});

test('kernels of the same name are told apart by their variables', () => {
  const { kernels } = indexPython(WRAPPER.replaceAll(/def triton_\w+/g, 'def triton_'));
  expect(kernels.map(({ qualifiedName }) => qualifiedName)).toEqual(NAMES.map((name) => `${name}.triton_`));
});

test('a helper in a string is no kernel, even if it stores', () => {
  const helper = '@triton.jit\ndef helper(p):\n    tl.store(p, 0)\n\n@triton_heuristics.pointwise';
  const { kernels } = indexPython(WRAPPER.replace('@triton_heuristics.pointwise', helper));
  expect(kernels.map(({ name }) => name)).toEqual(NAMES);
});

test('an annotation inside the string belongs to its kernel', () => {
  const text = WRAPPER.replace('@triton_heuristics.persistent', '# @bench meta.XBLOCK = 8\n$&');
  const [statement] = readPythonCases(indexPython(text).kernels[1]!.comments)[0]!.statements;
  expect(text.slice(statement!.start, statement!.end)).toBe('meta.XBLOCK = 8');
});

test("an edit to a kernel's body keeps the host code, and one to the wrapper's sizes does not", () => {
  const { hostCode } = indexPython(WRAPPER);
  expect(indexPython(WRAPPER.replace('tl.sum(', 'tl.max(')).hostCode).toBe(hostCode);
  expect(indexPython(WRAPPER.replace('16, 48, 16', '16, 40, 16')).hostCode).not.toBe(hostCode);
});
