import { readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { printResult } from '../../extension/cli/resultText';
import { readResults } from '../../extension/core/result/document';
import type { Result } from '../../extension/core/result/result';
import { shortInstance, shortInstances } from '../../extension/core/result/shortTypes';
import { WARNING_KINDS } from '../../extension/core/result/warningKinds';
import { fixture } from '../support/bench';

const timed = readResults(readFileSync(fixture('results-v1.json'), 'utf8'), 'results-v1.json')[0]!;
const printed = (changes: Partial<Result> = {}) => printResult({ ...timed, ...changes });
const COMPARED = { count: 8, mismatchCount: 0, nonFiniteCount: 0, worstError: 0, atol: 0, rtol: 0 };
const FIRST = { index: 3, actual: '1', expected: '2' };
const MATCHING = { ...COMPARED, name: 'right' };
const DIFFERING = { ...COMPARED, name: 'wrong', mismatchCount: 1, worstError: 1, first: FIRST };

describe('without --verbose', () => {
  test('a kernel takes at most eight lines, and the time comes first', () => {
    const lines = printed({ warnings: [] }).trimEnd().split('\n');
    expect(lines.length).toBeLessThanOrEqual(8);
    expect(lines[1]).toMatch(
      /^ +Time +[\d.]+ µs with a cold L2 cache \(p20–p80: [\d.]+–[\d.]+ µs, \d+ samples\)$/,
    );
    expect(lines.join('\n')).not.toMatch(/Warm-up|Driver|p99/);
  });

  test('the limit says what sets it, and gives the write-back that the share allows for', () => {
    const roofline = { work: { bytes: 4e6 }, gbps: 100, limitUs: 40, memoryUs: 40, computeUs: 0 };
    expect(printed({ roofline: { ...roofline, bound: 'memory', share: 0.8, writeBackUs: 8 } })).toMatch(
      /Limit +40\.0 µs, set by memory; the write-back takes 8\.00 µs after the time\n/,
    );
    expect(printed({ roofline: { ...roofline, bound: 'unknown', computeUs: undefined } })).toMatch(
      /Limit +40\.0 µs for the memory alone\n/,
    );
  });

  test('every kind of warning is printed with its remedy, and a doubt stands by the time', () => {
    for (const kind of WARNING_KINDS)
      expect(printed({ warnings: [{ kind, message: 'Odd.', remedy: 'Look.' }] })).toContain(
        'warning: Odd. Look.',
      );
    expect(printed({ warnings: [{ kind: 'noisy', message: '', remedy: '' }] })).toMatch(
      /Time .*\n +Take care: the samples are noisy\./,
    );
  });

  test('wrong output marks the time, has no rate, and lists only what differs', () => {
    const text = printed({
      reference: { name: 'naive' },
      output: { verdict: 'mismatch', compared: [MATCHING, DIFFERING] },
    });
    expect(text).toMatch(/Time .*\(wrong output\)\n[^]*`wrong` differs in 1 of 8 values/);
    expect(text).not.toMatch(/`right`|Rate|of peak/);
  });

  test('a finding and a check without a verdict are printed', () => {
    const finding = { file: '/k.cu', line: 7, message: 'Reads past the end.', count: 1, related: [] };
    const problem = { kind: 'timeout', cause: 'It took too long.', remedy: 'Wait longer.' } as const;
    expect(
      printed({
        memcheck: { tool: 'memcheck', verdict: 'errors', findings: [finding] },
        checks: [{ tool: 'racecheck', verdict: 'inconclusive', findings: [], problem }],
      }),
    ).toMatch(
      /\(faulty launch\)[^]*k\.cu:7: error: Reads past the end\.[^]*racecheck inconclusive: It took too long\./,
    );
  });

  test('a baseline has its doubts and notes, and no ratio if its output differs', () => {
    const baseline = {
      ...({ kind: 'revision', name: 'main', verdict: 'faster', ratio: 0.5, diff: [] as string[] } as const),
      changes: [{ name: 'registers', old: '28', new: '30' }],
      doubts: ['the clock was low'],
      notes: ['It ran on another GPU.'],
    };
    expect(printed({ baseline })).toMatch(
      /Baseline +2\.00× faster than main\.\n +That is in doubt: the clock was low\.\n +Changes +time -50\.0%, registers 28 → 30\n[^]*another GPU/,
    );
    const differing = printed({
      baseline: { ...baseline, output: { verdict: 'mismatch', compared: [DIFFERING] } },
    });
    expect(differing).toContain('where the baseline has 2');
    expect(differing).not.toMatch(/faster|-50/);
  });
});

describe("a template's types", () => {
  const gemm = (element: string) =>
    `ops::gemm<cutlass::gemm::Mainloop<cute::tuple<cute::C<128>, cute::C<256>, cute::C<64>>, cutlass::arch::Policy<${element}, cutlass::layout::RowMajor>, cutlass::arch::Sm90>, 4, true>`;

  test.each([
    ['lib::k<app::Rows<16>, 4>', 'lib::k<app::Rows<16>, 4>'],
    [
      'k<library::detail::Traits<library::types::half_t, 128>, library::Mode::fast>',
      'k<Traits<half_t, 128>, fast>',
    ],
    [gemm('float'), 'ops::gemm<Mainloop<tuple<…>, Policy<…>, Sm90>, 4, true>'],
  ])('%s is shown as %s', (instance, short) => {
    expect(shortInstance(instance)).toBe(short);
  });

  test('stay distinct in a list', () => {
    expect(shortInstances([gemm('float'), gemm('double')])).toEqual([
      expect.stringMatching(/<…>.*\[float\]$/),
      expect.stringMatching(/<…>.*\[double\]$/),
    ]);
  });

  test('are whole with --verbose', () => {
    const result = { ...timed, launch: { ...timed.launch!, instance: gemm('float') } };
    expect(printResult(result)).not.toContain('cutlass::');
    expect(printResult(result, { isVerbose: true })).toContain(gemm('float'));
  });
});
