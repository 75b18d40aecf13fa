import { readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { discardFailedGuess } from '../../extension/core/result/guess';
import { statusOfResults } from '../../extension/cli/exitStatus';
import { readResults, writeDocument } from '../../extension/core/result/document';
import { formatBytes, formatTime } from '../../extension/core/result/format';
import type { Check, Result } from '../../extension/core/result/result';
import { stateOf } from '../../extension/core/gpu/clocks';
import { gpuWarnings } from '../../extension/core/result/warnings';
import { wordResult } from '../../extension/core/result/wording';
import { computeRoofline } from '../../extension/core/roofline/limit';
import { peakBandwidthGbps } from '../../extension/core/roofline/peaks';
import type { Work } from '../../extension/core/roofline/roofline';
import { rooflineWarnings } from '../../extension/core/roofline/warnings';
import { fixture } from '../support/bench';

// Written by `kernel-lens run --json` on an H200. Every later release must open it.
const STORED = readFileSync(fixture('results-v1.json'), 'utf8');
const [clean, faulty] = readResults(STORED, 'results-v1.json') as [Result, Result];
const timing = { ...clean.timing!, medianUs: 234.4 };
const gpu = clean.environment.gpu!;
const rooflineOf = (work: Work, time = timing) =>
  computeRoofline({
    work,
    timing: time,
    hardware: gpu,
    arithmetic: ['fp32'],
    peak: undefined,
    traffic: undefined,
  })!;

describe('saved results', () => {
  test('a stored document opens whole', () => {
    expect(JSON.parse(writeDocument({ results: [clean, faulty] }))).toEqual(JSON.parse(STORED));
  });

  test.each([
    ['{"version": 1, "results": [', 'is not JSON'],
    ['[1]', 'is not a Kernel Lens result'],
    ['{"version": 2, "results": []}', 'newer than this release'],
    ['{"version": 1, "results": []}', 'holds no results'],
    [STORED.replace('"medianUs"', '"other"'), 'no valid `results.0.timing.medianUs`'],
  ])('document %# is refused with its cause', (text, cause) => {
    expect(() => readResults(text, 'x.json')).toThrow(cause);
  });
});

describe('wording', () => {
  test('the brief has the time, the rate that bounds it and the verdict', () => {
    const roofline = rooflineOf({ bytes: 805_306_368, flops16: 1e9, flops32: 1e9 });
    expect(wordResult({ ...clean, timing, roofline })).toMatchObject({
      brief: '234 µs · 3.44 TB/s (71.4% of peak) · memcheck clean',
      tone: 'good',
    });
  });

  test('the time of a launch with errors is marked wherever it shows', () => {
    const { brief, headline, tone } = wordResult(faulty);
    expect([brief, headline, tone]).toEqual([
      expect.stringContaining('(faulty launch)'),
      expect.stringContaining('faulty launch'),
      'bad',
    ]);
  });

  test('a time below the resolution is a bound, and has no rate', () => {
    const below = { ...timing, medianUs: 0.01, belowUs: 0.1 };
    expect(wordResult({ ...clean, timing: below, roofline: rooflineOf({ bytes: 8 }, below) }).brief).toBe(
      '< 0.1 µs · memcheck clean',
    );
  });

  test('a warning that puts the time in doubt is in the headline', () => {
    const { headline, tone } = wordResult({
      ...clean,
      warnings: [{ kind: 'wrote-nothing', message: '', remedy: '' }],
    });
    expect([headline, tone]).toEqual([expect.stringContaining('the kernel wrote nothing'), 'doubtful']);
  });

  test.each([
    [0.126, '0.13 µs'],
    [9.996, '10.0 µs'],
    [99.96, '100 µs'],
    [999.6, '1.00 ms'],
    [12_345, '12.3 ms'],
    [2.5e6, '2.50 s'],
  ])('%f µs reads %s', (us, text) => {
    expect(formatTime(us)).toBe(text);
  });

  test('sizes are binary', () => {
    expect([0, 1023, 4224, 2 ** 26].map(formatBytes)).toEqual(['0 B', '1023 B', '4.13 KiB', '64 MiB']);
  });
});

describe("the GPU's warnings", () => {
  test("an H200's peak bandwidth is the 4.8 TB/s of its datasheet", () => {
    expect(peakBandwidthGbps(gpu) / 1000).toBeCloseTo(4.8, 1);
  });

  test('a low clock, other work and a rate above the peak are each explained', () => {
    const roofline = rooflineOf({ bytes: 2e9 });
    const probed = { highestClockMhz: 1980, earlierClockMhz: 0, waitsUs: [2000, 25, 2200, 2100] };
    expect(
      [
        ...gpuWarnings(gpu, { processCount: 3 }, stateOf({ throttleBits: 0x24 }, 1400, 0), probed),
        ...rooflineWarnings(roofline, gpu.l2Bytes),
      ].map(({ message }) => message),
    ).toEqual([
      'The SMs ran at 1,400 of 1,980 MHz, held back by the power cap and heat.',
      'Other work ran on this GPU: 3 of 4 probes among the samples waited for it, typically 2.10 ms.',
      "8.53 TB/s is above the 4.81 TB/s that this GPU's memory can deliver.",
    ]);
  });
});

test("a launch's time-out may be the fault of an inferred launch, and a compiler's is not", () => {
  const inference = { annotation: '// @bench k<<<1, 1>>>()', assumptions: [], variables: [] };
  const kindAfter = (code?: 'launch-timeout') =>
    discardFailedGuess({
      ...clean,
      inference,
      problem: { kind: 'timeout', cause: 'It took too long.', remedy: '', code },
    }).problem?.kind;
  expect([kindAfter('launch-timeout'), kindAfter()]).toEqual(['needs-launch', 'timeout']);
});

test('the exit status is the lowest that applies', () => {
  const withProblem = (kind: NonNullable<Result['problem']>['kind']): Result => ({
    ...clean,
    problem: { kind, cause: '', remedy: '' },
  });
  const inconclusive: Check = {
    ...clean.memcheck,
    verdict: 'inconclusive',
    problem: { kind: 'timeout', cause: '', remedy: '' },
  };
  const lists = [
    [clean],
    [withProblem('machine'), withProblem('needs-launch'), faulty],
    [withProblem('machine'), withProblem('needs-launch')],
    [withProblem('machine'), withProblem('compile')],
    [clean, { ...clean, memcheck: inconclusive }],
  ];
  expect(lists.map((list) => statusOfResults(list))).toEqual([0, 1, 2, 1, 3]);
});
