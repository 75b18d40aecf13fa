import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { afterAll, expect, test } from 'vitest';
import { instrument } from '../../extension/core/counts/instrumenting';
import type { Code } from '../../extension/core/history/record';
import type { Result } from '../../extension/core/result/result';
import { DIST } from '../../scripts/project';
import { toolchain } from '../../scripts/requirements';
import { KNOWN_WORK } from '../support/knownWork';
import { STAND_IN_COUNTS, standInBench } from '../support/standIn';

const bench = standInBench({ countWork: true }, STAND_IN_COUNTS);
afterAll(() => bench.dispose());

const scale = (name: string, launch = `${name}<<<8, 32>>>(rand(256))`) => `// @bench ${launch}
__global__ void ${name}(float* x) { x[threadIdx.x] *= 3; }
void launch(float* x) { ${name}<<<8, 32>>>(x); }`;
const COUNTED = { flops: 256, readBytes: 640, writtenBytes: 320 };

test('counts follow the time, and an unchanged launch has them from the cache', async () => {
  const updates: Result[] = [];
  const { counts } = await bench.runText(scale('k'), { onUpdate: (result) => updates.push(result) });
  expect([updates[0]?.timing !== undefined, updates[0]?.counts]).toEqual([true, undefined]);
  expect(counts).toMatchObject({ ...COUNTED, lines: [{ line: 2, instructionShare: 1 }] });

  const { KERNEL_LENS_HOME } = bench.environment;
  const unable = standInBench({ countWork: true }, { KERNEL_LENS_HOME });
  const file = join(bench.folder, 'kernel.cu');
  const again = (text: string) => unable.run(file, { unsaved: { [file]: text } });
  expect((await again(scale('k'))).counts).toEqual(counts);
  expect(await again(scale('k', 'k<<<4, 32>>>(rand(256))'))).toMatchObject({
    status: 'ok',
    counts: { problem: { cause: expect.stringContaining('The instrumented copy could not run.') } },
  });
  await unable.dispose();
});

test("a host function's kernel is counted under that function", async () => {
  const { counts } = await bench.runText(scale('k', 'launch(rand(256))'));
  expect([counts, counts?.isPartOfCall]).toMatchObject([COUNTED, undefined]);
});

test("counts are not those of a host function's time if it launches again, or first launched more threads", async () => {
  const text = `// @bench launch(rand(256), times, blocks); times = 2; blocks = 8
__global__ void k(float* x) { x[threadIdx.x] *= 3; }
void launch(float* x, int times, int blocks) { for (int i = 0; i < times; i++) k<<<blocks, 32>>>(x); }`;
  // The stand-in's copy always reports the threads of 8 blocks.
  for (const set of [[], ['times=1', 'blocks=4']]) {
    const { counts, roofline } = await bench.runText(text, { set });
    expect([counts?.isPartOfCall, roofline?.bytesFrom]).toEqual([true, 'estimated']);
  }
});

test('a kernel is not counted without the variables that its host function sets', async () => {
  const { status, counts } = await bench.runText(`__device__ float factor;
// @bench launch(rand(256))
__global__ void k(float* x) { x[threadIdx.x] *= factor; }
void launch(float* x) { k<<<8, 32>>>(x); }`);
  expect([status, counts?.problem?.cause]).toEqual([
    'ok',
    expect.stringContaining('`__constant__` variable'),
  ]);
});

test("a sweep's points are counted, and their rooflines rest on that", async () => {
  const { results } = await bench.sweep(
    bench.write('swept.cu', scale('k', 'k<<<8, 32>>>(rand(sweep(256, 512)))')),
  );
  expect(results[0]?.roofline).toMatchObject({ work: { flops: 256, bytes: 960 }, bytesFrom: 'counted' });
  expect(results.map(({ roofline }) => roofline?.isCounting)).toEqual([undefined, undefined]);
});

test('counting can be switched off', async () => {
  expect((await bench.runText(scale('k'), { settings: { countWork: false } })).counts).toBeUndefined();
});

test('a profile counts even then, and needs no ncu', async () => {
  const settings = { countWork: false, ncuPath: '/no/ncu' };
  const { counts, profile } = await bench.runText(scale('k'), { settings, profile: true });
  expect([counts, profile?.from, profile?.problem, profile?.ncuProblem?.cause]).toEqual([
    expect.objectContaining(COUNTED),
    'counts',
    undefined,
    'There is no ncu at /no/ncu.',
  ]);
});

const tool = (name: string, ...args: string[]) =>
  execFileSync(join(dirname(toolchain.nvcc!), name), args, { encoding: 'utf8' });

async function copyOf(kernel: string, arch: string) {
  const { file, set } = KNOWN_WORK.find((each) => each.kernel === kernel)!;
  let code: Code | undefined;
  await bench.run(file, {
    kernel,
    set,
    inspectOnly: true,
    settings: { arch },
    onCode: (own) => (code = own),
  });
  const gpu = { smCount: 132, registersPerSm: 65536 };
  const launch = {
    blockCount: 1000,
    blockThreads: 256,
    blocksPerSm: 1,
    medianUs: 1,
    buffersBytes: [1e6],
    gpu,
  };
  const probes = readFileSync(join(DIST, 'counting.ptx'), 'utf8');
  return { ...instrument({ ...launch, ptx: code!.ptx!, symbol: code!.symbol! }, probes), code: code! };
}

test.each([
  ['called', 'sm_75'],
  ['local_array', 'sm_75'],
  ['wmma_direct', 'sm_75'],
  ['copied_async', 'sm_80'],
  ['mma_staged', 'sm_89'],
  ['copied_by_map', 'sm_90a'],
  ['copied_in_bulk', 'sm_120'],
])('the copy of %s assembles for %s', async (kernel, arch) => {
  const path = bench.write('copy.ptx', (await copyOf(kernel, arch)).ptx);
  expect(() => tool('ptxas', `-arch=${arch}`, path, '-o', '/dev/null')).not.toThrow();
});

test.each(['sgemm_tiled', 'sgemm_registers', 'total'])(
  "the widths of %s's loads from shared memory are those of its machine code",
  async (kernel) => {
    const { instructions, code } = await copyOf(kernel, 'sm_90');
    const sass = tool('nvdisasm', '-c', code.binaryPath!);
    const real = Array.from(sass.matchAll(/ LDS(?:\.(\d+))? /g), ([, bits = 32]) => Number(bits) / 8);
    const modelled = instructions
      .flatMap(({ accesses }) => accesses)
      .flatMap(({ access }) =>
        access.kind === 'lanes' && access.space === 'shared' && access.flags === 1 ? access.sizeBytes : [],
      );
    expect([real.length > 0, modelled.sort()]).toEqual([true, real.sort()]);
  },
);
