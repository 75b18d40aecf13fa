import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { ranksHeadline } from '../../extension/core/trace/ranks/wording';
import {
  keeping,
  onClock,
  RECORDED,
  reportOf,
  simulate,
  type Fault,
  type Job,
  type RankJson,
  type TraceEvent,
} from '../support/ranks';

const on = (late: number, fault: Fault) => (rank: number) => (rank === late ? fault : undefined);
const isCollective = ({ name }: TraceEvent): boolean => name.startsWith('nccl');
const endOf = ([trace]: RankJson[]): number => Math.max(...trace!.traceEvents.map(({ ts }) => ts));

/** Each host's clock is hours from the others', and runs up to 200 ppm fast or slow. */
const apart = (traces: RankJson[]): RankJson[] =>
  traces.map((trace, i) => onClock(trace, 7e9 * ((3 * i) % 5), ((i % 3) - 1) * 2e-4));

const SLOW_GRADIENTS: Fault = { gpu: ({ kernel }) => (kernel.includes('wgrad_indexed') ? 2 : 1) };
const SLOW_LOADING: Fault = { loadingUs: 4000 };

const LAYOUTS: Record<string, Job> = {
  'two ranks': { ranks: 2 },
  'data parallelism with buckets behind the backward pass': { ranks: 4, gradients: 'overlapped' },
  'tensor parallelism': { ranks: 4, tensor: 4 },
  'tensor and data parallelism': { ranks: 6, tensor: 2, gradients: 'overlapped' },
  'a pipeline': { ranks: 3, stages: 3, steps: 2 },
  'a pipeline with one stream for both neighbours': { ranks: 4, stages: 4, steps: 2, hasOneSendStream: true },
  'all three kinds of parallelism': { ranks: 8, tensor: 2, stages: 2, steps: 2 },
};

describe('a planted straggler is named with its cause, although the clocks disagree', () => {
  test.each<[string, Fault, string, RegExp]>([
    ['one slow kernel', SLOW_GRADIENTS, 'kernel', /spends [\d.]+ ms more on `aten::convolution_backward`\.$/],
    ['a slow GPU', { gpu: () => 1.25 }, 'all kernels', /its kernels take 2[3-6](\.\d)?% longer/],
    ['slow loading', SLOW_LOADING, 'data loading', /idle for 12\.0 ms more, due to data loading\.$/],
    [
      'reading values',
      { synchronisesAfter: () => true },
      'host synchronisation',
      /more, due to host synchronisation/,
    ],
    ['a slow host', { host: 5 }, 'launch-bound', /more, due to launch-bound code/],
  ])('%s', (_, fault, cause, words) => {
    const report = reportOf(apart(simulate({ ranks: 4, fault: on(2, fault) })));
    expect(report.verdict).toMatchObject({ kind: 'straggler', lateRanks: [2], explanation: { cause } });
    expect(ranksHeadline(report)).toMatch(/^Rank 2 is the straggler: it keeps the other 3 ranks waiting/);
    expect(ranksHeadline(report)).toMatch(words);
  });

  describe.each([true, false])('with arguments: %s', (hasArguments) => {
    test.each(Object.entries(LAYOUTS))('in %s', (_, job) => {
      const { verdict } = reportOf(apart(simulate({ ...job, hasArguments, fault: on(1, SLOW_GRADIENTS) })));
      expect(verdict).toMatchObject({ kind: 'straggler', lateRanks: [1], comparedRanks: job.ranks });
      expect(verdict.explanation?.differences[0]?.kernel).toContain('wgrad_indexed');
    });
  });
});

test('the wait and the first difference are the time that was planted, and its place shows that kernel', () => {
  const slowed = RECORDED.filter(({ kernel }) => kernel.includes('wgrad_indexed'));
  const plantedUs = 3 * 10 * slowed.reduce((us, { gpuUs }) => us + gpuUs, 0);
  const traces = simulate({ ranks: 3, noise: 0, fault: on(0, SLOW_GRADIENTS) });
  const { verdict, ranks } = reportOf(traces);
  const first = verdict.explanation!.differences[0]!;
  for (const us of [verdict.waitedUs, first.deltaUs, ranks[1]!.waiting!.waitedUs])
    expect(us / plantedUs).toBeCloseTo(1, 2);
  expect(ranks.map(({ waiting }) => waiting?.lastArrivals)).toEqual([3, 0, 0]);
  const shown = traces[0]!.traceEvents.find(({ ts }) => Math.abs(ts - first.place.startUs) < 0.01);
  expect([first.place.file, shown?.name]).toEqual(['/0.json', expect.stringContaining('wgrad_indexed')]);
});

test("no offset or drift of the hosts' clocks changes the straggler, its cause or the wait", () => {
  const job: Job = { ranks: 4, tensor: 2, gradients: 'overlapped', hasSteps: false, hasArguments: false };
  const traces = simulate({ ...job, fault: on(3, SLOW_LOADING) });
  const clock = fc.record({
    offsetUs: fc.integer({ min: -1e6, max: 1e6 }).chain((us) => fc.constantFrom(us, 1.7e15 + 1e3 * us)),
    ppm: fc.integer({ min: -500, max: 500 }),
    // Times count from a trace's first event, so only an earlier event moves them.
    leadUs: fc.integer({ min: 0, max: 5e6 }),
  });
  fc.assert(
    fc.property(fc.array(clock, { minLength: 4, maxLength: 4 }), (clocks) => {
      const shifted = clocks.map(({ offsetUs, ppm, leadUs }, i) => {
        const { traceEvents, ...rest } = traces[i]!;
        const early = { ...traceEvents[0]!, cat: 'Trace', name: 'Profiler', pid: 1, ts: -leadUs, dur: 1 };
        return onClock({ ...rest, traceEvents: [early, ...traceEvents] }, offsetUs, ppm / 1e6);
      });
      const { verdict } = reportOf(shifted);
      expect(verdict).toMatchObject({ lateRanks: [3], explanation: { cause: 'data loading' } });
      expect(Math.abs(verdict.waitedUs / 12_000 - 1)).toBeLessThan(0.05);
    }),
    { numRuns: 15, seed: 1 },
  );
});

test('balanced ranks name nobody, whenever each began to record', () => {
  const jobs = fc.record({
    layout: fc.constantFrom(...Object.values(LAYOUTS)),
    ...{ seed: fc.nat(1e6), hasArguments: fc.boolean(), hasSteps: fc.boolean() },
    startsUs: fc.array(fc.nat(50_000), { minLength: 8, maxLength: 8 }),
  });
  fc.assert(
    fc.property(jobs, ({ layout, startsUs, ...job }) => {
      const { verdict } = reportOf(apart(simulate({ ...layout, ...job, lateStartUs: (i) => startsUs[i]! })));
      expect(verdict).toMatchObject({ kind: 'balanced', lateRanks: [] });
    }),
    { numRuns: 20, seed: 1 },
  );
});

test.each([true, false])('traces may start and end at different collectives, with steps: %s', (hasSteps) => {
  const traces = simulate({ ranks: 4, tensor: 2, steps: 6, hasSteps, fault: on(2, SLOW_LOADING) });
  const lengthUs = endOf(traces);
  const parts = [
    [0, 0.8],
    [0.21, 1],
    [0.1, 0.93],
    [0.03, 0.72],
  ] as const;
  const cut = parts.map(([from, to], i) =>
    keeping(traces[i]!, ({ ts }) => ts >= from * lengthUs && ts <= to * lengthUs),
  );
  const { verdict } = reportOf(apart(cut));
  expect(verdict).toMatchObject({
    kind: 'straggler',
    lateRanks: [2],
    explanation: { cause: 'data loading' },
  });
  expect(verdict.comparedUs).toBeLessThan(0.52 * lengthUs);
});

test('collectives whose records were lost on one rank do not shift the later ones', () => {
  const traces = simulate({ ranks: 2, tensor: 2, steps: 4, hasSteps: false, fault: on(0, SLOW_LOADING) });
  const lost = traces[1]!.traceEvents.filter(isCollective).slice(8, 11);
  const { verdict, ranks } = reportOf(
    apart([traces[0]!, keeping(traces[1]!, (event) => !lost.includes(event))]),
  );
  expect(ranks.map(({ waiting }) => waiting?.collectives)).toEqual([21, 21]);
  expect(Math.abs(verdict.waitedUs / 16_000 - 1)).toBeLessThan(0.05);
});

test('collectives without arguments are matched although each rank runs them on other streams', () => {
  const job: Job = { ranks: 2, tensor: 2, hasArguments: false, fault: on(1, SLOW_GRADIENTS) };
  const traces = simulate(job);
  traces.forEach(({ traceEvents }, rank) =>
    traceEvents
      .filter(isCollective)
      .forEach((event, i) => (event.tid = 30 + ((i * i + rank * i) % (5 + 2 * rank)))),
  );
  expect(reportOf(apart(traces)).verdict).toMatchObject({
    kind: 'straggler',
    lateRanks: [1],
    matchedShare: 1,
  });
});

test('without steps, a rank that is a little slower throughout is named although all ranks wait by chance', () => {
  const job: Job = { ranks: 4, tensor: 4, steps: 16, hasSteps: false, noise: 0.4 };
  const { verdict, ranks } = reportOf(simulate({ ...job, fault: on(3, { gpu: () => 1.12 }) }));
  expect(ranks[3]!.waiting!.waitedUs).toBeGreaterThan(ranks[0]!.waiting!.waitedUs / 3);
  expect(verdict).toMatchObject({ kind: 'straggler', lateRanks: [3] });
});

test.each<[string, number, Fault]>([
  ['one step is enough for a GPU that is a little slower', 1, { gpu: () => 1.07 }],
  [
    'many steps show that it is no chance if each kernel of a rank differs by its own factor',
    6,
    { gpu: (launch) => 0.87 + 0.1 * (RECORDED.indexOf(launch) % 5) },
  ],
])('%s', (_, steps, fault) => {
  const { verdict } = reportOf(simulate({ ranks: 3, steps, fault: on(1, fault) }));
  expect(verdict).toMatchObject({ kind: 'straggler', lateRanks: [1] });
  expect(verdict.waitedUs).toBeLessThan(verdict.comparedUs / 10);
});

test('clocks may drift apart by more than a whole collective between one and the next', () => {
  const job: Job = { ranks: 2, steps: 2, gpuScale: 5000, hasArguments: false, fault: on(0, SLOW_GRADIENTS) };
  expect(reportOf(apart(simulate(job))).verdict).toMatchObject({ kind: 'straggler', lateRanks: [0] });
});

test("without arguments, a group with few collectives is not taken for a part of another group's many", () => {
  const job: Job = { ranks: 4, tensor: 2, steps: 2, hasArguments: false, hasSteps: false };
  const { verdict } = reportOf(apart(simulate({ ...job, fault: on(2, SLOW_GRADIENTS) })));
  expect(verdict).toMatchObject({ kind: 'straggler', lateRanks: [2], comparedRanks: 4, matchedShare: 1 });
});

test('without arguments, a slow group is not taken for the later steps of another group', () => {
  const job: Job = { ranks: 8, tensor: 2, gradients: 'overlapped', hasArguments: false, hasSteps: false };
  const lateStartUs = (rank: number): number => 9000 * ((4 * rank) % 5);
  const traces = simulate({ ...job, seed: 5287, lateStartUs, fault: on(7, { host: 5 }) });
  expect(reportOf(apart(traces)).verdict).toMatchObject({ lateRanks: [7], matchedShare: 1 });
});

test('a stall in one step is named, and the other steps have no late rank', () => {
  const fault = (rank: number, step: number) =>
    rank === 1 && step === 2 ? { loadingUs: 50_000 } : undefined;
  const traces = simulate({ ranks: 4, steps: 4, fault });
  const report = reportOf(traces);
  const { verdict, steps } = report;
  expect(ranksHeadline(report)).toContain('of 4 steps, late in 1 of them');
  expect([verdict.lateRanks, steps.map(({ lateRanks }) => lateRanks)]).toEqual([[1], [[], [1], [], []]]);
  expect([reportOf(traces, '2').verdict.kind, reportOf(traces, '3').verdict.kind]).toEqual([
    'straggler',
    'balanced',
  ]);
});

test('ranks that are late together are listed, and none of them is the straggler', () => {
  const report = reportOf(simulate({ ranks: 6, fault: (rank) => (rank >= 4 ? SLOW_LOADING : undefined) }));
  expect(ranksHeadline(report)).toMatch(
    /^No single rank is the straggler: ranks 4 and 5 together .* data loading/,
  );
});

describe('no rank is named', () => {
  test.each([
    [4, true, 'from step to step'],
    [2, true, 'from step to step'],
    [4, false, 'over time'],
    [2, false, 'over time'],
  ])('if %i ranks take turns at being late, with steps: %s', (ranks, hasSteps, words) => {
    const fault = (rank: number, step: number) => (rank === step % ranks ? SLOW_LOADING : undefined);
    const report = reportOf(apart(simulate({ ranks, hasSteps, steps: ranks + 1, fault })));
    expect(report.verdict).toMatchObject({ kind: 'changing', lateRanks: [] });
    expect(ranksHeadline(report)).toContain(`the late rank changes ${words}`);
  });

  test.each<Job>([
    { ranks: 4 },
    { ranks: 2, steps: 1 },
    { ranks: 2, steps: 2 },
    { ranks: 2, tensor: 2, hasSteps: false },
  ])('for a wait of under a tenth of the time, if kernels vary widely by chance: %j', (job) => {
    const verdicts = Array.from(
      { length: 20 },
      (_, seed) => reportOf(simulate({ ...job, noise: 0.3, seed })).verdict,
    );
    const kinds = verdicts.filter((own) => own.waitedUs < own.comparedUs / 10).map(({ kind }) => kind);
    expect(kinds).toContain('uncertain');
    expect(kinds.filter((kind) => kind === 'straggler' || kind === 'several')).toEqual([]);
  });

  test('if compute hides the whole wait', () => {
    const traces = simulate({ ranks: 3, gradients: 'hidden', steps: 1, fault: on(1, { loadingUs: 500 }) });
    const report = reportOf(traces);
    expect(report.verdict.kind).toBe('hidden');
    expect(report.ranks[0]!.time.hiddenCommunicationUs).toBeGreaterThan(1000);
  });

  test('if the rank that the others wait for was itself waiting for a missing one', () => {
    const traces = simulate({ ranks: 6, tensor: 2, fault: on(2, SLOW_GRADIENTS) });
    const report = reportOf(apart(traces.filter((_, rank) => rank % 2 === 1)));
    expect(ranksHeadline(report)).toMatch(
      /^No straggler can be named: .* for rank 3, which spent that time in other/,
    );
    expect(report.warnings[0]).toContain('Of 6 ranks, there are traces only of ranks 1, 3 and 5');
  });

  test('and the ranks are not called balanced, if most collectives have no partner here', () => {
    const traces = simulate({ ranks: 4, tensor: 2 });
    // Each step has six tensor-parallel collectives, and one between these two ranks.
    expect(ranksHeadline(reportOf([traces[0]!, traces[2]!]))).toContain(
      'because only 14.3% of the communication',
    );
  });

  test('if the slow stage of a pipeline is missing', () => {
    const traces = simulate({ ranks: 3, stages: 3, fault: on(1, SLOW_GRADIENTS) });
    expect(reportOf([traces[0]!, traces[2]!]).verdict).toMatchObject({ kind: 'unmatched', lateRanks: [] });
  });

  test('if there is no communication, however slow one rank is', () => {
    const traces = simulate({ ranks: 2, fault: on(1, SLOW_GRADIENTS) });
    const report = reportOf(traces.map((trace) => keeping(trace, (event) => !isCollective(event))));
    expect(ranksHeadline(report)).toContain('no communication kernels to judge by');
  });

  test('if the traces are of different runs', () => {
    const [first] = simulate({ ranks: 2, tensor: 2 });
    const [, second] = simulate({ ranks: 2, tensor: 2, gpuScale: 30 });
    expect(reportOf([first!, second!]).verdict.kind).toBe('unmatched');
  });
});

test('a straggler is found among the ranks that are there', () => {
  const traces = simulate({ ranks: 8, fault: on(5, SLOW_LOADING) });
  expect(reportOf([traces[1]!, traces[5]!, traces[6]!]).verdict.lateRanks).toEqual([5]);
});

test('a trace that ends very early is left out of the comparison, and does not shorten it', () => {
  const traces = simulate({ ranks: 4, steps: 4, fault: on(1, SLOW_LOADING) });
  traces[3] = keeping(traces[3]!, ({ ts }) => ts < 0.3 * endOf(traces));
  const { verdict, steps, warnings } = reportOf(traces);
  expect([verdict.lateRanks, steps.length]).toEqual([[1], 4]);
  expect(warnings[0]).toMatch(/^Rank 3 recorded under a third .* 3\.json/);
});
