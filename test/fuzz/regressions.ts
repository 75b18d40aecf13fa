// Inputs that once crashed a parser, overflowed its stack, or took it quadratic or exponential time.
import { numbered } from './mutations';

const KERNEL = '\n__global__ void k(int n) {}\n';
const annotated = (statements: string): string => `// @bench k<<<1, 1>>>(n); ${statements}${KERNEL}`;
const kernelWith = (value: string): string => `__global__ void k(int* p, int n) { *p = ${value}; }`;
const withDefines = (defines: string): string => `{"configurations": [{"defines": ${defines}}]}`;

/** By parser, and by what the input holds. */
export const REGRESSIONS: Record<string, Record<string, () => string>> = {
  cuda: {
    'a comment of stars': () => `/* ${'*'.repeat(150_000)} */${KERNEL}`,
    'a launch that is never closed': () => `// @bench k<<<1,\n${'// 1,\n'.repeat(20_000)}${KERNEL}`,
    'a case on each line': () => numbered(15_000, (i) => `// @bench[c${i}] n = 1\n`) + KERNEL,
    'names that each wait twice for the compiler': () =>
      annotated(`a0 = N; ${numbered(40, (i) => `a${i + 1} = a${i} + a${i}; `)}n = a40`),
    'lists that each hold the last twice': () =>
      annotated(`a0 = 1; ${numbered(40, (i) => `a${i + 1} = {a${i}, a${i}}; `)}n = a40`),
    'long sums through many names': () =>
      annotated(`a0 = 1; ${numbered(9, (i) => `a${i + 1} = a${i}${' + 1'.repeat(1900)}; `)}n = a9`),
    'an axis of many long ranges': () => annotated(`n = sweep(${'steps(1, 99999, 1), '.repeat(300)}1)`),
    'hundreds of axes': () => annotated(`n = 1${numbered(900, (i) => `; a${i} = sweep(1, 2)`)}`),
    'kernels whose every point is dropped': () =>
      annotated('n = sweep(steps(1, 300, 1)); m = sweep(steps(1, 300, 1)); where = n < 0').repeat(40),
    'nested conditions': () => '#if A\n'.repeat(60_000),
    'nested namespaces with kernels': () => `namespace n {${KERNEL}`.repeat(6000),
    'templates that are never closed': () => 'template <'.repeat(25_000),
    'blank lines among the parameters': () => `__global__ void k(${'\n'.repeat(100_000)}int n) {}`,
    'includes that are never closed': () => '#include <'.repeat(30_000),
    'a guard with many spaces': () => `#if !defined${' '.repeat(100_000)}+\n#define TILE 1\n#endif`,
    'a comment of megabytes that is not all Latin-1': () => `/* ∑ ${'a'.repeat(9_000_000)} */${KERNEL}`,
  },
  preprocessor: {
    'a macro of many hashes': () => `#define F(x) ${'#x'.repeat(60_000)}`,
    'a macro of many parameters': () =>
      `#define F(${numbered(25_000, (i) => `a${i}, `)}b) ${'b '.repeat(25_000)}\nF()`,
    'pasting that doubles a name': () =>
      `#define P(x) x##x\n#define Q(x) P(x)\n${'Q('.repeat(40)}a${')'.repeat(40)}`,
    'a long condition': () => `#if 1${' + 1'.repeat(30_000)}\n#endif`,
    'nested namespaces': () => 'namespace n { int a; '.repeat(15_000),
    'nested classes': () => `__device__ ${'struct s { '.repeat(6000)}${'};'.repeat(6000)}`,
  },
  inference: {
    'nested parentheses': () => kernelWith(`${'('.repeat(20_000)}n${')'.repeat(20_000)}`),
    'a long chain of members': () => kernelWith(`${'n->'.repeat(8000)}n`),
  },
  python: {
    'a string of megabytes': () => `data = """∑${'a'.repeat(9_000_000)}"""`,
    'a very long name': () => `${'a'.repeat(90_000)} = 1`,
    'very many decorators': () => `${'@a\n'.repeat(50_000)}def f(): pass`,
    'a case on each line': () => `${numbered(20_000, (i) => `# @bench[c${i}] n = 1\n`)}def f(): pass`,
  },
  trace: {
    'a GPU for each event': () =>
      `[${numbered(25_000, (i) => `{"ph": "X", "cat": "kernel", "pid": ${i}, "tid": 1, "ts": 1, "dur": 1},`)}]`,
    'a counter that is an object': () =>
      '[{"ph": "C", "name": "c", "ts": 1, "args": {"a": {"toString": 1, "valueOf": 1}}}]',
  },
  properties: {
    'nested lists': () => withDefines('['.repeat(100_000)),
    'variables that are never closed': () => withDefines(`["${'${'.repeat(80_000)}"]`),
  },
  sanitizer: {
    'megabytes that are no XML': () => '\x01'.repeat(4_000_000),
  },
  log: {
    'errors that are each a detail of the last': () => '  k.cu(1): error: a\n'.repeat(12_000),
    'a line of very many errors': () => `nvcc ${'error '.repeat(40_000)}`,
    'a very long number': () =>
      `ptxas info    : Compiling entry function 'k' for 'sm_90'\nUsed 1 registers, ${'1'.repeat(60_000)}`,
  },
};
