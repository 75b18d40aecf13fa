import { expect, test } from 'vitest';
import { glanceOf } from '../../extension/core/result/glance';
import { nextStepOf } from '../../extension/core/result/nextStep';
import type { Baseline, Result } from '../../extension/core/result/result';
import type { Roofline } from '../../extension/core/roofline/roofline';
import { pointOf, referenceOf, timingOf, WRONG } from '../support/sweeps';

function glanceAt(more: Partial<Result>) {
  const result = pointOf({}, 50, more);
  return glanceOf(result, result.timing!, nextStepOf(result));
}
const against = (oldUs: number, verdict: Baseline['verdict'], more: Partial<Baseline> = {}) => ({
  baseline: {
    ...{ kind: 'previous' as const, name: 'a', verdict, ratio: 50 / oldUs, changes: [], diff: [], notes: [] },
    times: { old: timingOf(oldUs), new: timingOf(50), isAlternated: true },
    ...more,
  },
});
const changesAt = (more: Partial<Result>) =>
  glanceAt(more).changes.map(({ tone, amount, against }) => `${tone}: ${amount} ${against}`);
const badgesAt = (more: Partial<Result>) => glanceAt(more).badges.map(({ tone, text }) => `${tone}: ${text}`);
const ROOFLINE: Roofline = {
  ...{ work: { bytes: 1e8 }, bytesFrom: 'declared', gbps: 2000, peakGbps: 2500 },
  ...{ memoryUs: 40, limitUs: 40, share: 0.8, bound: 'memory' },
};
const REFERENCE = { reference: referenceOf(150, { speedup: 3, verdict: 'faster' }) };

test('a change says what it is against, and is coloured only when it is established', () => {
  expect(changesAt({ ...against(100, 'faster'), ...REFERENCE, output: { verdict: 'match' } })).toEqual([
    'good: 2.00× faster than the previous run (100 µs)',
    'good: 3.00× faster than cublasSaxpy (150 µs)',
  ]);
  expect([
    ...changesAt(against(48, 'slower')),
    ...changesAt(against(49.9, 'same')),
    ...changesAt(against(40, 'unclear')),
    ...changesAt(against(100, 'faster', { doubts: ['the clock was low'] })),
    ...changesAt(against(100, 'faster', { output: WRONG.output })),
  ]).toEqual([
    'bad: 4.2% slower than the previous run (48.0 µs)',
    'neutral: Same speed as the previous run (49.9 µs)',
    'neutral: Unclear change from the previous run (40.0 µs), at about +25.0%',
    'doubtful: 2.00× faster than the previous run (100 µs)',
    'doubtful: Output differs from that of the previous run',
  ]);
});

test('wrong or unjudged output earns no ratio, and wrong output no share or rate', () => {
  expect(glanceAt({ ...against(100, 'faster'), ...REFERENCE, ...WRONG, roofline: ROOFLINE })).toMatchObject({
    flaw: 'wrong output',
    changes: [],
    limit: undefined,
    rates: [],
  });
  expect(changesAt({ ...REFERENCE, output: { verdict: 'pending' } })).toEqual([]);
});

test('a share appears only where the roofline has one', () => {
  expect(glanceAt({ roofline: ROOFLINE })).toMatchObject({
    limit: { share: 0.8, of: 'of the 2.50 TB/s memory peak' },
    rates: ['2.00 TB/s', 'memory-bound'],
  });
  expect(glanceAt({ roofline: { ...ROOFLINE, bytesFrom: 'estimated' } }).limit?.of).toContain('estimated');
  for (const without of [{ share: undefined }, { bound: 'unknown' as const }])
    expect(glanceAt({ roofline: { ...ROOFLINE, ...without } })).toMatchObject({
      limit: undefined,
      rates: ['2.00 TB/s'],
    });
});

test('a badge says how little was checked', () => {
  expect(
    badgesAt({
      ...REFERENCE,
      output: { verdict: 'match', checkedTo: 'bf16' },
      memcheck: { tool: 'memcheck', verdict: 'clean', findings: [] },
      checks: [{ tool: 'racecheck', verdict: 'clean', findings: [], blocks: 1, sizes: { n: 64 } }],
    }),
  ).toEqual([
    'doubtful: Output matches (checked only to bf16)',
    'good: Memcheck clean',
    'good: Racecheck clean in the first block, with n = 64',
  ]);
  expect(badgesAt(against(100, 'faster', { output: { verdict: 'match' } }))).toEqual([
    'neutral: Same output as before',
    'neutral: Memcheck skipped',
  ]);
});

test('each doubt is a caveat, unless it is the next step', () => {
  const warnings = (['nan-output', 'noisy', 'throttled'] as const).map((kind) => ({
    kind,
    message: kind,
    remedy: '',
  }));
  expect(
    glanceAt({ warnings, ...against(100, 'faster', { doubts: ['the clock was low'] }) }).caveats,
  ).toEqual(['The comparison is in doubt: the clock was low.', 'Take care: the samples are noisy.']);
});
