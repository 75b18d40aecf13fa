import { describe, expect, test } from 'vitest';
import { nextStepOf } from '../../extension/core/result/nextStep';
import type { Baseline, Result, Warning } from '../../extension/core/result/result';
import { wordResult } from '../../extension/core/result/wording';
import { failedPoint, pointOf, WRONG } from '../support/sweeps';

const FILE = '/project/saxpy.cu';
const timed = (more: Partial<Result> = {}): Result => pointOf({}, 100, more);
const warned = (...kinds: Warning['kind'][]) => ({
  warnings: kinds.map((kind) => ({ kind, message: kind, remedy: 'Mend it.' })),
});
const FOUND: Partial<Result> = {
  memcheck: {
    tool: 'memcheck',
    verdict: 'errors',
    findings: [{ file: FILE, line: 7, message: 'Writes past the end.', count: 1, related: [] }],
  },
};
const countedLine = (line: number, wavefronts: number) => ({
  ...{ file: FILE, line, text: `tile${line}[x][y]`, instructionShare: 0.5, idleLaneShare: 0 },
  ...{ wavefronts, idealWavefronts: 1e5 },
});
// The launch has 2e7 cycles, of which line 9 wastes half and line 4 a tenth.
const CONFLICTS: Partial<Result> = {
  counts: { wavefronts: 1.2e7, idealWavefronts: 2e5, lines: [countedLine(4, 2e6), countedLine(9, 1e7)] },
};
const baselineOf = (more: Partial<Baseline>): Baseline => ({
  ...{ kind: 'previous', name: 'a', verdict: 'faster', ratio: 0.5, changes: [], diff: [], notes: [] },
  ...more,
});

describe('the next step', () => {
  test('is absent where nothing is the matter', () => {
    expect(nextStepOf(timed())).toBeUndefined();
  });

  test('is a finding before wrong output, and wrong output before a slow line', () => {
    expect(nextStepOf(timed({ ...CONFLICTS, ...WRONG, ...FOUND }))).toEqual({
      kind: 'finding',
      message: 'Writes past the end.',
      place: { file: FILE, line: 7 },
    });
    expect(nextStepOf(timed({ ...CONFLICTS, ...WRONG }))?.message).toContain('differs in 12 of 4,096');
  });

  test('is the costliest line, and not the first', () => {
    expect(nextStepOf(timed(CONFLICTS))).toMatchObject({
      kind: 'line',
      place: { line: 9 },
      code: 'tile9[x][y]',
      remedy: 'Pad the rows, or swizzle the index.',
    });
  });

  test('is a slow line before noise, but not before a doubt about the work', () => {
    expect(nextStepOf(timed({ ...CONFLICTS, ...warned('noisy') }))?.kind).toBe('line');
    expect(nextStepOf(timed({ ...CONFLICTS, ...warned('noisy', 'nan-output') }))?.message).toBe('nan-output');
    expect(nextStepOf(timed(warned('noisy', 'small-grid')))?.message).toBe('small-grid');
    expect(nextStepOf(timed(warned('unsteady', 'noisy')))?.message).toBe('noisy');
  });

  test('is a changed output, unless the reference says that it is now right', () => {
    const baseline = baselineOf({ output: WRONG.output });
    expect(nextStepOf(timed({ baseline }))?.message).toContain('where the baseline has 2');
    expect(nextStepOf(timed({ baseline, output: { verdict: 'match' } }))).toBeUndefined();
  });

  test('is never a finding that a guessed launch may have caused', () => {
    const guessed = { ...failedPoint({}), ...FOUND, inference: { assumptions: [], variables: [] } };
    expect(nextStepOf(guessed)).toMatchObject({ kind: 'problem', remedy: 'Make it smaller.' });
  });

  test('is the first error, or else the likeliest offer, where there is no time', () => {
    const offered: Result = { ...failedPoint({}), offers: [{ kind: 'main', file: '/project/main.cu' }] };
    expect(nextStepOf(offered)?.message).toBe('Build and run main.cu to get a launch.');
    const diagnostics = (['warning', 'error'] as const).map((severity, i) => ({
      ...{ file: FILE, line: i + 1, severity, source: 'compiler' as const, message: severity },
    }));
    expect(nextStepOf({ ...offered, diagnostics })).toMatchObject({ kind: 'error', place: { line: 2 } });
  });

  test('is a profile only where a known share of the limit is low', () => {
    const kindAt = (share: number, bound: 'memory' | 'unknown') => {
      const resources = { registers: 8, staticSharedBytes: 0 };
      return nextStepOf(timed({ resources, roofline: { work: {}, bound, share } }))?.kind;
    };
    expect([kindAt(0.2, 'memory'), kindAt(0.8, 'memory'), kindAt(0.2, 'unknown')]).toEqual([
      'profile',
      undefined,
      undefined,
    ]);
  });
});

describe('a headline gives a caveat once', () => {
  test('when two warnings are of one kind', () => {
    expect(wordResult(timed(warned('throttled', 'noisy', 'throttled'))).headline).toMatch(
      / Take care: the clock was low and the samples are noisy\.$/,
    );
  });

  test('when it puts both the time and the comparison in doubt', () => {
    const baseline = baselineOf({ doubts: ['the clock was low', 'another process was on the GPU'] });
    const { headline, tone } = wordResult(timed({ baseline, ...warned('throttled', 'shared-gpu', 'noisy') }));
    expect(headline.match(/clock was low|another process|noisy/g)).toEqual([
      'clock was low',
      'another process',
      'noisy',
    ]);
    expect(tone).toBe('doubtful');
  });

  test('and still gives it when the comparison has no verdict', () => {
    const baseline = baselineOf({ doubts: ['the clock was low'], output: WRONG.output });
    expect(wordResult(timed({ baseline, ...warned('throttled') })).headline).toContain('the clock was low');
  });
});
