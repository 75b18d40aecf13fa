import { describe, expect, test } from 'vitest';
import { judgeChange } from '../../extension/core/statistics/comparison';
import type { Sample, SampleRequest } from '../../extension/core/protocol/worker';
import { timingWarnings } from '../../extension/core/result/warnings';
import { ascending, medianInterval, quantile, smoothMedian } from '../../extension/core/statistics/quantiles';
import { measure, type SamplingOptions } from '../../extension/core/statistics/sampling';
import { histogram } from '../../extension/core/statistics/shape';

const upTo = (n: number) => Array.from({ length: n }, (_, i) => i + 1);

test('quantiles interpolate linearly at q * (n - 1)', () => {
  expect([0, 0.2, 0.5, 1].map((q) => quantile(ascending([40, 10, 30, 20]), q))).toEqual([
    10,
    expect.closeTo(16),
    25,
    40,
  ]);
});

// The ranks are those of the sign test's published tables.
test.each([
  [5, undefined],
  [6, [1, 6]],
  [10, [2, 9]],
  [20, [6, 15]],
  [100, [40, 61]],
  [10_000, [4902, 5099]],
])('of %i samples, the ranks %j bound the median', (n, ranks) => {
  expect(medianInterval(ascending(upTo(n)))).toEqual(ranks);
});

test('a smooth median is the plain one of spread values, and ignores outliers', () => {
  expect(smoothMedian(ascending([1, 5, 7, 9, 900]), 0.17)).toBe(7);
});

test('a histogram counts every sample, in bins or as an outlier', () => {
  const { counts, outliers } = histogram([...upTo(100).map((i) => 10 + 0.032 * (i % 4)), 500], 0.032);
  expect({ counts, outliers }).toEqual({ counts: [25, 25, 25, 25], outliers: 1 });
});

interface Behaviour {
  kernelUs: (sample: number, nowMs: number) => number;
  clockMhz?: (nowMs: number) => number;
  tickUs?: number;
  gateHolds?: boolean;
}

/** A GPU with a floor of 3 µs a launch, whose time passes only as it is sampled. */
async function simulate(
  { kernelUs, clockMhz = () => 1500, tickUs = 0.032, gateHolds = true }: Behaviour,
  options: Partial<SamplingOptions> = {},
) {
  let nowMs = 0;
  let taken = 0;
  const take = async ({ sampleCount, launchesPerSample, gated }: SampleRequest): Promise<Sample[]> => {
    if (gated && !gateHolds) return [];
    return upTo(sampleCount).map(() => {
      const tick = (us: number) =>
        tickUs * (Math.round((us * launchesPerSample) / tickUs) + (taken % 3 === 0 ? 1 : 0));
      const deviceUs = tick(3 + kernelUs(++taken, nowMs));
      nowMs += 0.1 + deviceUs / 1000;
      return { deviceUs, floorUs: tick(3), hostUs: 4 * launchesPerSample, smClockMhz: clockMhz(nowMs) };
    });
  };
  const measured = await measure(
    { take, nowMs: () => nowMs },
    { mode: 'cold', budgetMs: 1000, minimumMs: 0, ...options },
  );
  const timing = { ...measured.timing, restored: [] };
  return { ...measured, timing, nowMs, warnings: timingWarnings(timing).map(({ kind }) => kind) };
}

/** Spread evenly over 0 to 1, in no order. */
const scatter = (i: number) => (i * 0.618034) % 1;

describe('sampling', () => {
  test('a steady kernel is done in tens of milliseconds, with the floor subtracted', async () => {
    const { timing, nowMs, warnings } = await simulate({ kernelUs: () => 10 });
    expect(timing).toMatchObject({
      medianUs: expect.closeTo(10, 1),
      floorUs: expect.closeTo(3, 1),
      stoppedBy: 'precision',
      resolutionUs: 0.032,
    });
    expect(nowMs).toBeLessThan(50);
    expect(warnings).toEqual([]);
  });

  test('a drift that slows kernel and reference by a third leaves their ratio alone', async () => {
    let nowMs = 0;
    const takeOf =
      (us: number) =>
      async ({ sampleCount }: SampleRequest): Promise<Sample[]> =>
        upTo(sampleCount).map(() => {
          nowMs += 0.2;
          return { deviceUs: 3 + us * (1 + nowMs / 3000), floorUs: 3, hostUs: 4, smClockMhz: 1500 };
        });
    const { timing, reference } = await measure(
      { take: takeOf(50), takeReference: takeOf(100), nowMs: () => nowMs },
      { mode: 'cold', budgetMs: 1000, minimumMs: 500 },
    );
    expect(timing.medianUs).toBeGreaterThan(55);
    expect(reference!.medianUs / timing.medianUs).toBeCloseTo(2, 1);
  });

  test('a batch is divided by its launches', async () => {
    const { timing } = await simulate({ kernelUs: () => 97 }, { mode: 'batch' });
    expect(timing).toMatchObject({ launchesPerSample: 10, medianUs: expect.closeTo(97, 1), hostUs: 4 });
  });

  test('samples taken while the clock climbs are left out', async () => {
    const clockMhz = (ms: number) => Math.min(500 + 10 * ms, 1500);
    const { timing, smClockMhz } = await simulate({
      clockMhz,
      kernelUs: (_, ms) => (100 * 1500) / clockMhz(ms),
    });
    expect([timing.maxUs, smClockMhz]).toEqual([expect.closeTo(100, 0), 1500]);
  });

  test('a wider spread takes more samples to reach 0.5%', async () => {
    const { timing } = await simulate({ kernelUs: (i) => 90 + 20 * scatter(i) });
    const [low, high] = timing.medianIntervalUs!;
    expect(timing.samplesUs.length).toBeGreaterThan(1000);
    expect((high - low) / 2).toBeLessThanOrEqual(0.005 * timing.medianUs);
  });

  test.each([0.45, 0.55])(
    'with a share of %f in the upper of two clusters, the time is their weighted mean',
    async (share) => {
      const { timing } = await simulate({ kernelUs: (i) => (scatter(i) < share ? 1.16 : 1), tickUs: 0.001 });
      expect(Math.abs(timing.medianUs - (1 + 0.16 * share))).toBeLessThan(0.005);
      expect(quantile(ascending(timing.samplesUs), 0.5)).toBeCloseTo(timing.medianUs, 3);
    },
  );

  test("a median between two of the timer's clusters does not use up the budget", async () => {
    const { timing, nowMs } = await simulate({ kernelUs: (i) => (i % 2 ? 1 : 1.17) });
    expect(timing.stoppedBy).toBe('precision');
    expect(nowMs).toBeLessThan(100);
  });

  test('the budget ends a run that does not settle, and the result says so', async () => {
    const { timing, nowMs, warnings } = await simulate({ kernelUs: (i) => 5000 + 5000 * scatter(i) });
    expect(timing.stoppedBy).toBe('budget');
    expect(nowMs).toBeLessThan(1350);
    expect(warnings).toEqual(['noisy', 'imprecise']);
  });

  test('a minimum time outlasts both precision and the budget', async () => {
    expect((await simulate({ kernelUs: () => 100 }, { minimumMs: 3000 })).nowMs).toBeGreaterThan(3000);
  });

  test('a kernel slower than the budget gets three samples and no interval', async () => {
    const { timing } = await simulate({ kernelUs: () => 2e6 });
    expect([timing.samplesUs.length, timing.medianIntervalUs]).toEqual([3, undefined]);
  });

  test('two peaks are named as such', async () => {
    expect((await simulate({ kernelUs: (i) => (scatter(i) < 0.3 ? 120 : 100) })).warnings).toEqual([
      'two-peaked',
    ]);
  });

  test('a time within the resolution of the floor is only a bound', async () => {
    expect((await simulate({ kernelUs: () => 0 })).timing.belowUs).toBe(0.1);
  });

  test('a timer that was never seen to step gives only a bound for a time of one step', async () => {
    let nowMs = 0;
    const take = async () => [{ deviceUs: 4.096, floorUs: 3.072, hostUs: 4, smClockMhz: 1500 }];
    const { timing } = await measure(
      { take, nowMs: () => nowMs++ },
      { mode: 'cold', budgetMs: 100, minimumMs: 0 },
    );
    expect(timing.belowUs).toBeGreaterThan(2);
  });

  test('when gates keep giving up, it times without them and says so', async () => {
    const { timing, warnings } = await simulate({ kernelUs: () => 10, gateHolds: false });
    expect([timing.gated, timing.discardedSamples, warnings]).toEqual([false, 3, ['ungated']]);
  });

  test('no record is an error, not a time of 0', async () => {
    const take = async () => [{ deviceUs: 0, floorUs: 0, hostUs: 1, smClockMhz: 1 }];
    await expect(
      measure({ take, nowMs: () => 0 }, { mode: 'cold', budgetMs: 1, minimumMs: 0 }),
    ).rejects.toThrow('recorded no time');
  });
});

describe('the write-back', () => {
  /**
   * An eviction takes 40 µs after an empty kernel, and `extraUs` more after the launch of 20 µs. From a dirty L2
   * the launch takes `dirtyUs`, and leaves as much behind as it found.
   */
  async function withFlushes(
    extraUs: (sample: number) => number,
    mode: SamplingOptions['mode'] = 'cold',
    dirtyUs = 40,
  ) {
    let nowMs = 0;
    let flushed = 0;
    const take = async ({
      sampleCount,
      timesFlush,
      startsDirty,
    }: Omit<SampleRequest, 'of'>): Promise<Sample[]> =>
      upTo(sampleCount).map(() => {
        nowMs += 0.2;
        const sample = { deviceUs: 23, floorUs: 3, hostUs: 4, smClockMhz: 1500 };
        if (startsDirty) return { ...sample, deviceUs: 3 + dirtyUs, floorFlushUs: 49, flushUs: 49 };
        // A flush disturbs this GPU's samples, which shows if they count for the time.
        return timesFlush
          ? { ...sample, deviceUs: 24, floorFlushUs: 40, flushUs: 40 + extraUs(flushed++) }
          : sample;
      });
    const sampler = { take, takeReference: take, nowMs: () => nowMs };
    return measure(sampler, { mode, budgetMs: 1000, minimumMs: 0 });
  }

  test('is measured during the warm-up, for the kernel alone, and ignores delayed readings', async () => {
    const { timing, reference } = await withFlushes((i) => (i % 8 === 0 ? 300 : 5));
    expect([timing.writeBackUs, reference!.writeBackUs]).toEqual([5, undefined]);
    expect(new Set(timing.samplesUs)).toEqual(new Set([20]));
  });

  test('is only what it adds to a launch that follows another', async () => {
    expect((await withFlushes(() => 9, 'cold', 26)).timing.writeBackUs).toBe(6);
  });

  test('is resolved between the steps of a coarse timer, and is never negative', async () => {
    expect((await withFlushes((i) => 4 + (i % 2))).timing.writeBackUs).toBeCloseTo(4.5, 0);
    expect((await withFlushes(() => -0.1)).timing.writeBackUs).toBe(0);
  });

  test.each(['hot', 'batch', 'graph'] as const)('is not measured in the %s mode', async (mode) => {
    expect((await withFlushes(() => 5, mode)).timing.writeBackUs).toBeUndefined();
  });
});

test('a time that is only a bound can be the faster one, but not the slower', () => {
  const times = (us: number, belowUs?: number) => ({
    ...{ medianUs: us, minUs: us, maxUs: us, resolutionUs: 0.032, belowUs },
    samplesUs: new Array<number>(20).fill(us),
  });
  const verdicts = [judgeChange(times(200), times(75, 75), 0), judgeChange(times(75, 75), times(3), 0)];
  expect(verdicts).toEqual([{ verdict: 'faster' }, { verdict: 'unclear' }]);
});
