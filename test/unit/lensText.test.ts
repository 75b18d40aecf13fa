import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { readResults } from '../../extension/core/result/document';
import { lensText } from '../../extension/core/result/lensText';
import type { Baseline, Check, Result } from '../../extension/core/result/result';
import { wordResult } from '../../extension/core/result/wording';
import { computeRoofline } from '../../extension/core/roofline/limit';
import { fixture } from '../support/bench';

const [stored, faulty] = readResults(readFileSync(fixture('results-v1.json'), 'utf8'), '') as [
  Result,
  Result,
];
const timing = { ...stored.timing!, medianUs: 234.4 };
// 805 MB in 234.4 µs is 3.44 TB/s, of the H200's 4.81.
const roofline = computeRoofline({
  work: { bytes: 805_306_368, flops32: 1e9 },
  timing,
  hardware: stored.environment.gpu!,
  arithmetic: ['fp32'],
  peak: undefined,
  traffic: undefined,
});
const first: Result = { ...stored, timing, roofline, warnings: [] };

const against = (verdict: Baseline['verdict'], ratio?: number, more: Partial<Baseline> = {}) => ({
  baseline: {
    kind: 'previous' as const,
    name: '',
    verdict,
    ratio,
    changes: [],
    diff: [],
    notes: [],
    ...more,
  },
});
const check = (tool: Check['tool'], verdict: Check['verdict']): Check => ({ tool, verdict, findings: [] });
const problem = { kind: 'input' as const, cause: '', remedy: '' };
const reference = { name: 'plain', speedup: 1.4, verdict: 'faster' as const };
const matching = { reference, output: { verdict: 'match' as const } };
const inference = { assumptions: [], variables: [] };
const noisy = { kind: 'noisy' as const, message: '', remedy: '' };

test.each<[string, Partial<Result>]>([
  ['234 µs · 71% of limit · ✓ memcheck', {}],
  ['234 µs · 71% of limit · checking…', { memcheck: check('memcheck', 'pending') }],
  ['234 µs · 71% of limit', { memcheck: check('memcheck', 'skipped') }],
  ['234 µs · memcheck inconclusive', { memcheck: check('memcheck', 'inconclusive') }],
  ['234 µs · 2.00× faster · ✓ memcheck', against('faster', 0.5)],
  ['234 µs · 2.1% slower · ✓ memcheck', against('slower', 1.021)],
  ['234 µs · same speed · ✓ memcheck', against('same', 1)],
  ['234 µs · change unclear · ✓ memcheck', against('unclear', 1.01)],
  ['234 µs · not compared · ✓ memcheck', against('unclear', undefined, { problem })],
  ['234 µs · output changed · ✓ memcheck', against('unclear', 0.5, { output: { verdict: 'mismatch' } })],
  [
    '234 µs · 2.00× faster than HEAD · ✓ memcheck',
    against('faster', 0.5, { kind: 'revision', name: 'HEAD' }),
  ],
  [
    '234 µs · 2.00× faster · in tf32 · ✓ memcheck',
    against('faster', 0.5, { output: { verdict: 'match', precision: 'tf32' } }),
  ],
  ['234 µs · 2.00× faster · ✓ output, memcheck', { ...matching, ...against('faster', 0.5) }],
  [
    '234 µs · 2.00× faster · ✓ 3 checks',
    { ...matching, ...against('faster', 0.5), checks: [check('racecheck', 'clean')] },
  ],
  [
    '234 µs · 2.00× faster · ✓ memcheck',
    { ...against('faster', 0.5), checks: [{ ...check('racecheck', 'clean'), blocks: 16 }] },
  ],
  ['234 µs · 1.40× faster than plain · ✓ output', { ...matching, memcheck: check('memcheck', 'skipped') }],
  ['234 µs · ✓ output to tf32, memcheck', { reference, output: { verdict: 'match', checkedTo: 'tf32' } }],
  ['234 µs · output unchecked · ✓ memcheck', { reference }],
  ['234 µs · reference failed · ✓ memcheck', { reference: { name: 'plain', problem } }],
  ['234 µs · wrong output', { reference, output: { verdict: 'mismatch' }, ...against('faster', 0.5) }],
  ['234 µs · 1 memcheck error', { ...matching, memcheck: faulty.memcheck, ...against('faster', 0.5) }],
  ['234 µs hot · ✓ memcheck · inferred launch', { timing: { ...timing, mode: 'hot' }, inference }],
  ['234 µs · 2.00× faster · ✓ memcheck · inferred', { inference, ...against('faster', 0.5) }],
  ['234 µs · ✓ memcheck · 1 warning', { warnings: [noisy] }],
  ['needs a launch', { status: 'needs-launch', timing: undefined }],
])('a lens reads "%s"', (text, changes) => {
  expect(lensText({ ...first, ...changes })).toBe(text);
});

test('a stale result says so first, and gives up detail to make room', () => {
  expect(lensText({ ...first, ...matching }, true)).toBe('stale: 234 µs · ✓ output, memcheck');
});

test('a result is not good while a check is pending, or its output is unchecked beside a reference', () => {
  const changes = [matching, { ...matching, checks: [check('racecheck', 'pending')] }, { reference }];
  expect(changes.map((each) => wordResult({ ...first, ...each }).tone)).toEqual([
    'good',
    'neutral',
    'neutral',
  ]);
});
