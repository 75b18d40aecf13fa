// The share of the memory's peak, with the write-back that a launch leaves in L2.
import { afterAll, expect, test } from 'vitest';
import type { Result } from '../../extension/core/result/result';
import { Bench, warningKinds, type BenchOptions } from '../support/bench';

const bench = new Bench({ memcheck: false, countWork: false });
afterAll(() => bench.dispose());

const KERNELS = {
  saxpy: [3, 'float4 a = x[i], b = y[i]; y[i] = {a.x + b.x, a.y + b.y, a.z + b.z, a.w + b.w};'],
  copy: [2, 'y[i] = x[i];'],
  fill: [1, 'float f = i; y[i] = {f, f + 1, f * 3, f - 7};'],
  read: [1, 'float4 a = x[i]; if (a.x + a.y + a.z + a.w < -1 || i == 0) y[i].x = 7;'],
} as const;

/** Each buffer has `mib` MiB. */
function run(name: keyof typeof KERNELS, mib: number, options?: BenchOptions): Promise<Result> {
  const [streams, body] = KERNELS[name];
  return bench.runText(
    `// @bench n = ${mib}ll << 16; bytes = ${16 * streams} * n; flops = 0
    // @bench stream<<<n / 256, 256>>>(rand(n), rand(${name === 'read' ? 1 : 'n'}))
    __global__ void stream(const float4* x, float4* y) { size_t i = blockIdx.x * 256ull + threadIdx.x; ${body} }`,
    options,
  );
}

function expectSteadyShares(results: readonly Result[]): void {
  const shares = results.map(({ roofline }) => roofline!.share!);
  expect(Math.max(...shares), shares.join()).toBeLessThanOrEqual(1);
  expect(Math.max(...shares) - Math.min(...shares), shares.join()).toBeLessThanOrEqual(0.05);
}

test.each(['saxpy', 'copy', 'fill'] as const)('no cold share of a %s exceeds 100%%', async (name) => {
  for (const mib of [4, 16, 32]) {
    const result = await run(name, mib);
    expect(result.roofline?.share, result.message).toBeLessThanOrEqual(1);
    expect(result.timing?.writeBackUs).toBeGreaterThan(0);
    expect(warningKinds(result)).not.toContain('above-peak');
  }
});

test('the share of a saxpy is within 5 points from 64 MiB to 4 GiB', async () => {
  expectSteadyShares([await run('saxpy', 64), await run('saxpy', 512), await run('saxpy', 4096)]);
});

test('so is that of `x * 2` in PyTorch', async () => {
  const text =
    'import torch\n# @bench n = sweep(1 << 24, 1 << 27, 1 << 30); x = torch.randn(n, device="cuda"); f(x)\ndef f(x):\n    return x * 2\n';
  const { results } = await bench.sweep(bench.write('twice.py', text));
  expect(results).toHaveLength(3);
  expectSteadyShares(results);
});

test('the time and the write-back of a fill are what each costs in a run over far more memory than L2', async () => {
  const LAUNCHES = 32;
  const eachUs = async (blocks: string) => {
    const { timing, message } = await bench.runText(
      `// @bench n = 64ll << 16; in_turn(${blocks}, n, rand(${LAUNCHES} * n), stream)
      __global__ void fill(float4* y) { size_t i = blockIdx.x * 256ull + threadIdx.x; ${KERNELS.fill[1]} }
      void in_turn(int blocks, size_t n, float4* y, cudaStream_t stream) {
        for (int k = 0; k < ${LAUNCHES}; k++) fill<<<blocks, 256, 0, stream>>>(y + k * n);
      }`,
    );
    expect(timing, message).toBeDefined();
    return timing!.medianUs / LAUNCHES;
  };
  // One block's time is the gap between launches, which a single launch's time leaves out too.
  const inRunUs = (await eachUs('n / 256')) - (await eachUs('1'));
  const { medianUs, writeBackUs } = (await run('fill', 64)).timing!;
  const figures = `${medianUs} + ${writeBackUs} µs alone, and ${inRunUs} µs in a run`;
  console.log(figures);
  expect(Math.abs((medianUs + writeBackUs!) / inRunUs - 1), figures).toBeLessThan(0.05);
});

test('a kernel that only reads leaves nothing to write back', async () => {
  expect((await run('read', 64)).timing?.writeBackUs).toBeLessThan(1);
});

test('data that a hot L2 holds has a rate, but no share and no warning', async () => {
  const result = await run('copy', 8, { settings: { mode: 'hot' } });
  expect(result.roofline).toMatchObject({ gbps: expect.any(Number), bound: 'unknown', noLimit: 'cached' });
  expect(warningKinds(result)).not.toContain('above-peak');
});
