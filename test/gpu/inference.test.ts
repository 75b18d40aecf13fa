import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { afterAll, expect, test } from 'vitest';
import { diagnosticsOf } from '../../extension/core/result/result';
import { findToolchain } from '../../scripts/toolchain';
import { Bench, fixture } from '../support/bench';
import { compareWithBinary } from '../support/sameOutput';

const bench = new Bench();
afterAll(() => bench.dispose());

test.each(['softmax_rows', 'gather', 'blur'])(
  'the inferred launch of %s is timed, and memcheck-clean',
  async (kernel) => {
    const { status, launch, memcheck, message } = await bench.run(fixture('program.cu'), { kernel });
    expect([status, launch?.origin, memcheck.verdict], message).toEqual(['ok', 'inferred', 'clean']);
  },
);

test("an overrun whose launch and sizes all come from `main` is the kernel's error, on its line", async () => {
  const result = await bench.runText(`__global__ void k(const float* x, float* y) {
      y[threadIdx.x] = x[0];
    }
    int main() { float *x, *y; cudaMalloc(&x, 4); cudaMalloc(&y, 31 * sizeof(float)); k<<<1, 32>>>(x, y); }`);
  expect([result.status, diagnosticsOf(result).map(({ line }) => line)], result.message).toEqual(['ok', [2]]);
});

test('an overrun that follows from made-up values has no time, and puts nothing on the code', async () => {
  const result =
    await bench.runText(`__global__ void k(const float* x, float* y) { y[int(1000 * x[threadIdx.x])] = 1; }
    int main() { float *x, *y; cudaMalloc(&x, 128); cudaMalloc(&y, 31 * sizeof(float)); k<<<1, 32>>>(x, y); }`);
  expect([result.status, result.memcheck.verdict, result.timing, diagnosticsOf(result)]).toEqual([
    'needs-launch',
    'errors',
    undefined,
    [],
  ]);
});

test("a slice writes exactly what nvcc's whole file does, and not what other flags give", async () => {
  const { nvcc } = findToolchain({ toolkitPath: '', sanitizerPath: '' }, process.env);
  const compile = (name: string, ...flags: string[]) => {
    const cubin = join(bench.folder, name);
    execFileSync(nvcc!, ['-cubin', '-arch=native', ...flags, '-o', cubin, fixture('program.cu')]);
    return cubin;
  };
  const mismatches = async (kernel: string, cubin: string) =>
    (await compareWithBinary(bench, fixture('program.cu'), { kernel }, cubin)).map(
      ({ mismatchCount }) => mismatchCount,
    );
  const whole = compile('whole.cubin');
  for (const kernel of ['softmax_rows', 'gather', 'blur'])
    expect(await mismatches(kernel, whole)).toEqual([0]);
  expect((await mismatches('blur', compile('unfused.cubin', '--fmad=false')))[0]).toBeGreaterThan(0);
});
