import { dirname, join } from 'node:path';
import { afterAll, describe, expect, onTestFinished, test } from 'vitest';
import { statusOfResults } from '../../extension/cli/exitStatus';
import { wordResult } from '../../extension/core/result/wording';
import { parseSettings } from '../../extension/core/settings';
import { fingerprinter } from '../../extension/engine/backends/cuda/fingerprint';
import { readCudaSource } from '../../extension/engine/backends/cuda/source';
import { ROOT } from '../../scripts/project';
import { warningKinds } from '../support/bench';
import { STAND_IN_SETTINGS, standInBench } from '../support/standIn';

const bench = standInBench({ includePaths: [join(ROOT, 'test/stand-in')] });
afterAll(() => bench.dispose());

// On the stand-in, a kernel changes two values of its last buffer, and its name does the rest.
const kernel = (name: string, notes: string, parameters = 'const float* in, float* out') =>
  `${notes.replace(/^/gm, '// @bench ')}\n__global__ void ${name}(${parameters}) {}\n`;
const launch = (name: string) => `${name}<<<n / 32, 32>>>(rand(n), zeros(n))`;
const baseline = (name = 'slow_going') => kernel(name, `n = 64; ${launch(name)}`);
const against = (name: string, reference: string) =>
  kernel(name, `n = 512; ${launch(name)}\nreference = ${reference}`);

describe('another kernel', () => {
  test("runs by its own launch with this one's variables, and gives a ratio", async () => {
    const result = await bench.runText(against('mine', 'slow_going') + baseline());
    expect(result.reference).toMatchObject({
      call: 'slow_going<<<16, 32>>>(in, out)',
      estimate: { bytes: 8 * 512, from: 'buffers' },
      medianUs: expect.closeTo(40, 1),
      speedup: expect.closeTo(2, 1),
      verdict: 'faster',
    });
    expect(result.output).toMatchObject({
      verdict: 'match',
      compared: [{ name: 'out', count: 512, worstError: 0 }],
    });
    expect(wordResult(result).brief).toContain('2.00× faster');
  });

  test.each(['hot', 'batch', 'graph'] as const)('is compared and timed in the %s mode', async (mode) => {
    const { output, reference } = await bench.runText(against('mine', 'slow_going') + baseline(), {
      settings: { mode },
    });
    expect([output.verdict, reference?.medianUs]).toEqual(['match', expect.closeTo(40, 0)]);
  });

  test('a faster wrong kernel has no ratio and no rate, wherever it shows', async () => {
    const result = await bench.runText(against('errs', 'slow_going') + baseline());
    // Its third float has the bits 0x40000000.
    expect(result.output.compared).toMatchObject([
      { mismatchCount: 1, worstError: 2, first: { index: 2, actual: '2', expected: '0' } },
    ]);
    expect(wordResult(result)).toMatchObject({
      brief: '20.0 µs (wrong output) · memcheck skipped',
      tone: 'bad',
    });
    expect(result.message).not.toMatch(/faster|GB\/s/);
    expect(statusOfResults([result])).toBe(1);
  });

  test('atol and rtol replace the defaults', async () => {
    // The stand-in's error turns 1e-40 into 2.017. Zeros would be tried with other values, and a larger error.
    const text = (atol: number) =>
      against('errs', `slow_going; atol = ${atol}; rtol = 0`).replace('zeros(n)', 'full(n, 1e-40f)');
    const run = (atol: number) => bench.runText(text(atol) + baseline());
    expect([(await run(2.02)).output.verdict, (await run(2.01)).output.verdict]).toEqual([
      'match',
      'mismatch',
    ]);
  });

  test('may be in another file, whose unsaved text counts', async () => {
    const other = bench.write('lib/other file.cu', baseline('errs'));
    const text = against('mine', '"lib/other file.cu"::plain');
    const { output, reference } = await bench.runText(text, { unsaved: { [other]: baseline('plain') } });
    expect([output.verdict, reference?.verdict]).toEqual(['match', 'same']);
    expect((await bench.runText(text)).reference?.problem?.cause).toContain(
      'defines no kernel named `plain`',
    );
  });

  test('buffers are paired by name before order, and a vector is its scalars', async () => {
    const parameters = 'const float4* b, const float4* a, float4* c';
    const { reference } = await bench.runText(
      kernel(
        'mine',
        'mine<<<4, 32>>>(rand(64), rand(64), zeros(64)); reference = other',
        'const float* a, const float* b, float* out',
      ) + kernel('other', 'other<<<1, 16>>>(rand(16), rand(16), zeros(16))', parameters),
    );
    expect(reference?.call).toBe('other<<<1, 16>>>(b, a, out)');
  });

  test('a buffer that only the kernel changes is a mismatch, unless `output` leaves it out', async () => {
    const text = (more: string) =>
      kernel(
        'mine',
        `x = iota(64); y = zeros(64); mine<<<4, 32>>>(y, x)\nreference = other<<<1, 1>>>(x, y)${more}`,
        'int* y, int* x',
      ) + kernel('other', '', 'int* x, int* y').replace('// @bench \n', '');
    const names = async (more: string) =>
      (await bench.runText(text(more))).output.compared?.map(({ name, first }) => [name, first]);
    expect(await names('')).toEqual([
      ['y', { index: 0, actual: '0', expected: '1' }],
      ['x', { index: 0, actual: '1', expected: '0' }],
    ]);
    expect(await names('; output = y')).toHaveLength(1);
  });

  test.each([
    ['wrote nothing', baseline('idles'), 'idles'],
    ['wrote a buffer of another size', kernel('other', 'n = 1; other<<<1, 1>>>(rand(n), zeros(7))'), 'other'],
  ])('one that %s proves nothing', async (_, text, name) => {
    const result = await bench.runText(against('mine', name) + text);
    expect([result.output.verdict, warningKinds(result)]).toEqual(['unchecked', ['output-unchecked']]);
    expect(wordResult(result).tone).toBe('doubtful');
  });

  test.each([
    ['faults', baseline('faults'), 'fault', 'It accessed an illegal address', 1],
    ['crashes', baseline('crashes'), 'crash', 'ended unexpectedly', 1],
    ['bare', '__global__ void bare() {}', 'input', 'Nothing says how to launch', 2],
    [
      'other',
      kernel('other', 'other<<<1, 1>>>(rand(9), zeros(512))'),
      'input',
      '`in` (9 × f32) is not like',
      2,
    ],
    ['other', kernel('other', 'other<<<1, 4096>>>(rand(512), zeros(512))'), 'launch', 'too large', 1],
  ])(
    'when %s cannot run, it is blamed and the kernel is timed alone',
    async (name, text, kind, cause, status) => {
      const result = await bench.runText(against('mine', name) + text);
      expect(result).toMatchObject({
        status: 'ok',
        timing: { medianUs: expect.closeTo(20, 1) },
        output: { verdict: 'unchecked' },
        reference: { problem: { kind, cause: expect.stringContaining(cause) } },
        diagnostics: [{ line: 2, column: 23 }],
      });
      expect(statusOfResults([result])).toBe(status);
    },
  );

  test('a change to it makes the result stale, and one to another kernel does not', () => {
    const fingerprint = (text: string) => {
      const source = readCudaSource('/k.cu', new Map([['/k.cu', against('mine', 'first') + text]]));
      return fingerprinter(source, parseSettings({}), '/')(source.kernels[0]!);
    };
    const before = fingerprint(baseline('first') + baseline('second'));
    expect(fingerprint(baseline('first') + baseline('second').replace('{}', '{ ; }'))).toBe(before);
    expect(fingerprint(baseline('first').replace('{}', '{ ; }') + baseline('second'))).not.toBe(before);
  });
});

describe('a host call', () => {
  const scaling = (call: string) =>
    kernel(
      'idles',
      `n = 256; factor = 1.0f; idles<<<8, 32>>>(n, iota(n))\nreference = ${call}`,
      'int count, float* x',
    );

  test("gets a ready handle, the annotation's variables and the kernel's parameters", async () => {
    const { output, reference } = await bench.runText(
      scaling('cublasSscal(cublas, count / 2, &factor, x, 1)'),
      { set: ['factor=3.0f'] },
    );
    // 0 stays 0, and 127 becomes 381.
    expect(output.compared, JSON.stringify(reference)).toMatchObject([
      { mismatchCount: 127, worstError: 254, first: { index: 1, actual: '1', expected: '3' } },
    ]);
    expect(reference).toMatchObject({ name: 'cublasSscal', medianUs: expect.closeTo(40, 1) });
  });

  test("may be a function of the user's file", async () => {
    const helper = `#include <cublas_v2.h>
      constexpr int LAST = 255;
      void spoil(float* x) {
        cublasHandle_t own;
        const float factor = NAN;
        cublasCreate(&own);
        cublasSetStream(own, nullptr);
        cublasSscal(own, 1, &factor, x + LAST, 1);
        cublasDestroy(own);
      }\n`;
    const result = await bench.runText(helper + scaling('spoil(x)'));
    expect(result.output.compared, JSON.stringify(result.reference)).toMatchObject([
      { mismatchCount: 1, nonFiniteCount: 1, first: { index: 255, actual: '255', expected: 'NaN' } },
    ]);
    expect(warningKinds(result)).toContain('reference-in-doubt');
  });

  test('starts every run with fresh static variables, which may hold sizes and addresses', async () => {
    const helper = `#include <cublas_v2.h>
      template <class T> void triple(cublasHandle_t handle, int n, T* x) {
        static const int first = n;
        const float factor = 3;
        cublasSscal(handle, first, &factor, x, 1);
      }\n`;
    const file = bench.write('statics.cu', helper + scaling('triple(cublas, count, x)'));
    const differing = async (n: number) =>
      (await bench.run(file, { set: [`n=${n}`] })).output.compared?.[0]?.mismatchCount;
    expect([await differing(256), await differing(512)]).toEqual([255, 511]);
  });

  test.each([
    ['cublasSscal(cublas, -1, &factor, x, 1)', 'launch', 'returned CUBLAS_STATUS_INVALID_VALUE'],
    ['cublasSscal(cublas, n, &facter, x, 1)', 'compile', 'facter'],
    ['cusolverDnNothing(x)', 'machine', 'cuSOLVER was not found'],
  ])('%s is refused with its cause', async (call, kind, cause) => {
    const { status, reference } = await bench.runText(scaling(call));
    expect([status, reference?.problem]).toMatchObject([
      'ok',
      { kind, cause: expect.stringContaining(cause) },
    ]);
  });

  test('a library from a newer toolkit than nvcc is named as the cause, in a call and in a program', async () => {
    const header = bench.write('newer/include/cufft.h', 'int cufftNothing(cudaTypeOfTomorrow kind);\n');
    bench.write('newer/lib/libcufft.so.12', '');
    const mixed = standInBench(
      { toolkitPath: '' },
      { CUDA_HOME: STAND_IN_SETTINGS.toolkitPath, CUDA_PATH: join(bench.folder, 'newer') },
    );
    onTestFinished(() => mixed.dispose());
    const problem = {
      kind: 'machine',
      cause: expect.stringContaining(`cuFFT in ${dirname(header)} is of another installation`),
      remedy: expect.stringContaining('libcufft-dev'),
    };
    expect((await mixed.runText(scaling('cufftNothing(0)'))).reference?.problem).toMatchObject(problem);

    const program = mixed.write(
      'program.cu',
      '#include <cufft.h>\n__global__ void k() {}\nint main() { k<<<1, 1>>>(); return cufftNothing(0); }\n',
    );
    const command = { words: [], args: [], folder: mixed.folder, launch: 1 };
    expect((await mixed.run(program, { command })).problem).toMatchObject(problem);
  });
});

test.each([
  ['reference = 3', 'Expected a kernel'],
  ['reference = other; output = 3', 'Name the buffers'],
  ['reference = other; output = n', "`n` is not one of this launch's buffers"],
  ['reference = other; atol = -1', 'not negative'],
  ['peak = fp33', '`peak` is one of'],
])('`%s` is an error in the annotation', async (text, message) => {
  const { diagnostics } = await bench.runText(kernel('mine', `n = 64; ${launch('mine')}; ${text}`));
  expect(diagnostics).toMatchObject([{ source: 'annotation', message: expect.stringContaining(message) }]);
});

test.each([
  ['full(1 << 16, 1)', true],
  ['rand(1 << 16)', false],
])('the input %s gets a note that it is constant: %s', async (input, isNoted) => {
  const result = await bench.runText(
    `// @bench k<<<8, 32>>>(${input}, zeros(128))\n__global__ void k(const float* x, float* y) { *y = *x; }`,
  );
  expect(warningKinds(result).includes('constant-input'), result.message).toBe(isNoted);
});
