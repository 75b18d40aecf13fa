import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, expect, test } from 'vitest';
import { blamedLines } from '../../extension/core/counts/blame';
import { ROOT } from '../../scripts/project';
import { Bench, fixture } from '../support/bench';
import { KNOWN_WORK } from '../support/knownWork';

const bench = new Bench({ memcheck: false, budgetSeconds: 0.02 });
afterAll(() => bench.dispose());

test.each(KNOWN_WORK)('the operations and bytes of $kernel are exact', async ({ file, work, ...options }) => {
  const { counts, message } = await bench.run(file, options);
  expect(counts, message + bench.log).toMatchObject(work);
  expect(counts?.isOutputUnchecked).toBeUndefined();
});

test("a first program's kernels have their own work, and not that of their buffers", async () => {
  const run = (kernel: string) => bench.run(fixture('verdicts/first_program.cu'), { kernel });
  const { counts, roofline } = await run('matmul');
  expect(counts?.flopsByPeak).toEqual({ fp32: 2 * 2048 ** 3 });
  expect(roofline).toMatchObject({ flopsFrom: 'counted', bound: 'compute', peaks: ['fp32'] });
  expect((await run('part_only')).counts).toMatchObject({ readBytes: 16 << 20, writtenBytes: 2 << 20 });
});

test.each([
  ['copy_coalesced', 0, []],
  ['copy_strided', 0, [['in[i % (n / 32)', 'uncoalesced']]],
  ['transpose', 0, [['= tile[x][y + k]', 'bank-conflicts']]],
  ['transpose', 1, []],
])('%s, case %i, has the lines blamed that are slow', async (kernel, nth, expected) => {
  const file = join(ROOT, 'examples/patterns.cu');
  const lines = readFileSync(file, 'utf8').split('\n');
  expect(
    blamedLines(await bench.run(file, { kernel, nth })).map(({ line, faults }) => [line, ...faults]),
  ).toEqual(expected.map(([part, fault]) => [lines.findIndex((line) => line.includes(part!)) + 1, fault]));
});

test('a copy that gives other output than the kernel gives no counts', async () => {
  // The copy has a variable of its own, at another address.
  const { counts, status } = await bench.runText(`__device__ int own[1 << 20];
// @bench k<<<1, 1>>>(zeros(1))
__global__ void k(unsigned long long* out) { out[0] = (unsigned long long)own; }`);
  expect([status, counts]).toEqual([
    'ok',
    { problem: expect.objectContaining({ cause: expect.stringContaining('other output') }) },
  ]);
});

test('blocks that wait for each other all run in the copy too', async () => {
  const { counts, environment } = await bench.runText(`#include <cooperative_groups.h>
// @bench blocks = 8 * SM_COUNT; cooperative = true; k<<<blocks, 128>>>(rand(blocks * 128), empty(blocks * 128))
__global__ void k(float* x, float* y) {
  int i = blockIdx.x * 128 + threadIdx.x;
  x[i] *= 3;
  cooperative_groups::this_grid().sync();
  y[i] = x[gridDim.x * 128 - 1 - i];
}`);
  expect(counts).toMatchObject({ flops: 8 * environment.gpu!.smCount * 128 });
});

test('passes through shared memory are those that Nsight Compute gives for these patterns', async () => {
  const patterns = [
    ['sum += words[32 * lane]', 32, 1],
    ['sum += words[lane / 2]', 1, 1],
    ['sum += pairs[lane / 2].x * pairs[lane / 2].y', 1, 1],
    ['sum += pairs[lane % 2 * 32].x * pairs[lane % 2 * 32].y', 4, 2],
    ['sum += all(quads[0])', 2, 2],
    ['sum += all(quads[lane < 16 ? lane / 2 : lane])', 3, 3],
    ['sum += all(quads[lane / 2 * 8])', 16, 4],
    ['quads[lane / 2] = {sum, sum, sum, sum}', 4, 4],
    ['atomicAdd((int*)&words[lane / 4], lane)', 4, 1],
  ];
  const { counts } = await bench.runText(`__device__ float all(float4 v) { return v.x * v.y + v.z * v.w; }
// @bench k<<<1, 32>>>(empty(32))
__global__ void k(float* out) {
  __shared__ float4 quads[256]; auto* pairs = (float2*)quads; auto* words = (float*)quads; unsigned lane = threadIdx.x; float sum = 0;
  for (int i = lane; i < 1024; i += 32) words[i] = i;
${patterns.map(([code]) => `  __syncthreads(); ${code};`).join('\n')}
  __syncthreads(); out[lane] = sum + words[lane];
}`);
  const found = patterns.map(([code], i) => {
    const line = counts?.lines?.find((each) => each.line === 6 + i);
    return [code, line?.wavefronts, line?.idealWavefronts];
  });
  expect(found).toEqual(patterns);
});
