import { describe, expect, test } from 'vitest';
import { accessesOf } from '../../extension/core/counts/accesses';
import { withDriversVersion } from '../../extension/core/compile/releases';
import { agreementOf } from '../../extension/core/counts/confirming';
import { instrument, type CountedLaunch, type Instrumented } from '../../extension/core/counts/instrumenting';
import { PATTERN, READS, TOTALS, WRITES } from '../../extension/core/counts/layout';
import { operationsOf } from '../../extension/core/counts/operations';
import { tally } from '../../extension/core/counts/tallying';
import { widestIn } from '../../extension/core/counts/widening';
import { readInstruction } from '../../extension/core/roofline/routines';

const GPU = { smCount: 132, registersPerSm: 65536 };

const instrumented = (body: string, more: Partial<CountedLaunch> = {}) =>
  instrument(
    {
      ptx: `.version 9.2\n.target sm_90a\n.address_size 64\n.shared .align 4 .b8 tile[4096];
.visible .entry k(.param .u64 p)\n.maxntid 128, 1, 1\n.minnctapersm 2\n{\n.reg .pred %p<3>;\n${body}\nret;\n}\n.file 1 "/k.cu"`,
      ...{ symbol: 'k', blockCount: 1, blockThreads: 128, blocksPerSm: 2, medianUs: 1, buffersBytes: [] },
      gpu: GPU,
      ...more,
    },
    '',
  );

describe('operations', () => {
  test.each([
    ['fma.rn.f32 a, b, c, d', 'fp32', 64],
    ['add.f64 a, b, c', 'fp64', 32],
    ['fma.rn.f16x2 a, b, c, d', 'half2', 128],
    ['mul.bf16 a, b, c', 'bfloat162', 32],
    ['fma.rn.f32x2 a, b, c, d', 'fp32', 128],
    ['ex2.approx.ftz.f32 a, b', 'fp32', 32],
    ['red.global.add.noftz.v4.f16x2 [a], {b, c, d, e}', 'half2', 256],
    ['dp4a.s32.s32 a, b, c, d', 'dp4a', 256],
    ['mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 a', 'bf16', 4096],
    ['mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 a', 'fp64_tensor', 512],
    ['mma.sync.aligned.m8n8k4.row.col.f32.f16.f16.f32 a', 'fp16', 2048],
    ['mma.sp::ordered_metadata.sync.aligned.m16n8k32.row.col.f32.f16.f16.f32 a', 'fp16', 4096],
    ['wmma.mma.sync.aligned.row.col.m16n16k8.f32.tf32.tf32.f32 a', 'tf32', 4096],
    ['wgmma.mma_async.sync.aligned.m64n256k32.f32.e4m3.e4m3 a', 'fp8', (2 * 64 * 256 * 32) / 4],
  ])('a warp that runs %s', (text, peak, flops) => {
    expect(operationsOf(readInstruction(text)!)).toEqual({ peak, flops: flops / 32 });
  });

  test.each(['max.f32 a, b, c', 'atom.global.max.f16 a, [b], c', 'add.s32 a, b, c', 'cvt.rn.f16.f32 a, b'])(
    '%s is no operation',
    (text) => expect(operationsOf(readInstruction(text)!)).toBeUndefined(),
  );
});

describe('accesses', () => {
  const of = (text: string) => accessesOf(readInstruction(text)!, new Map([['table', 'const']]));

  test.each([
    ['ld.global.nc.L1::no_allocate.L2::128B.v4.f32 {a, b, c, d}, [ %rd1 + 32 ]', 'global', 16, READS, 32],
    ['ld.global .v4.f32 {a, b, c, d}, [%rd1]', 'global', 16, READS, 0],
    ['st.global.u8 [%rd1+-3], a', 'global', 1, WRITES, -3],
    ['ld.v2.f64 {a, b}, [%rd1]', 'generic', 16, READS, 0],
    ['atom.global.add.noftz.bf16x2 a, [%rd1], b', 'global', 4, READS | WRITES, 0],
    ['st.shared::cta.b128 [%rd1+0x10], a', 'shared', 16, WRITES, 16],
  ])('%s', (text, space, sizeBytes, flags, offset) => {
    expect(of(text)).toEqual([{ kind: 'lanes', space, sizeBytes, flags, address: { base: '%rd1', offset } }]);
  });

  test.each([
    'ld.param.u64 a, [p]',
    'ld.f32 a, [table+4]',
    'ld.shared::cluster.f32 a, [b]',
    'prefetch.global.L2 [a]',
    'cp.async.bulk.prefetch.L2.global [a], 64',
    'cp.async.bulk.wait_group.read 0',
    'cp.async.mbarrier.arrive.noinc.shared.b64 [a]',
    'mbarrier.arrive.shared.b64 _, [a]',
  ])('%s moves no data of global or own shared memory', (text) => expect(of(text)).toEqual([]));

  test.each(['4*32', '(256)', '128+512'])('an offset of %s is not guessed', (offset) => {
    expect(of(`ld.global.f32 a, [%rd1+${offset}]`)).toMatchObject([{ kind: 'hidden' }]);
  });

  test("a cache policy is not taken for cp.async's size", () => {
    const copy = 'cp.async.cg.shared.global.L2::cache_hint [a], [b], 16';
    expect([`${copy}, policy`, `${copy}, size, policy`].map((text) => of(text)[0])).toMatchObject([
      { space: 'global', limit: undefined },
      { space: 'global', limit: 'size' },
    ]);
  });

  test('wgmma reads both factors from shared memory, or only the second', () => {
    const wgmma = 'wgmma.mma_async.sync.aligned.m64n128k16.f32.f16.f16 {d}';
    const passes = (factors: string) =>
      of(`${wgmma}, ${factors}, p, 1, 1`).map((each) => 'passesPerWarp' in each && 4 * each.passesPerWarp);
    expect([passes('a, b'), passes('{a, b, c, d}, b')]).toEqual([[48], [32]]);
  });

  test('a reduction through a tensor map reads and writes its box', () => {
    expect(
      of('cp.reduce.async.bulk.tensor.2d.global.shared::cta.add.tile.bulk_group [m, {x, 0}], [s]'),
    ).toEqual([{ kind: 'box', map: { base: 'm', offset: 0 }, at: ['x', '0'], flags: READS | WRITES }]);
  });
});

describe('the copy', () => {
  const widthsOf = ({ instructions }: Instrumented) =>
    instructions.flatMap(({ accesses }) =>
      accesses.map(({ access }) => 'sizeBytes' in access && access.sizeBytes),
    );
  const loads = (shift: number, between = '', before = '', more = {}) =>
    instrumented(
      `${before}mov.u32 %r1, %tid.x; shl.b32 %r2, %r1, ${shift}; mov.u32 %r3, tile; add.s32 %r4, %r3, %r2;
ld.shared.f32 %f1, [%r4]; ld.shared.f32 %f2, [%r4+4]; ${between} ld.shared.f32 %f3, [%r4+8]; ld.shared.f32 %f4, [%r4+12];`,
      more,
    );

  test('neighbouring loads of shared memory are merged as far as their alignment is known, and not over a barrier', () => {
    expect([loads(4), loads(3), loads(2), loads(4, 'bar.sync 0;')].map(widthsOf)).toEqual([
      [16],
      [8, 8],
      [4, 4, 4, 4],
      [8, 8],
    ]);
  });

  test('global stores are merged only where a wide one shows that their base is aligned', () => {
    const four = [0, 4, 8, 12].map((offset) => `st.global.f32 [%rd1+${offset}], %f1;`).join('');
    const widths = (more: string) => widthsOf(instrumented(`ld.param.u64 %rd1, [p]; ${four} ${more}`));
    expect([widths(''), widths('st.global.v4.f32 [%rd1+256], {a, b, c, d};')]).toEqual([
      [4, 4, 4, 4],
      [16, 16],
    ]);
  });

  test('merges are in doubt if a variable of an odd size may come before the one that is accessed', () => {
    const besides = (bytes: number) =>
      loads(4, '', `.shared .align 4 .b8 other[${bytes}];`).hasDoubtfulMerges;
    expect([besides(128), besides(132)]).toEqual([false, true]);
  });

  test('no access is wider than those that the machine code has for its line', () => {
    const places = [{ file: '/mirror/k.cu', line: 7 }];
    const widestAt = widestIn(
      ['LDS R0, [R2];', '@P0 LDS.64 R0, [R2];', 'STS.128 [R2], R4;', 'LDSM.16.M88.4 R4, [R2];'].map(
        (text) => ({ text, places }),
      ),
    );
    expect([7, 8].map((line) => widthsOf(loads(4, '', `.loc 1 ${line} 1\n`, { widestAt })))).toEqual([
      [8, 8],
      [16],
    ]);
  });

  test('its registers are limited so that a block fits, and so that blocks which wait for each other all fit', () => {
    const limitOf = (body: string, more: Partial<CountedLaunch>) =>
      instrumented(body, more).ptx.match(/^\.m(?:ax|in)n.*/gm);
    const resident = { blockThreads: 256, blockCount: 4 * 132, blocksPerSm: 8 };
    expect([
      limitOf('', { blockThreads: 1024 }),
      limitOf('', resident),
      limitOf('atom.global.add.u32 %r1, [%rd1], 1;', resident),
      limitOf('ld.global.acquire.gpu.b32 %r1, [%rd1];', resident),
    ]).toEqual([['.maxnreg 64'], ['.maxnreg 255'], ['.maxnreg 64'], ['.maxnreg 64']]);
  });

  test.each([
    [12040, '8.4'],
    [12060, '8.5'],
    [12080, '8.7'],
    [13000, '9.0'],
    [13030, '9.2'],
  ])('for a driver of CUDA %i, its version is %s', (driverCudaVersion, version) => {
    expect(withDriversVersion(instrumented('').ptx, driverCudaVersion)).toContain(`.version ${version}\n`);
  });
});

describe('the counts', () => {
  const BODY = `.loc 1 1 1
fma.rn.f32 %f1, %f1, %f1, %f1;
@%p1 add.f64 %fd1, %fd1, %fd1;
@%p1 bra END;
.loc 1 2 1
ld.global.f32 %f1, [%rd1];
END:`;
  const sources = { '/k.cu': 'first\n  second\n' };

  /** `runs` has the warps and absent lanes of each instruction. */
  function countsOf(body: string, runs: number[][], pattern: number[] = [], totals: number[] = []) {
    const copy = instrumented(body);
    const sums = new Array<number>(copy.counterCount).fill(0);
    sums.splice(0, totals.length, ...totals);
    copy.instructions.forEach(({ executed, accesses }, i) => {
      if (runs[i]) sums.splice(executed, 2, ...runs[i]);
      if (accesses[0]) sums.splice(accesses[0].pattern, pattern.length, ...pattern);
    });
    return tally(copy, { sums, sources, hasLocalMemory: true });
  }

  test('operations follow the lanes that ran, and the sampled blocks stand for all', () => {
    const pattern = PATTERN.map(
      (name) => ({ samples: 2, requests: 2, sectors: 32, idealSectors: 4 })[name as string] ?? 0,
    );
    expect(
      countsOf(
        BODY,
        [
          [10, 0],
          [10, 160],
          [10, 0],
          [10, 160],
        ],
        pattern,
        [7, 3],
      ),
    ).toEqual({
      flops: 800,
      flopsByPeak: { fp32: 640, fp64: 160 },
      readBytes: 224,
      writtenBytes: 96,
      ...{ sectors: 160, idealSectors: 20, loadSectorsPerRequest: 16, wavefronts: 0, idealWavefronts: 0 },
      lines: [
        { file: '/k.cu', line: 1, text: 'first', instructionShare: 0.75, idleLaneShare: 0 },
        {
          ...{ file: '/k.cu', line: 2, text: 'second', instructionShare: 0.25, idleLaneShare: 0.5 },
          ...{ requests: 10, sectors: 160, idealSectors: 20 },
        },
      ],
    });
  });

  test('what cannot be counted is unknown if it ran, and only then', () => {
    const body =
      '@%p1 tex.2d.v4.f32.f32 {a, b, c, d}, [%rd1, {x, y}];\n@%p2 tcgen05.mma.cta_group::1.kind::f16 [a], b, c, d, e;';
    const known = (absent: number[]) => {
      const copy = instrumented(body);
      const sums = new Array<number>(copy.counterCount).fill(0);
      copy.instructions.slice(0, 2).forEach(({ reached, executed }, i) => {
        sums[reached] = sums[executed] = 1;
        sums[executed + 1] = absent[i]!;
      });
      const { flops, readBytes, gaps } = tally(copy, { sums, sources, hasLocalMemory: false });
      return [flops, readBytes, gaps];
    };
    expect([known([32, 32]), known([31, 32]), known([32, 31])]).toEqual([
      [0, 0, undefined],
      [0, undefined, [expect.stringContaining('a texture')]],
      [undefined, 0, [expect.stringContaining('tcgen05.mma')]],
    ]);
  });

  test('passes are unknown, and blame no line, if the widths of the accesses are', () => {
    const copy = instrumented('.loc 1 1 1\nld.shared.f32 %f1, [%r1];');
    const sums = new Array<number>(copy.counterCount).fill(1).fill(0, 0, TOTALS.length);
    const passes = (hasUnknownWidths: boolean) => {
      const { wavefronts, lines, gaps } = tally(copy, {
        sums,
        sources,
        hasLocalMemory: false,
        hasUnknownWidths,
      });
      return [wavefronts, lines?.[0]?.wavefronts, gaps];
    };
    expect([passes(false), passes(true)]).toEqual([
      [1, 1, undefined],
      [undefined, undefined, [expect.stringContaining('nvdisasm')]],
    ]);
  });

  test.each(['overflows', 'unreadableMaps'])('bytes are unknown after %s', (name) => {
    const totals = TOTALS.map((each) => Number(each === name || each === 'readSectors'));
    expect(countsOf(BODY, [[1, 0]], [], totals)).not.toHaveProperty('readBytes');
  });
});

test("a copy's output agrees if it is the same, or if its floats differ only by rounding", () => {
  const floats = (...values: (number | null)[]) => [
    { digest: values.join(), scalar: 'f32' as const, values },
  ];
  const integers = (digest: string) => [{ digest, values: [] }];
  expect([
    agreementOf(integers('1'), integers('1')),
    agreementOf(floats(1, null, 3), floats(1.000001, null, 3)),
    agreementOf(integers('1'), integers('2')),
    agreementOf(floats(1, 2, 3), floats(1, 2.01, 3)),
    agreementOf(floats(1, 0), floats(1, null)),
    agreementOf([], floats(1)),
  ]).toEqual(['same', 'same', 'other values', 'other values', 'other values', 'other buffers']);
});
