import { expect, test } from 'vitest';
import { isKernelNamed, launchIn, profileSchema } from '../../extension/core/call/profile';
import { resourceRows } from '../../extension/core/result/details';
import type { Result } from '../../extension/core/result/result';

/** As torch.profiler named a kernel of Numba on an H200, with a shorter tag. */
const NUMBA = '__main__::twice[abi:v1][abi:cw51cXTLSU_3d_3d](Array<float, 1, C, mutable, aligned>)';

const kernel = (name: string, ts: number, dur = 1, threads = 256) => ({
  ...{ ph: 'X', cat: 'kernel', name, ts, dur },
  args: { 'registers per thread': 16, 'shared memory': 512, grid: [4, 2, 1], block: [threads, 1, 1] },
});
const profileOf = (...events: ReturnType<typeof kernel>[]) =>
  profileSchema.parse({
    traceEvents: events.map((event, correlation) => ({ ...event, args: { ...event.args, correlation } })),
  });

test.each([
  ['twice', true],
  [NUMBA, true],
  ['void (anonymous namespace)::twice<float>(float*, int)', true],
  ['_ZN8__main__5twiceB2v1E5ArrayIfLi1E1C7mutable7alignedE', true],
  ['twice_more(float*)', false],
  ['twice::other(float*)', false],
  ['void apply<twice>(twice)', false],
])('whether %s is the kernel `twice` is %s', (fullName, expected) => {
  expect(isKernelNamed(fullName, 'twice')).toBe(expected);
});

test("the launch is that of the named kernel, or else of the only one besides the timer's", () => {
  const [own, other, twice] = [kernel('kl_harness_read', 0), kernel('fill', 2, 1, 32), kernel(NUMBA, 4)];
  expect(launchIn(profileOf(own, other, twice), 'twice')).toEqual({
    ...{ name: 'twice', grid: [4, 2, 1], block: [256, 1, 1] },
    ...{ registers: 16, sharedBytes: 512 },
  });
  expect(launchIn(profileOf(own, other), 'run')).toMatchObject({ name: 'fill', block: [32, 1, 1] });
  expect(launchIn(profileOf(own, other, twice), 'run')).toBeUndefined();
});

test('resources from the profiler claim nothing about spills', () => {
  const result = { resources: { registers: 16 }, launch: { sharedBytes: 512 } } as Result;
  expect(resourceRows(result)).toEqual([
    ['Registers', '16 per thread'],
    ['Shared memory', '512 B per block'],
  ]);
});
