import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import type { Counts } from '../../extension/core/counts/counts';
import type { Reference } from '../../extension/core/result/result';
import type { Allocation } from '../../extension/core/launch/plan';
import { computeRoofline, type RooflineFacts } from '../../extension/core/roofline/limit';
import type { Hardware } from '../../extension/core/roofline/peaks';
import { referenceWorkOf } from '../../extension/core/roofline/referenceWork';
import { rooflineSchema, type Work } from '../../extension/core/roofline/roofline';
import { estimateTraffic } from '../../extension/core/roofline/traffic';
import { briefRateText, limitSentence, rateTexts, rooflineRows } from '../../extension/core/roofline/wording';
import { rooflineWarnings, workWarnings } from '../../extension/core/roofline/warnings';

/** 1,000 GB/s; 25.6 TFLOP/s for fp32, 12.8 for fp64, 204.8 for tf32 and 409.6 for fp16. */
const hardware: Hardware = {
  name: 'Round GPU',
  major: 9,
  minor: 0,
  smCount: 100,
  smClockKhz: 1e6,
  memoryClockKhz: 1e6,
  memoryBusBits: 4000,
  l2Bytes: 5e7,
};

const facts: RooflineFacts = {
  work: {},
  peak: undefined,
  arithmetic: ['fp32'],
  traffic: undefined,
  hardware,
};
const roofline = (changes: Partial<RooflineFacts>, medianUs?: number) =>
  computeRoofline({ ...facts, timing: medianUs === undefined ? undefined : { medianUs }, ...changes })!;
const estimated = { traffic: { bytes: 1e9, writtenBytes: 1e6 } };

describe('the limit', () => {
  test('a gigabyte in 1.25 ms is 80% of the memory peak', () => {
    const result = roofline({ work: { bytes: 1e9, flops: 2.56e9 }, ...estimated, copyGbps: 900 }, 1250);
    expect(result).toMatchObject({ bound: 'memory', memoryUs: 1000, computeUs: 100, share: 0.8 });
    expect(rateTexts(result)).toEqual(['800 GB/s (80% of peak)', '2.05 TFLOP/s']);
    expect(limitSentence(result)).toBe('Memory-bound: it reaches 80% of the 1.00 TB/s memory peak.');
    expect(Object.fromEntries(rooflineRows(result))).toMatchObject({
      Bytes: '954 MiB, declared',
      Operations: '2.56 GFLOP, declared',
      Intensity: '2.56 FLOP per byte; compute-bound above 25.6',
      'Memory peak': '1.00 TB/s at the rated 1,000 MHz; a copy measures 900 GB/s',
      L2: expect.stringContaining('fits'),
    });
  });

  test('the share goes with the arithmetic when that takes longer', () => {
    const result = roofline({ work: { flops: 51.2e9 }, ...estimated }, 4000);
    expect(result).toMatchObject({ bound: 'compute', limitUs: 2000, peaksFrom: 'instructions' });
    expect(rateTexts(result)).toEqual(['~250 GB/s (est.)', '12.8 TFLOP/s (50% of peak)']);
    expect(briefRateText(result)).toBe('12.8 TFLOP/s (50% of peak)');
  });

  test('widths add up, each at the peak of the instructions of that width', () => {
    const work = { flops16: 409.6e9, flops32: 25.6e9, flops64: 12.8e9, bytes: 1 };
    expect(roofline({ work, arithmetic: ['bf16', 'fp32'] })).toMatchObject({
      computeUs: 3000,
      peaks: ['bf16', 'fp32', 'fp64'],
      peakTflops: expect.closeTo(448 / 3),
    });
  });

  test('what the widths leave of `flops` goes at the default peak', () => {
    expect(roofline({ work: { flops: 38.4e9, flops64: 12.8e9 } }).computeUs).toBe(2000);
  });

  test.each(['flops', 'flops32'])('a declared peak overrides the instructions for %s', (name) => {
    expect(roofline({ work: { [name]: 204.8e9 }, peak: 'tf32' })).toMatchObject({
      computeUs: 1000,
      peaksFrom: 'declared',
    });
  });

  test('without `flops`, memory is the bound only near its peak or with no arithmetic', () => {
    const slow = roofline(estimated, 2000);
    expect([slow.bound, slow.computeUs, slow.tflops]).toEqual(['unknown', undefined, undefined]);
    expect([slow.share, briefRateText(slow)]).toEqual([undefined, '~500 GB/s (est.)']);
    // A stored result has the share that its release showed.
    expect(briefRateText({ ...slow, share: 0.5 })).toBe('~500 GB/s (est.)');
    expect(limitSentence(slow)).toMatch(/^It needs at least 1.00 ms .* estimated bytes\. Declare `flops`/);
    expect(roofline(estimated, 1333).bound).toBe('memory');
    expect(roofline(estimated, 1334).bound).toBe('unknown');
    expect(roofline({ ...estimated, arithmetic: [] }, 2000).bound).toBe('memory');
    expect(roofline({ ...estimated, arithmetic: undefined }, 2000).bound).toBe('unknown');
  });

  test('arithmetic whose peak is unknown leaves the bound unknown', () => {
    const result = roofline({ work: { bytes: 1e9, flops: 1e12 }, peak: 'fp4' }, 2000);
    expect([result.bound, result.peakTflops]).toEqual(['unknown', undefined]);
    expect(limitSentence(result)).toContain('peak for fp4 is unknown');
  });

  test('without a time it is the least time on the named GPU', () => {
    const result = roofline({ work: { bytes: 1e6, flops: 51.2e9 } });
    expect(rateTexts(result)).toEqual([]);
    expect(limitSentence(result)).toBe(
      'Compute-bound: it needs at least 2.00 ms at the 25.6 TFLOP/s fp32 peak of the Round GPU.',
    );
  });

  test.each([undefined, { ...hardware, major: 12, minor: 1 }])(
    'without known peaks there are only rates',
    (unknown) => {
      const result = roofline({ work: { bytes: 1e9, flops: 1e9 }, hardware: unknown }, 1000);
      expect([result.bound, limitSentence(result)]).toEqual(['unknown', undefined]);
      expect(rateTexts(result)).toEqual(['1.00 TB/s', '1.00 TFLOP/s']);
    },
  );

  test('a time below resolution has no rate and no share', () => {
    const { gbps, share, limitUs } = roofline({ ...estimated, timing: { medianUs: 0.01, belowUs: 0.1 } });
    expect([gbps, share, limitUs]).toEqual([undefined, undefined, 1000]);
  });

  test('with no work known there is no roofline', () => {
    expect(roofline({}, 10)).toBeUndefined();
  });

  test('no zero or gap leads to NaN or infinity, in the figures or their wording', () => {
    const amount = fc.constantFrom(undefined, 0, 1, 1e12);
    const work = fc.record({ flops: amount, flops8: amount, flops64: amount, bytes: amount });
    const gpu = fc.constantFrom(hardware, undefined, { ...hardware, smClockKhz: 0, memoryClockKhz: 0 });
    fc.assert(
      fc.property(work, gpu, fc.constantFrom(undefined, -0.1, 0, 5), (work, hardware, medianUs) => {
        const result = roofline({ work: { ...work, flops32: 0 }, hardware }, medianUs);
        rooflineSchema.parse(result);
        const texts = [
          rateTexts(result),
          limitSentence(result),
          rooflineRows(result),
          rooflineWarnings(result, 1),
        ];
        expect(JSON.stringify(texts)).not.toMatch(/NaN|Infinity|undefined/);
      }),
      { numRuns: 1000 },
    );
  });
});

describe('a rate above the peak', () => {
  test.each([
    ['small data', { work: { bytes: 1e6 } }, 0.5, /^2.00 TB\/s is above the 1.00 TB\/s.*L2/],
    ['large data', { work: { bytes: 1e9 } }, 500, /Check `bytes`/],
    ['arithmetic', { work: { flops: 25.6e9 } }, 500, /fp32 peak of 25.6 TFLOP\/s.*Check `flops`/],
  ])('of %s is explained and not clamped', (_, changes, medianUs, text) => {
    const result = roofline(changes, medianUs);
    expect(result.share).toBe(2);
    const warnings = rooflineWarnings(result, hardware.l2Bytes);
    expect(warnings.map(({ message, remedy }) => `${message} ${remedy}`)).toEqual([
      expect.stringMatching(text),
    ]);
    expect(rooflineWarnings(roofline(changes, 2 * medianUs), hardware.l2Bytes)).toEqual([]);
  });
});

test('an estimate that the launch beats gives a warning, and no limit', () => {
  const result = roofline({ ...estimated, arithmetic: [] }, 500);
  expect(result).toMatchObject({ gbps: 2000, bound: 'unknown', noLimit: 'beaten-estimate' });
  expect([result.share, result.limitUs]).toEqual([undefined, undefined]);
  expect(rooflineWarnings(result, hardware.l2Bytes)).toMatchObject([
    { message: expect.stringMatching(/^The estimated 2.00 TB/), remedy: expect.stringContaining('`bytes`') },
  ]);
});

describe('what L2 keeps', () => {
  test('the write-back counts as time for the share of the memory, and not for the rate', () => {
    const result = roofline({ work: { bytes: 11e6, flops: 1 }, timing: { medianUs: 10, writeBackUs: 3.75 } });
    expect(result).toMatchObject({ gbps: 1100, limitUs: 11, share: 0.8, bound: 'memory' });
    expect(briefRateText(result)).toBe('1.10 TB/s (80% of peak with write-back)');
    expect(Object.fromEntries(rooflineRows(result))['Write-back']).toMatch(/^3.75 µs more/);
    expect(rooflineWarnings(result, hardware.l2Bytes)).toEqual([]);
  });

  test('a share that is too high even so is kept, with a warning', () => {
    const result = roofline({ work: { bytes: 30e6 }, timing: { medianUs: 10, writeBackUs: 5 } });
    expect(result.share).toBe(2);
    expect(rooflineWarnings(result, hardware.l2Bytes)[0]?.remedy).toMatch(/^Check `bytes`/);
  });

  test('the write-back does not change the share of the arithmetic', () => {
    const timing = { medianUs: 20, writeBackUs: 5 };
    expect(briefRateText(roofline({ work: { bytes: 1e6, flops: 256e6 }, timing }))).toBe(
      '12.8 TFLOP/s (50% of peak)',
    );
  });

  test.each(['hot', 'batch', 'graph'] as const)(
    'in the %s mode, only large data has a memory limit',
    (mode) => {
      const at = (work: Work, medianUs: number) => roofline({ work, timing: { medianUs, mode } });
      for (const cached of [
        at({ bytes: 2e7, flops: 1 }, 10),
        at({ bytes: 2e7, flops: 1 }, 40),
        at({ bytes: 4e8, flops: 1 }, 380),
      ]) {
        expect([cached.bound, cached.share, rooflineWarnings(cached, hardware.l2Bytes)]).toEqual([
          'unknown',
          undefined,
          [],
        ]);
        expect(limitSentence(cached)).toContain('L2 serves');
      }
      expect(at({ bytes: 4e8, flops: 1 }, 500).share).toBe(0.8);
      expect(at({ bytes: 4e8, flops: 1 }, 200).share).toBe(2);
      expect(at({ bytes: 1e6, flops: 256e6 }, 20)).toMatchObject({ bound: 'compute', share: 0.5 });
    },
  );
});

describe('counted work', () => {
  const countsOf = (flopsByPeak: Counts['flopsByPeak'] & {}, bytes = 1e6): Counts => ({
    flops: Object.values(flopsByPeak).reduce((sum, flops) => sum + flops, 0),
    flopsByPeak,
    readBytes: 0.75 * bytes,
    writtenBytes: 0.25 * bytes,
  });
  const counted = (counts: Counts, changes: Partial<RooflineFacts> = {}) =>
    computeRoofline({ ...facts, ...estimated, timing: { medianUs: 2000 }, ...changes }, { counts })!;

  test('replaces the estimates, and is labelled', () => {
    const result = counted(countsOf({ fp32: 25.6e9 }), { work: { flops32: 5 }, hasEstimatedFlops: true });
    expect(result).toMatchObject({ flopsFrom: 'counted', bytesFrom: 'counted', bound: 'compute' });
    expect(result.work).toEqual({ flops: 25.6e9, bytes: 1e6 });
    expect(rateTexts(result)).toEqual(['0.500 GB/s (counted)', '12.8 TFLOP/s (counted, 50% of peak)']);
    expect(limitSentence(result)).toMatch(/going by counted operations\.$/);
  });

  test('gives way to each declared figure, and to a declared peak', () => {
    const counts = countsOf({ fp32: 25.6e9 });
    const result = counted(counts, { work: { flops: 12.8e9 } });
    expect(result).toMatchObject({ flopsFrom: 'declared', bytesFrom: 'counted', computeUs: 500 });
    expect(Object.fromEntries(rooflineRows(result)).Operations).toBe(
      '12.8 GFLOP, declared; 25.6 GFLOP counted',
    );
    expect(counted(counts, { peak: 'tf32' })).toMatchObject({ computeUs: 125, peaksFrom: 'declared' });
  });

  test.each([{ ...countsOf({ fp32: 1e9 }), isPartOfCall: true }, { gaps: ['Unknown.'] }])(
    'is not used if it is unknown, or covers only part of the call',
    (counts) => expect(counted(counts)).toEqual(roofline(estimated, 2000)),
  );

  test('tensor cores run beside the other units, and take their own kinds in turn', () => {
    expect(counted(countsOf({ bf16: 409.6e9, fp32: 12.8e9 }))).toMatchObject({
      computeUs: 1000,
      peaks: ['bf16', 'fp32'],
    });
    expect(counted(countsOf({ bf16: 409.6e9, fp32: 38.4e9 }))).toMatchObject({
      computeUs: 1500,
      peaks: ['fp32', 'bf16'],
    });
    expect(counted(countsOf({ bf16: 409.6e9, tf32: 102.4e9, fp32: 1e6 }))).toMatchObject({
      computeUs: 1500,
      peaks: ['bf16', 'tf32'],
    });
    expect(counted(countsOf({ fp4: 1e12, fp32: 1e6 })).bound).toBe('unknown');
  });

  test('with no operations, the memory sets the limit', () => {
    expect(counted(countsOf({}, 2e8))).toMatchObject({ bound: 'memory', share: 0.1, computeUs: 0 });
  });

  const SCATTERED = { ...countsOf({}, 8e8), sectors: 800, idealSectors: 100 };
  test.each<[string, Work, Counts, RegExp | undefined]>([
    [
      'a saxpy that forgets a stream',
      { bytes: 8e6 },
      countsOf({}, 12e6),
      /11.4 MiB, where `bytes` says 7.63 MiB/,
    ],
    ['bytes that count every load', { bytes: 1e9 }, countsOf({}, 12e6), /once for each direction/],
    ['a few scalars in whole sectors', { bytes: 12 }, countsOf({}, 96), undefined],
    ['a strided copy', { bytes: 1e8 }, SCATTERED, undefined],
    ['a softmax', { bytes: 8e8, flops: 5e8 }, countsOf({ fp32: 30e8 }, 8e8), undefined],
    [
      'a product with half of its operations',
      { flops: 1e9 },
      countsOf({ fp32: 2e9 }),
      /2 GFLOP, where `flops` says 1 GFLOP/,
    ],
    ['a product that skips a half', { flops: 2e9 }, countsOf({ bf16: 1e9 }), /all of its work/],
    ['integer work', { flops: 2e9 }, countsOf({ fp32: 1e3 }), undefined],
  ])('the declared work of %s is judged', (_, work, counts, text) => {
    const warnings = workWarnings(counted(counts, { work }), counts, { ...facts, work });
    expect(warnings.map(({ message, remedy }) => `${message} ${remedy}`)).toEqual(
      text ? [expect.stringMatching(text)] : [],
    );
  });
});

describe("a reference's work", () => {
  const workOf = (changes: Partial<RooflineFacts>, estimate: Reference['estimate'], counts?: Counts) =>
    referenceWorkOf({
      roofline: computeRoofline({ ...facts, ...changes }, { counts }),
      reference: { name: 'other', estimate },
    });

  test.each([1e8, 4e9])('is its own, whether it is fused or not', (bytes) => {
    expect(workOf(estimated, { bytes, from: 'operators' }).bytes).toBe(bytes);
  });

  test("is never the kernel's estimate or count", () => {
    expect(workOf(estimated, undefined, { flops: 5 })).toEqual({});
  });

  test('is the declared work, unless it moves less', () => {
    const work = { bytes: 900, flops: 7 };
    expect(workOf({ work }, undefined)).toEqual(work);
    expect(workOf({ work }, { bytes: 5000, flops: 3, from: 'operators' })).toEqual(work);
    expect(workOf({ work }, { bytes: 100, from: 'operators' }).bytes).toBe(100);
  });

  test('is not its whole buffers if the kernel needs only a part of its own', () => {
    expect(
      workOf(estimated, { bytes: 1e9, from: 'buffers' }, { readBytes: 64, writtenBytes: 32 }).bytes,
    ).toBe(96);
  });
});

describe('estimated traffic', () => {
  const buffer = (kind: 'poison' | 'zeros' | 'initial', sizeBytes: number): Allocation => ({
    name: kind,
    sizeBytes,
    elementBytes: 1,
    fill: { kind },
  });
  const buffers = [buffer('initial', 1), buffer('zeros', 10), buffer('poison', 100)];

  test('a buffer counts once for each direction, and not at all when unused', () => {
    const accesses = [
      { read: true, written: true },
      { read: false, written: false },
      { read: false, written: true },
    ];
    expect(estimateTraffic(buffers, accesses)).toEqual({ bytes: 102, writtenBytes: 101 });
    expect(estimateTraffic(buffers, accesses, [false, false, false])).toEqual({ bytes: 2, writtenBytes: 1 });
  });

  test('where the code does not tell, the fill and the run do', () => {
    expect(estimateTraffic(buffers, [])).toEqual({ bytes: 111, writtenBytes: 110 });
    expect(estimateTraffic(buffers, [], [true, false, true])).toEqual({ bytes: 112, writtenBytes: 101 });
  });

  test('without buffers it is unknown', () => {
    expect(estimateTraffic([], []).bytes).toBeUndefined();
  });
});
