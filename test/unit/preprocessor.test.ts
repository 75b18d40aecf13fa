import fc from 'fast-check';
import { expect, test } from 'vitest';
import { sliceOf } from '../../extension/core/slice/slice';
import { splitDeclarations } from '../../extension/core/source/declarations';
import { preprocess, TooMuchCode } from '../../extension/core/source/preprocessor';
import { tokenize } from '../../extension/core/source/tokens';

const expand = (text: string, headers: Record<string, string> = {}) =>
  preprocess(
    { path: 'k.cu', text },
    (path) => (path in headers ? { path, text: headers[path]! } : undefined),
    'sm_90',
  );
const textOf = (...args: Parameters<typeof expand>) =>
  expand(...args)
    .tokens.map(({ text }) => text)
    .join(' ');

test.each([
  ['#define A B + A\n#define B A\nA', 'A + A'],
  ['#define F(x) x G\n#define G(y) [y]\nF(1)(2) G', '1 [ 2 ] G'],
  ['#define S(x) #x\n#define T(x) S(x)\n#define N 4\nS(N) T(N)', '"N" "4"'],
  ['#define P(a, b, c) a ## b##c\nP(x, , 2d) P(, , y)', 'x2d y'],
  ['#define V(f, ...) f(0, ##__VA_ARGS__)\nV(g) V(g, 1, (2, 3))', 'g ( 0 ) g ( 0 , 1 , ( 2 , 3 ) )'],
  ['#define F(x) x\nF(a\n#if 0\nb\n#endif\nc)', 'a c'],
  [
    '#if 0\n#if 1\na\n#else\nb\n#endif\n#elif defined X || __CUDA_ARCH__ < 900\nc\n#elif !UNKNOWN\nd\n#else\ne\n#endif',
    'd',
  ],
  ['#define A 1 // one\n#undef A\nA', 'A'],
])('%j expands to %j', (text, expected) => {
  expect(textOf(text)).toBe(expected);
});

test('a header is read once if it says so, and a missing one is passed over', () => {
  const text = '#include "a"\n#include <missing>\n#define B "b"\n#include B\n#include "a"\n#include "b"\nend';
  expect(textOf(text, { a: '#pragma once\na', b: 'b' })).toBe('a b b end');
});

test('a file that includes or expands without end is refused', () => {
  const doubling = Array.from({ length: 40 }, (_, i) => `#define M${i} M${i + 1} M${i + 1}\n`).join('');
  expect(() => expand(`${doubling}M0`)).toThrow(TooMuchCode);
  expect(() => expand('#include "a"', { a: '#include "a"' })).toThrow(TooMuchCode);
});

test.each([
  ['static const int a = f(1, 2), *b, c[2] = {1, 2};', 'variable a b c'],
  ['template <class T = A<int>> struct S : B<T>, C { int x; } s;', 'type S s'],
  ['typedef void (*Hook)(int);', 'type Hook'],
  ['enum class E : int { a = 1, b };', 'type E a b'],
  ['template <class T> S<T>::S(int x) : a{x}, b(x) { }', 'function S S'],
  ['__global__ void __launch_bounds__(64) k(int n) { }', 'function k'],
  ['__device__ bool operator<(A a, A b) { }', 'function operator'],
])('`%s` is one declaration: %s', (text, expected) => {
  const found = splitDeclarations(tokenize(`namespace n { extern "C" { ${text} } }`));
  expect(found.map(({ kind, names }) => [kind, ...names].join(' '))).toEqual([expected]);
});

test('an enumeration may have more names than a call may have arguments', () => {
  expect(splitDeclarations(tokenize(`enum e { ${'a,'.repeat(130_000)} };`))[0]?.names).toHaveLength(130_001);
});

test('any soup of pieces can be sliced, and keeps its lines', () => {
  const pieces = [
    '{',
    '}',
    '(',
    ')',
    '<',
    '>',
    ';',
    ',',
    '=',
    ':',
    '::',
    '\n',
    '/*\n*/',
    'a',
    'M',
    'F(',
    'struct',
    'namespace',
    'template',
    'operator',
    '__global__',
    '\n#if a\n',
    '\n#else\n',
    '\n#endif\n',
    '\n#define M { a\n',
    '\n#define F(x, ...) x ## ; #x\n',
  ];
  fc.assert(
    fc.property(fc.array(fc.constantFrom(...pieces), { maxLength: 40, size: 'max' }), (chosen) => {
      const linesIn = (text: string) =>
        sliceOf(
          expand(text),
          ({ names }) => names.includes('a'),
          () => false,
        ).nvcc.split('\n').length;
      const text = chosen.join(' ');
      expect(linesIn(text) - linesIn('')).toBe(text.split('\n').length - 1);
    }),
    { seed: 1, numRuns: 2000 },
  );
});
