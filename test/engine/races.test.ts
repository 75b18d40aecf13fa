// Races are looked for without being asked.
import { afterAll, expect, test } from 'vitest';
import { statusOfResults } from '../../extension/cli/exitStatus';
import type { Plan } from '../../extension/core/launch/plan';
import { withFewBlocks } from '../../extension/core/memcheck/plans';
import { diagnosticsOf } from '../../extension/core/result/result';
import { warningKinds } from '../support/bench';
import { kernelActing, kernelNamed, standInBench } from '../support/standIn';

const bench = standInBench({ memcheck: true });
afterAll(() => bench.dispose());

const sharing = (name: string) => `// @bench ${name}<<<1024, 32>>>(rand(32))
__global__ void ${name}(float* y) { __shared__ float part[32]; part[threadIdx.x] = y[0]; __syncthreads(); y[1] = part[31 - threadIdx.x]; }
`;

test('racecheck follows memcheck for a kernel with shared memory, on a few blocks', async () => {
  const result = await bench.runText(sharing('sound'));
  expect(result.message).toContain('Memcheck is clean. Racecheck is clean in the first 16 blocks.');
  const asked = await bench.runText(sharing('sound'), { tools: ['racecheck'] });
  expect(asked.checks).toEqual([{ tool: 'racecheck', verdict: 'clean', findings: [] }]);
});

test('a race is a finding', async () => {
  const result = await bench.runText(sharing('races'));
  expect([result.checks[0]?.verdict, statusOfResults([result])]).toEqual(['errors', 1]);
});

test('a race under a launch that `main` settles is an error on its line', async () => {
  const result = await bench.runText(`${sharing('races').replace(/^.*\n/, '')}int main() {
  float* y;
  cudaMalloc(&y, 128);
  races<<<1024, 32>>>(y);
}`);
  expect([result.launch?.origin, diagnosticsOf(result)], result.message).toMatchObject([
    'inferred',
    [{ source: 'racecheck', severity: 'error' }],
  ]);
});

test('it does not run without shared memory, without memcheck, or after a memory error', async () => {
  const results = [
    await bench.runText(kernelNamed('races')),
    await bench.runText(sharing('races'), { settings: { memcheck: false } }),
    await bench.runText(sharing('races_past_end')),
  ];
  expect(results.map(({ checks }) => checks)).toEqual([[], [], []]);
});

test('where a few blocks take too long, it checks the first one', async () => {
  expect((await bench.runText(sharing('heavy_blocks'))).message).toContain(
    'Racecheck is clean in the first block.',
  );
  const { checks } = await bench.runText(sharing('races_heavy_blocks'));
  expect(checks).toMatchObject([{ verdict: 'errors', blocks: 1 }]);
});

const looping = (name: string, block = '32') =>
  sharing(name).replace(
    /^.*/,
    `// @bench n = sweep(4096, 2048); k = n; ${name}<<<n / 32, ${block}>>>(rand(k))`,
  );

test('where one block takes too long, it checks a smaller problem and names its size', async () => {
  const sound = await bench.runText(looping('long_loop'));
  expect(sound.message).toContain('Racecheck is clean in the first block, with n = 256.');
  expect(sound.variables).toEqual({ n: 4096, k: 4096 });
  const racing = await bench.runText(looping('races_long_loop'));
  expect([racing.checks, statusOfResults([racing])]).toMatchObject([
    [{ verdict: 'errors', sizes: { n: 256 } }],
    1,
  ]);
});

test('a size that the block depends on is not made smaller', async () => {
  const { checks } = await bench.runText(looping('long_loop', 'n / 8'));
  expect(checks).toMatchObject([{ verdict: 'skipped' }]);
});

test('it gives up after a few seconds, says so, and fails nothing', async () => {
  const result = await bench.runText(sharing('slow_to_race'));
  expect([result.checks[0]?.verdict, result.checks[0]?.problem?.cause, statusOfResults([result])]).toEqual([
    'skipped',
    'The launch takes over 3 s under it.',
    0,
  ]);
});

test.each([
  [{ grid: [1000, 1, 1] }, '', [16, 1, 1]],
  [{ grid: [64, 64, 2] }, '', [2, 4, 2]],
  [{ grid: [96, 8, 1], cluster: [8, 1, 1] }, '', [8, 2, 1]],
  [{ grid: [1000, 1, 1] }, 'mov.u32 %r1, %nctaid.x;', [1000, 1, 1]],
  [{ grid: [1000, 1, 1], cooperative: true }, '', [1000, 1, 1]],
])('the grid of %j with the PTX %j is cut to %j', (plan, ptx, grid) => {
  expect(withFewBlocks(plan as Plan, ptx).grid).toEqual(grid);
});

test('output that differs between identical launches is reported, unless the kernel has atomics', async () => {
  const kindsOf = async (text: string) =>
    warningKinds(await bench.runText(text, { settings: { memcheck: false } }));
  const varying = kernelActing('varies');
  const atomic = varying.replace('  out[threadIdx.x] =', '  atomicAdd(out, 1);\n  out[threadIdx.x] =');
  expect([await kindsOf(varying), await kindsOf(atomic), await kindsOf(kernelActing('plainly'))]).toEqual([
    ['nondeterministic'],
    [],
    [],
  ]);
});
