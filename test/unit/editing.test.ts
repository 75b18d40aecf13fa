import { describe, expect, test } from 'vitest';
import { completionsAt } from '../../extension/core/editing/completion';
import { hoverAt } from '../../extension/core/editing/hover';
import type { LastResult } from '../../extension/core/editing/preview';
import { VOCABULARY } from '../../extension/core/editing/vocabulary';
import { COMPARISON_NAMES, WORK_NAMES } from '../../extension/core/launch/names';
import { FUNCTIONS, RANGES } from '../../extension/core/launch/functions';
import { indexSource } from '../../extension/core/source/kernels';

const KERNEL = '\n__global__ void scale(int count, const float* __restrict__ in, double* out) {}';

/** `‸` marks the cursor. */
const at = (text: string) => [indexSource(text.replace('‸', '')), text.indexOf('‸')] as const;

describe('completion', () => {
  const offered = (text: string) => completionsAt(...at(text + KERNEL)).map(({ name }) => name);

  test('it knows every function and reserved name', () => {
    const functions = [...FUNCTIONS.keys(), ...RANGES.keys()].filter((name) => !name.endsWith('f'));
    expect(VOCABULARY.map(({ name }) => name)).toEqual(
      expect.arrayContaining([...functions, ...WORK_NAMES, ...COMPARISON_NAMES]),
    );
  });

  test.each([
    ['// @bench ‸', ['scale', 'count', 'flops', 'define.'], ['rand']],
    ['// @bench n = 1; fl‸', ['flops'], ['floor']],
    ['// @bench scale<<<cd‸\n// @bench n = 4; bytes = n', ['cdiv', 'n', 'SM_COUNT'], ['bytes', 'pow2']],
    ['/* @bench scale<<<1, 1>>>(1,\n * ra‸) */', ['rand', 'in'], ['flops']],
    ['// @bench n = 1; run<half>(n, ‸', ['rand', 'stream', 'n'], ['in']],
    ['// @bench y = zeros(4); run(y)\n// @bench output = ‸', ['y'], ['out']],
    ['// @bench n = sweep(1, ‸', ['pow2', 'steps'], ['where']],
    ['// @bench[a] x = 1\n// @bench y = 1\n// @bench[b] z = ‸', ['y'], ['x']],
    ['// @bench peak = ‸', ['tf32'], ['rand']],
    ['// @bench output = ‸', ['out'], ['rand']],
    ['__global__ void naive() {}\n// @bench reference = ‸', ['naive'], ['scale']],
  ])('in %j it offers %j and not %j', (text, wanted, unwanted) => {
    expect(offered(text)).toEqual(expect.arrayContaining(wanted));
    expect(offered(text).filter((name) => unwanted.includes(name))).toEqual([]);
  });

  test.each([
    'int ‸x;',
    '// prose ‸',
    '// @bench n = 1\n// prose ‸',
    '// @bench n = 1 // remark ‸',
    '// @bench‸',
    '// @bench[sm‸] n = 1',
    '// @bench n = 1‸',
    '// @bench x = load("a‸")',
    '// @bench n = shape.‸',
    '/* @bench n = 1 */‸',
  ])('in %j it offers nothing', (text) => {
    expect(offered(text)).toEqual([]);
  });

  test("the kernel's name brings its launch, with a placeholder for each argument that it needs", () => {
    const [first] = completionsAt(
      ...at('// @bench ‸\ntemplate <class T> __global__ void k(T* a, int b = 1) {}'),
    );
    expect(first?.parts.map((part) => (typeof part === 'string' ? part : `[${part.fill}]`)).join('')).toBe(
      'k<[T]><<<[grid], [block]>>>([a])',
    );
  });
});

describe('the hover', () => {
  const markdown = (text: string, last?: LastResult) => hoverAt(...at(text), () => last)?.sections.join('\n');
  const rows = (text: string, last?: LastResult) =>
    Object.fromEntries(
      Array.from(
        (markdown(text, last) ?? '').replaceAll('\\', '').matchAll(/^\| ([^:].*?) \| (.*) \|$/gm),
        (row) => row.slice(1),
      ),
    );

  const FROM_SOURCE = `// @bench ‸n = N; block = 64\n// @bench scale<<<n / block, block>>>(n, rand(n), empty(8))${KERNEL}`;
  const LAST: LastResult = {
    variables: { n: 1024, block: 64 },
    environment: {},
    launch: {
      origin: 'annotation',
      instance: 'scale',
      grid: [16, 1, 1],
      block: [64, 1, 1],
      sharedBytes: 0,
      cooperative: false,
      arguments: [
        { name: 'count', type: 'int', value: '1024' },
        { name: 'in', type: 'const float*', value: 'rand(1024)', sizeBytes: 4096 },
      ],
    },
  };

  test('it gives the geometry, the variables and the buffers', () => {
    const launch = '// @bench scale<<<dim3(n / 256, 2), 256, 2048>>>(n, rand(n), empty(3))';
    expect(rows(`// ‸@bench n = 1 << 20; bytes = 12 * n\n${launch}${KERNEL}`)).toEqual({
      Launch: '',
      Grid: '4,096 × 2 = 8,192 blocks',
      Block: '256 threads',
      'Shared memory': '2 KiB',
      n: '1,048,576',
      bytes: '12,582,912',
      in: '1,048,576 elements, 4 MiB',
      out: '3 elements, 24 B',
    });
  });

  test('an element size is given for built-in types only, also through a template', () => {
    const text = `// @bench ‸x = rand(8); k<half><<<1, 1>>>(x, x + 4, rand(8), rand(8), {rand(2)}, rand(8))
      template <class T> __global__ void k(T* a, const T* b, float4* c, real* d, View e, float** f) {}`;
    expect(rows(text)).toMatchObject({
      'a, b': '8 elements, 16 B',
      c: '8 elements, 128 B',
      d: '8 elements',
      e: '2 elements',
      f: '8 elements',
    });
  });

  test("a host function's buffers and grid come from the last run, and never from the kernel's parameters", () => {
    const text = `// @bench ‸run(1024, rand(1024), stream)${KERNEL}`;
    expect(rows(text)).toEqual({ Launch: '', argument2: '1,024 elements' });
    expect(rows(text, LAST)).toMatchObject({ Grid: '16 blocks', in: '1,024 elements, 4 KiB' });
    expect(markdown(`// @bench run(‸stream)${KERNEL}`)).toContain('The stream that is timed');
  });

  test('with axes it shows the first point that `where` keeps', () => {
    expect(rows(`// @bench ‸n = sweep(1, 2, 3); where = n > 1${KERNEL}`)).toEqual({
      Launch: 'First point',
      n: '2',
    });
    expect(rows(`// @bench ‸n = sweep(1, 2, 3); where = n > LEAST${KERNEL}`)).toEqual({});
  });

  test('what only the compiler knows is left out, or taken from the last result', () => {
    const known = { Launch: '', Block: '64 threads', block: '64', out: '8 elements, 64 B' };
    expect(rows(FROM_SOURCE)).toEqual(known);
    expect(markdown(FROM_SOURCE)).toContain('Run Benchmark');
    expect(rows(FROM_SOURCE, LAST)).toEqual({
      ...known,
      Grid: '16 blocks',
      n: '1,024',
      in: '1,024 elements, 4 KiB',
    });
  });

  test('a result is not used if it had other values, or assumed its GPU', () => {
    expect(rows(FROM_SOURCE.replace('64', '32'), LAST)).not.toHaveProperty('Grid');
    expect(rows(FROM_SOURCE.replace('N', 'SM_COUNT'), LAST)).not.toHaveProperty('Grid');
  });

  test("a case's line shows that case, a shared line all, and a case with an error nothing", () => {
    const text = `// @bench m = 1; n = 5\n// @bench[a] n = 2\n// @bench[b] n = 3\n// @bench[c] n = 1 <<${KERNEL}`;
    expect(rows(text.replace('n = 2', '‸n = 2'))).toEqual({ 'Case a': '', m: '1', n: '2' });
    expect(markdown(text.replace('m =', '‸m ='))?.match(/Case \w/g)).toEqual(['Case a', 'Case b']);
  });

  test('it explains a function, but not a variable of the same name', () => {
    expect(markdown(`// @bench n = cd‸iv(3, 2)${KERNEL}`)).toMatch(/^`cdiv\(a, b\)`: a .* rounded up/);
    expect(markdown(`// @bench st‸eps = 3${KERNEL}`)).not.toContain('`');
  });

  test("the user's text is no markup", () => {
    expect(markdown(`// @bench[<b>|] ‸s = "![a](b)"${KERNEL}`)).toBe(
      String.raw`| Case \<b\>\| |  |` + '\n| :-- | :-- |\n' + String.raw`| s | \"\!\[a\]\(b\)\" |`,
    );
  });
});
