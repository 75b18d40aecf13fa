// Slips in an annotation get a diagnostic, and prose beside one gets none.
import { describe, expect, test } from 'vitest';
import { readCases } from '../../extension/core/launch/annotation';
import { parsePythonOverride } from '../../extension/core/python/annotation';
import { spell } from '../../extension/core/source/tokens';
import { readSource } from '../../extension/engine';
import { readCudaSource } from '../../extension/engine/backends/cuda/source';

const CUDA = '\n__global__ void k(int n, float* y) {}\n';
const PYTHON = '\ndef f(x):\n    return x\n';

function diagnosticsOf(comments: string): [number, string, string][] {
  const [file, code] = comments.startsWith('#') ? ['/k.py', PYTHON] : ['/k.cu', CUDA];
  const diagnostics = readSource(file, new Map([[file, comments + code]])).checkAnnotations();
  return diagnostics.map(({ line, severity, message }) => [line, severity, message]);
}

function valuesOf(comments: string): Record<string, string> {
  const [target] = readCases(readCudaSource('/k.cu', new Map([['/k.cu', comments + CUDA]])).kernels[0]!);
  expect(target!.errors).toEqual([]);
  return Object.fromEntries([...target!.definitions].map(([name, { value }]) => [name, spell(value.tokens)]));
}

const FULL = '// @bench rows = 512; columns = 1024; block = 256; heads = 4; n = rows * columns';

describe('a line below an annotation', () => {
  test.each([
    ['// @bench rows = 512; heads = 4; n = rows\n// * heads', { n: 'rows * heads' }],
    ['// @bench n = 1\n//   << 20', { n: '1 << 20' }],
    ['// @bench n = 4 *\n// 1024', { n: '4 * 1024' }],
    ['// @bench n =\n// 7', { n: '7' }],
    ['/*\n  @bench heads = 4; n = 8\n  * heads\n*/', { n: '8 * heads' }],
    [`${FULL}\n// - halo`, { n: 'rows * columns - halo' }],
    [`${FULL}\n// + -rows`, { n: 'rows * columns + -rows' }],
    ['// @bench n = 4;\n// reference = good', { n: '4', reference: 'good' }],
  ])('is read when it is its rest: %j', (comments, values) => {
    expect(valuesOf(comments)).toMatchObject(values);
  });

  test.each(['* 4 Fills every element', '* width Fills every element'])(
    'is an error when it goes on as prose: %s',
    (line) => {
      expect(diagnosticsOf(`${FULL}\n// ${line}`)).toEqual([
        [2, 'error', expect.stringContaining('has wrapped')],
      ]);
    },
  );

  test.each(['- n in elements', '- FP32', '- softmax(x)', '* TODO'])(
    'may be a list below a short one: %s',
    (line) => {
      expect(valuesOf(`// @bench n = 4096\n// ${line}`)).toEqual({ n: '4096' });
    },
  );

  const ABOVE = [
    '// @bench n = 4096',
    '// @bench n = 4096;',
    '// @bench n = 4096; block = 256; flops = 2 * n * block; bytes = 12 * n * block',
    '// @bench n = 4096; block = 256; y = zeros(n); k<<<cdiv(n, block), block>>>(n, y);',
    `${FULL};`,
    '// @bench n = 4096; T = Tile<4>',
    '// @bench n = 4096; T = float*',
  ];
  test.each([
    'Computes y = a * x + y, one element to a thread.',
    'y = a * x + y',
    'C = A * B',
    'out[i] = in[i] + 1',
    'n is the number of elements',
    'n = number of elements',
    '- uses shared memory',
    '- vectorized',
    '- n: elements',
    'Loop over the tiles (in order)',
    ': "=f"(x)',
    '* 4 elements per thread',
    '-----------------------',
    '=======================',
    '(see the paper)',
    'TODO: unroll',
    'Note',
    'reference implementation below',
    'https://example.invalid/a?b=c',
    'and then it stores',
    '@param n the count',
    '',
  ])('is left alone when it is prose: %j', (prose) => {
    for (const above of ABOVE) expect(valuesOf(`${above}\n// ${prose}`), above).toEqual(valuesOf(above));
    for (const above of [
      '# @bench n = 4; f(n)',
      `# @bench x = torch.ones(4096, 4096, dtype=torch.bfloat16, device="cuda"); f(x)`,
    ])
      expect(diagnosticsOf(`${above}\n# ${prose}`), above).toEqual([]);
  });

  test.each(['# @bench f(n); rows = 4; n = rows\n# * rows', '# @bench x = 1; f(x);\n# reference = x + 1'])(
    'is an error in Python when it is its rest: %j',
    (comments) => {
      expect(diagnosticsOf(comments)).toEqual([
        [2, 'error', expect.stringContaining('rest of the `@bench` line')],
      ]);
    },
  );
});

test.each([
  ['// @Bench n = 4', 'error'],
  ['// @benchmark k<<<1, 1>>>(1, zeros(1))', 'error'],
  ['/** @BENCH[small] n = 4 */', 'error'],
  ['// @ bench n = 4', 'error'],
  ['// @benchmark results are in the wiki', 'warning'],
  ['# @Bench f(1)', 'error'],
  ['# @benchmark x = 1', 'error'],
])('the marker of %j is called misspelt', (comments, severity) => {
  expect(diagnosticsOf(comments)).toEqual([[1, severity, expect.stringContaining('the marker is `@bench`')]]);
});

test('a decorator that is commented out is not taken for a misspelt marker', () => {
  expect(diagnosticsOf('# @benchmark(rounds=5)\n# @benchmark')).toEqual([]);
});

test.each([
  ['// @bench n = 2^20', '1 << 20'],
  ['// @bench n = 3 * 2 ^ 20', '1 << 20'],
  ['// @bench e = 4; n = 2^e', '1 << e'],
  ['// @bench n = 2 ^ 8', '1 << 8'],
  ['// @bench n = 4 * 1024 ^ 2', 'pow(1024, 2)'],
  ['// @bench n = 10^6', 'pow(10, 6)'],
  ['// @bench n = 4; flops = 2 * n ^ 3', 'pow(n, 3)'],
  ['# @bench x = torch.ones(2^20); f(x)', '2**20'],
])('%j is told to write %s', (comments, power) => {
  expect(diagnosticsOf(comments)).toEqual([[1, 'error', expect.stringContaining(`write \`${power}\``)]]);
});

test('so is a value on the command line, and a real exclusive or is not', () => {
  expect(() => parsePythonOverride('n=2^20')).toThrow('2**20');
  expect(
    ['// @bench a = 5; n = a ^ 0x2 ^ 1', '# @bench x = 1; f(x); reference = x ^ 3'].flatMap(diagnosticsOf),
  ).toEqual([]);
});
