import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { findIncludes, redefineMacros } from '../../extension/core/source/directives';
import { indexSource } from '../../extension/core/source/kernels';
import { editsBetween, followLine } from '../../extension/core/source/lineEdits';
import { LineIndex } from '../../extension/core/source/positions';
import { decodeText, normaliseText } from '../../extension/engine/system/files';

const namesIn = (text: string) => indexSource(text).kernels.map(({ qualifiedName }) => qualifiedName);

describe('finding kernels', () => {
  test.each([
    ['__global__ void k() {}', 'k'],
    ['void __global__ k(void) {}', 'k'],
    ['extern "C" { static __global__ void k(int a) {} }', 'k'],
    ['__launch_bounds__(256, 2) __global__ void k() {}', 'k'],
    ['__global__ void __cluster_dims__(2, 1, 1) __maxnreg__(32) k(int* p) {}', 'k'],
    ['__global__ void BOUNDS(128) k(int a = f(1, 2)) noexcept(true) {}', 'k'],
    ['template <class T, int N = (3 > 2)> __global__ std::enable_if_t<is<T>::value> k(T* p) {}', 'k'],
    ['namespace a::b { namespace { inline namespace c { __global__ void k() {} } } }', 'a::b::c::k'],
    ['namespace a { struct S { int x; }; } __global__ void k() {}', 'k'],
    ['__global__ void a::k() {}', 'a::k'],
    ['template <> __global__ void k<float, 2>(float* p) {}', 'k'],
    ["const char c = '\"'; int n = 1'000; __global__ void größe() {}", 'größe'],
    ['__global__ void half_typed(int a, \n__global__ void k() { if (x) {', 'k'],
    ['#if 0\n__global__ void off() {}\n#else\n__global__ void k() {}\n#endif', 'k'],
    [
      'namespace a { void f() {\n#if A\nif (x) {\n#else\nif (y) {\n#endif\n} } }\n__global__ void k() {}',
      'k',
    ],
    ['#if 1\n__global__ void k() {}\n#else\n__global__ void off() {}\n#endif', 'k'],
    ['__global__ void k(Params p) CHECKED(p) {}', 'k'],
    ['__global__ void bounds(128) SGEMM(const float* a) ALIGNED(16) {}', 'SGEMM'],
    ['__global__ void BOUNDS(A * B) k() {}', 'k'],
    ['[[deprecated("old")]] __global__ void k [[maybe_unused]] (int a) __attribute__((used)) {}', 'k'],
    ['template <class T> __global__ auto k(T a) -> void requires fits<T> && (check(T())) {}', 'k'],
    ['__global__ void (k)(int a) {}', 'k'],
    ['namespace [[deprecated]] a VISIBLE(default) { __global__ void k() {} }', 'a::k'],
    ['#define KERNEL extern "C" __global__ void\nKERNEL k(int a) {}', 'k'],
    ['#ifdef __CUDACC__\n#define G __global__\n#else\n#define G\n#endif\nG void k() {}', 'k'],
    ['#define G __global__\n#define KERNEL(n) G void \\\n __launch_bounds__(n)\nKERNEL(64) k() {}', 'k'],
    ['#define KERNEL(name) __global__ void name##_f32\nKERNEL(k)(float* a) {}', 'k_f32'],
    ['#ifndef __CUDACC__\n#define __global__\n#endif\n__global__ void k() {}', 'k'],
    ['\ufeff__global__ void\r\nk(int a) // é\r\n{\r\n}\r\n', 'k'],
  ])('in %j there is one, %s', (text, name) => {
    expect(namesIn(text)).toEqual([name]);
  });

  test.each([
    '__global__ void declared(int a);',
    '// __global__ void k() {}',
    '// goes on \\\n__global__ void k() {}',
    '/* __global__ void k() {} */',
    'auto s = "__global__ void k() {}";',
    'auto s = R"x(")\n__global__ void k() {} )x";',
    '#define K \\\n __global__ void k() {}',
    '#if 0\n#ifdef A\n#endif\n__global__ void k() {}\n#endif',
    '#define G __global__\n#undef G\n#define G\nG void host() {}',
    '#define G __global__\nG void declared();',
    '#define WHOLE(name) __global__ void name() {}\nWHOLE(k)\nint main() {}',
    '__global__ void\nint main() {}',
    '__global__ void half_typed(int a)\n__device__ Pair other(int a) {}',
    '__global__ void half_typed(int a)\nvoid host() {}',
  ])('in %j there is none', (text) => {
    expect(namesIn(text)).toEqual([]);
  });

  test('parameters are named, whatever their declarators', () => {
    const [kernel] = indexSource(
      '__global__ void k(const Pair<int, 2>* __restrict__ a, float (*b)[N], unsigned int, ns::T, int e = 1) {}',
    ).kernels;
    expect(kernel?.parameters.map(({ name }) => name)).toEqual(['a', 'b', undefined, undefined, 'e']);
  });

  test('a kernel spans from its template header to its closing brace', () => {
    const text = 'int x;\nMACRO(y)\ntemplate <int N>\n__global__ void k() { { } }\nint z;';
    const [kernel] = indexSource(text).kernels;
    expect(text.slice(kernel?.start, kernel?.end)).toBe('template <int N>\n__global__ void k() { { } }');
  });

  test.each([
    '__launch_bounds__(256, 2)\n__global__ void k() {}',
    '[[deprecated]] static\n__global__ void k() {}',
    'EXPORT BOUNDS(64) __global__ void k() {}',
    'LIMITED\nKERNEL(k)() {}',
    'template <int N = Shape{}.n, template <class> class C>\n__global__ void k() {}',
  ])('the whole of %j is the kernel, and the comment above is its own', (kernel) => {
    const macros = '#define LIMITED __maxnreg__(32)\n#define KERNEL(name) __global__ void name\n';
    const text = `${macros}OPEN_NAMESPACE\n// above\n${kernel}\n`;
    const [found] = indexSource(text).kernels;
    expect(text.slice(found?.start, found?.end)).toBe(kernel);
    expect(found?.comments.map((comment) => comment.text)).toEqual(['// above']);
  });

  test.each([
    ['__global__ void PREFIXED(k)(int a, float* b) {}', 'PREFIXED(k)'],
    ['#define KERNEL(name, ...) __global__ void name(__VA_ARGS__)\nKERNEL(k, int a, float* b) {}', 'k'],
    ['#define KERNEL(name) __global__ void name(int a, float* b)\nKERNEL(k) {}', 'k'],
  ])('%j gives the compiler a name and parameters that it can read', (text, declaredName) => {
    const [kernel] = indexSource(text).kernels;
    expect(kernel).toMatchObject({ name: 'k', declaredName });
    expect(text.slice(kernel?.parameterSpan.start, kernel?.parameterSpan.end)).toBe('int a, float* b');
  });

  test('half-typed kernels take nothing from their neighbours, and lend them nothing', () => {
    const pieces = [
      '__global__ void open() { f();',
      'template <int A> __global__ void a() {}',
      'template <int X> __global__ void half(int x,',
      '__global__ void b() {}',
      '__global__ void half(int x,',
      'template <int C> __global__ void c() {}',
    ];
    const text = pieces.join('\n');
    expect(indexSource(text).kernels.map(({ start, end }) => text.slice(start, end))).toEqual(
      pieces.filter((piece) => !piece.includes('half')),
    );
  });

  test('any soup of C++ pieces is scanned without an error, into spans inside the text', () => {
    const piece = fc.constantFrom(
      ...'__global__ void k ( ) { } < > ; , :: template namespace " \' /* */ // \n #if 0 #endif R"( \\ ='.split(
        ' ',
      ),
      ...['G', 'F', '[', ']', '\n#define G __global__ void\n', '\n#define F(a) G a##a\n'],
    );
    const check = (pieces: string[]) => {
      const text = pieces.join(' ');
      return indexSource(text).kernels.every(
        ({ start, end }) => start >= 0 && start < end && end <= text.length,
      );
    };
    fc.assert(fc.property(fc.array(piece, { maxLength: 40, size: 'max' }), check), {
      seed: 1,
      numRuns: 3000,
    });
  });
});

test('includes are found in every spelling, and one named by a macro is noticed', () => {
  expect(findIncludes('#include "a.h"\n  # include /* why */ <b/c.h>\n#if __has_include("d.h")')).toEqual({
    named: [
      { name: 'a.h', quoted: true },
      { name: 'b/c.h', quoted: false },
      { name: 'd.h', quoted: true, isOptional: true },
    ],
    computed: false,
  });
  expect(findIncludes('#include CONFIG_HEADER\n').computed).toBe(true);
  expect(findIncludes('#include config_header\n').computed).toBe(true);
});

test('a redefined macro keeps the lines, and spares other macros and comments', () => {
  const text = '#define T \\\n 16\n#define TILE 2\n// #define T 1\n#ifndef U\n#define U 1\n#endif';
  expect(
    redefineMacros(
      text,
      new Map([
        ['T', '32'],
        ['U', '5'],
      ]),
    ),
  ).toEqual({
    text: '#define T 32\n\n#define TILE 2\n// #define T 1\n#ifndef U\n#define U 5\n#endif',
    unconditional: ['T', 'U'],
  });
});

test('lines and columns count from 1', () => {
  expect(new LineIndex('ab\r\ncd\n').rangeOf({ start: 1, end: 5 })).toEqual({
    line: 1,
    column: 2,
    endLine: 2,
    endColumn: 2,
  });
});

test('the edits between two texts move the lines that stayed, and touch the others', () => {
  const edits = editsBetween('a\nb\nc\nd\ne\nf\n', 'new\na\nB\nB\nc\ne\nf\n');
  const followed = [1, 2, 3, 4, 5, 6].map((line) => followLine(line, edits));
  expect(followed.map(({ line, touched }) => (touched ? 'edited' : line))).toEqual([
    2,
    'edited',
    5,
    'edited',
    6,
    7,
  ]);
});

test('a line follows the edits above it, and knows when it was edited itself', () => {
  const edits = [
    { first: 2, last: 1, added: 3 },
    { first: 20, last: 20, added: 0 },
  ];
  expect(followLine(10, edits)).toEqual({ line: 13, touched: false });
  expect(followLine(17, edits)).toEqual({ line: 20, touched: true });
});

test.each([
  ['UTF-8', Buffer.from('// é\nx\n')],
  ['UTF-8 with a BOM and CRLF', Buffer.from('\ufeff// é\r\nx\r\n')],
  ['UTF-16 with a BOM', Buffer.from('\ufeff// é\r\nx\r\n', 'utf16le')],
  ['big-endian UTF-16 with one', Buffer.from('\ufeff// é\nx\n', 'utf16le').swap16()],
  ['CR line ends', Buffer.from('// é\rx\r')],
])('a file saved as %s reads the same', (_, bytes) => {
  expect(normaliseText(decodeText(bytes), 'k.cu')).toBe('// é\nx\n');
});
