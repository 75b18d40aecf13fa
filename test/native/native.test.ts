import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { targetOfArch } from '../../extension/core/gpu/architectures';
import { computeOccupancy } from '../../extension/core/gpu/occupancy';
import { DIST, ROOT } from '../../scripts/project';
import { toolchain } from '../../scripts/requirements';

const PTX = join(ROOT, 'native/kernels/harness.ptx');
const ARCHITECTURES = [75, 80, 86, 87, 89, 90, 100, 103, 110, 120, 121];
const output = (command: string, args: string[], input?: string | Buffer) =>
  execFileSync(command, args, { encoding: 'utf8', ...(input && { input }) });

function compileAndRun(name: string, input?: string | Buffer): string {
  const program = join(ROOT, 'build', name);
  const includes = toolchain.nvrtc!.includePaths.flatMap((folder) => ['-isystem', folder]);
  output(process.env.CXX ?? 'g++', [
    '-std=c++17',
    '-O1',
    ...['-fsanitize=address,undefined', '-fno-sanitize-recover=all'],
    ...includes,
    join(ROOT, `test/native/${name}.cpp`),
    '-o',
    program,
  ]);
  return output(program, [], input);
}

test("the project's NVRTC and NVML declarations match the real headers", () => {
  expect(() => compileAndRun('declarations')).not.toThrow();
});

test("inputs round, and outputs are read, as CUDA's own conversions do", () => {
  expect(compileAndRun('floats')).toBe(`${5 * 200_000 + 3 * 65_536 + 2 * 256} 0\n`);
});

test('dithering moves a value by at most one step, both ways, and keeps its sign and its power of two', () => {
  expect(compileAndRun('dithering')).toBe('0 1\n'.repeat(6));
});

test("a module's variables are read from its cubin, with their initial bytes", () => {
  const [source, cubin] = [join(ROOT, 'build/variables.cu'), join(ROOT, 'build/variables.cubin')];
  writeFileSync(
    source,
    `__constant__ short table[2] = {1, 2}; __constant__ int unset; __device__ int counter, seeded = 7;
    namespace a { template <int N> __global__ void k() { counter += table[N] + unset + seeded; } }
    template __global__ void a::k<1>();`,
  );
  output(toolchain.nvcc!, ['-cubin', '-arch=sm_90', '-o', cubin, source]);
  expect(compileAndRun('variables', readFileSync(cubin))).toBe(
    'counter 00000000\nseeded 07000000\ntable 01000200\nunset 00000000\n',
  );
});

test("the limits of every architecture are those of the toolkit's own table", () => {
  const ours = ARCHITECTURES.map((sm) => {
    const limits = targetOfArch(`sm_${sm}`).limits!;
    const { maxThreadsPerSm, maxBlocksPerSm, registersPerSm, sharedBytesPerSm, maxSharedBytesPerBlock } =
      limits;
    return [
      sm,
      maxThreadsPerSm,
      maxBlocksPerSm,
      registersPerSm,
      sharedBytesPerSm,
      maxSharedBytesPerBlock,
    ].join(' ');
  });
  expect(ours).toEqual(compileAndRun('architectures', ARCHITECTURES.join('\n')).trim().split('\n'));
});

test("occupancy agrees with NVIDIA's calculator on every architecture", () => {
  const launch = fc.record({
    limits: fc.constantFrom(...ARCHITECTURES).map((sm) => targetOfArch(`sm_${sm}`).limits!),
    registers: fc.integer({ min: 4, max: 255 }),
    barriers: fc.constantFrom(0, 1, 1, 3, 16),
    threads: fc.oneof(fc.integer({ min: 1, max: 1024 }), fc.integer({ min: 1, max: 96 })),
    sharedBytes: fc.oneof(fc.constant(0), fc.nat(65536)),
  });
  const launches = fc.sample(launch, { seed: 1, numRuns: 5000 });
  const lines = launches.map(({ limits: l, registers, barriers, threads, sharedBytes }) =>
    [
      l.major,
      l.minor,
      l.maxThreadsPerSm,
      l.sharedBytesPerSm,
      l.maxSharedBytesPerBlock,
      l.reservedSharedBytesPerBlock,
      registers,
      barriers,
      threads,
      sharedBytes,
    ].join(' '),
  );
  const theirs = compileAndRun('occupancy', lines.join('\n')).trim().split('\n');
  const disagreeing = launches.flatMap(({ limits, threads, sharedBytes, ...used }, i) => {
    const resources = { ...used, staticSharedBytes: 0, stackBytes: 0, spillLoadBytes: 0, spillStoreBytes: 0 };
    const { blocksPerSm } = computeOccupancy(limits, resources, threads, sharedBytes);
    return blocksPerSm === Number(theirs[i]) ? [] : [`${lines[i]}: ${blocksPerSm}, not ${theirs[i]}`];
  });
  expect(disagreeing.slice(0, 5)).toEqual([]);
});

test.each(['harness', 'counting'])('the committed %s.ptx was generated from the present sources', (name) => {
  const ptx = readFileSync(join(ROOT, `native/kernels/${name}.ptx`), 'utf8');
  const [, sources = '', digest] = /Sources: (.*)\n.*SHA-256: (\w+)/.exec(ptx) ?? [];
  const texts = sources.split(' ').map((path) => readFileSync(join(ROOT, path), 'utf8'));
  expect(createHash('sha256').update(texts.join('')).digest('hex'), 'Run `npm run build:ptx`.').toBe(digest);
});

test.each(['sm_75', 'sm_120'])('the PTX assembles for %s at the version that it claims', (arch) => {
  const ptxas = join(dirname(toolchain.headers!.replace(/\/targets\/[^/]+/, '')), 'bin/ptxas');
  expect(() => output(ptxas, [`-arch=${arch}`, PTX, '-o', '/dev/null'])).not.toThrow();
});

test('the addon links no CUDA library', () => {
  const needed = output('readelf', ['--dynamic', join(DIST, 'kernel_lens.node')]).match(/\[lib.*\]/g);
  expect(needed).toContain('[libc.so.6]');
  expect(needed?.filter((name) => /cuda|nv/.test(name))).toEqual([]);
});
