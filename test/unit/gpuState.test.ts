import { describe, expect, test } from 'vitest';
import { findGpu } from '../../extension/core/gpu/catalogue';
import { atMeasuredClocks, stateOf } from '../../extension/core/gpu/clocks';
import type { Gpu } from '../../extension/core/gpu/gpu';
import { Probes } from '../../extension/core/gpu/probes';
import { sharingWarnings } from '../../extension/core/gpu/sharing';
import { throttleWarnings } from '../../extension/core/gpu/throttling';
import { computeRoofline } from '../../extension/core/roofline/limit';
import { rooflineWarnings } from '../../extension/core/roofline/warnings';
import { rooflineRows } from '../../extension/core/roofline/wording';
import { rooflinePlotOf } from '../../extension/core/sweep/rooflinePlot';
import { pointOf } from '../support/sweeps';

const [POWER_CAP, HEAT] = [0x04, 0x20];

/** A bf16 product that reaches `tflops`. */
const productOn = (name: string, tflops: number, clocks: { smClockMhz?: number; memoryClockMhz?: number }) =>
  computeRoofline({
    work: { flops: tflops * 1e9, bytes: 1e6 },
    peak: 'bf16',
    arithmetic: undefined,
    traffic: undefined,
    hardware: atMeasuredClocks(findGpu(name), clocks),
    timing: { medianUs: 1000 },
  })!;

describe('a peak', () => {
  test("is for the measured clock, so a product above an RTX 5090's datasheet is within it", () => {
    const roofline = productOn('RTX 5090', 237, { smClockMhz: 2870 });
    // The datasheet has 209.5 TFLOP/s at 2,407 MHz.
    expect(roofline.share).toBeCloseTo(237 / ((209.5 * 2870) / 2407), 3);
    expect(rooflineWarnings(roofline, 0)).toEqual([]);
    expect(rooflineRows(roofline)).toEqual(
      expect.arrayContaining([
        ['Compute peak', '250 TFLOP/s for bf16 at the measured 2,870 MHz, as declared'],
        ['Memory peak', '1.79 TB/s at the rated 14,001 MHz'],
      ]),
    );
  });

  test("of an H100 is the datasheet's at the datasheet's 1,830 MHz, and falls with the clock", () => {
    const peakAt = (smClockMhz: number) => productOn('H100 SXM', 700, { smClockMhz }).peakTflops;
    expect([peakAt(1830), peakAt(1464)]).toEqual([expect.closeTo(989.4, 1), expect.closeTo(0.8 * 989.4, 1)]);
  });

  test('is passed by a rate that the measured clock cannot explain, but not by one step of the clock', () => {
    const messagesAt = (tflops: number) =>
      rooflineWarnings(productOn('RTX 5090', tflops, { smClockMhz: 2407 }), 0).map(({ message }) => message);
    expect([messagesAt(211), messagesAt(237)]).toEqual([
      [],
      ["237 TFLOP/s is above this GPU's bf16 peak of 210 TFLOP/s at the measured 2,407 MHz."],
    ]);
  });

  test.each([
    [10_251, { mhz: 10_251, from: 'measured' }, 984.1],
    [405, { mhz: 10_501, from: 'rated' }, 1008.1],
  ])('of the memory, when NVML reads %i MHz on an RTX 4090, is for %j', (memoryClockMhz, clock, gbps) => {
    const { memoryClock, peakGbps } = productOn('RTX 4090', 100, { memoryClockMhz });
    expect([memoryClock, peakGbps]).toEqual([clock, expect.closeTo(gbps, 1)]);
  });

  test("is one roof in a sweep's chart, although each point has its own clock", () => {
    const points = [1755, 1830, 1815].map((smClockMhz) =>
      pointOf({}, 1000, { roofline: productOn('H100 SXM', 700, { smClockMhz }) }),
    );
    expect(rooflinePlotOf(points)?.roofs).toEqual([{ name: 'bf16', tflops: expect.closeTo(989.4, 1) }]);
  });
});

describe('throttling', () => {
  const MAX_CLOCKS_MHZ = { 'RTX 5090': 3090, 'RTX 4090': 3105, 'H100 SXM': 1980 };

  /** `roundsMhz` has the clock of each round, and the last is the result's. */
  function said(
    name: keyof typeof MAX_CLOCKS_MHZ,
    roundsMhz: number[],
    throttleBits: number,
    earlierMhz: number,
  ) {
    const probes = new Probes(earlierMhz);
    for (const smClockMhz of roundsMhz) probes.note([{ deviceUs: 1, hostUs: 1, smClockMhz }]);
    const health = { throttleBits, maxSmClockMhz: MAX_CLOCKS_MHZ[name] };
    const state = stateOf(health, roundsMhz.at(-1)!, 0);
    return throttleWarnings(findGpu(name) as Gpu, health, state, probes).map(({ message }) => message);
  }

  test.each<[string, ...Parameters<typeof said>]>([
    ['a GeForce card at its power cap', 'RTX 4090', [2760, 2760, 2610], POWER_CAP, 2790],
    ['a GeForce card that has not begun to boost', 'RTX 5090', [2407, 2407], 0, 2900],
    ['a clock that rises during the warm-up', 'RTX 5090', [210, 210, 2407, 2870], 0, 0],
    ['one stray reading', 'RTX 5090', [2870, 9000, 2870, 2870], 0, 0],
    ["an H100 at its tensor cores' clock", 'H100 SXM', [1980, 1980, 1830], POWER_CAP, 1980],
  ])('is not said of %s', (_, ...run) => {
    expect(said(...run)).toEqual([]);
  });

  test.each<[string, ...Parameters<typeof said>, string]>([
    ['a fall within the run', 'RTX 5090', [2900, 2900, 2200], 0, 0, '2,200 MHz, down from 2,900'],
    [
      'a fall since an earlier run',
      'RTX 5090',
      [2450, 2450],
      HEAT,
      2900,
      '2,450 MHz, down from 2,900, held back by heat',
    ],
    [
      'a card that was hot from the start',
      'RTX 5090',
      [2200, 2200],
      HEAT,
      0,
      '2,200 of 2,407 MHz, held back by heat',
    ],
    [
      'an H100 under load',
      'H100 SXM',
      [1981, 1981, 1410],
      POWER_CAP,
      0,
      '1,410 of 1,980 MHz, held back by the power cap',
    ],
  ])('is said of %s', (_, name, roundsMhz, bits, earlierMhz, text) => {
    expect(said(name, roundsMhz, bits, earlierMhz)).toEqual([`The SMs ran at ${text}.`]);
  });
});

describe('sharing', () => {
  const waits = (count: number, us: number) => Array<number>(count).fill(us);

  test.each([
    ['an idle process', false, 2, waits(30, 28)],
    ['a desktop that redraws now and then', false, 1, [...waits(3, 900), ...waits(27, 28)]],
    ['one late probe of a slow kernel', false, 2, [2000, 28, 28]],
    ['slow launches, with no other process', false, 1, waits(30, 200)],
    ['a process with short kernels', true, 2, waits(30, 200)],
    ['a process that is busy a third of the time', true, 2, [...waits(10, 2100), ...waits(20, 28)]],
    ['a busy process that NVML does not list', true, 1, waits(5, 2100)],
  ])('with %s, a warning is %s', (_, isWarned, processCount, waitsUs) => {
    const found = sharingWarnings({ processCount }, { waitsUs, highestClockMhz: 0, earlierClockMhz: 0 });
    expect(found.map(({ kind }) => kind)).toEqual(isWarned ? ['shared-gpu'] : []);
  });
});
