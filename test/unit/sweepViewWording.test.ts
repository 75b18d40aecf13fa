import { describe, expect, it } from 'vitest';
import { pointRows, pointTable, sortedIndices } from '../../extension/core/sweep/table';
import { bestRows, wordSweep } from '../../extension/core/sweep/wording';
import { blockSweep, failedPoint, pointOf, ranked, sweepOf, timingOf, WRONG } from '../support/sweeps';

describe('the headline', () => {
  it('leads with the best point of the longest problem, and counts what went wrong', () => {
    expect(wordSweep(blockSweep())).toMatchObject({
      title: 'saxpy over n and block',
      headline:
        'At n = 4000, block = 256 is best: 50.0 µs, tied with 128 and 512. That is 2.00× faster than cublasSaxpy. ' +
        'It leads or ties in 1 of the 2 problems. 1 point failed. 1 point is set apart: wrong output.',
      tone: 'doubtful',
    });
  });

  it('carries the doubts about the time that it gives', () => {
    const warnings = [{ kind: 'shared-gpu' as const, message: '', remedy: '' }];
    const sweep = sweepOf([
      ranked(pointOf({ block: 1 }, 1, { warnings }), 0, 'fastest'),
      pointOf({ block: 2 }, 2),
    ]);
    expect(wordSweep(sweep)).toMatchObject({
      headline: expect.stringContaining('Take care: another process is on the GPU.'),
      tone: 'doubtful',
    });
  });

  it('says why the fastest point is not called best', () => {
    const sweep = sweepOf([
      ranked(pointOf({ block: 1 }, 1), 0, 'fastest'),
      ranked(pointOf({ block: 2 }, 2), 0),
    ]);
    expect(wordSweep(sweep).headline).toBe(
      'block = 1 is fastest: 1.00 µs. It is not called best, since memcheck was skipped.',
    );
    expect(bestRows(sweep).header).toEqual(['Fastest', 'Time', 'Memcheck']);
  });

  it('names the leader of a cancelled sweep without calling it best, and none while it runs', () => {
    const points = [pointOf({ block: 1 }, 3), pointOf({ block: 2 }, 2), pointOf({ block: 3 }, 1, WRONG)];
    expect(wordSweep(sweepOf(points, { state: 'cancelled', planned: 9 })).headline).toBe(
      'Of the finished points, block = 2 leads: 2.00 µs. It is not called best, since the sweep ended before that was confirmed. ' +
        '1 point is set apart: wrong output. Cancelled after 3 of 9 points.',
    );
    expect(wordSweep(sweepOf(points, { state: 'measuring' })).headline).toMatch(/^Times run from 2\.00 µs/);
  });

  it('names no leader among the sizes of a cancelled sweep, even before its axes are classified', () => {
    const sized = (size: number) => {
      const buffer = { name: 'x', type: 'float*', value: `rand(${size})`, sizeBytes: 4 * size };
      const launch = { origin: 'annotation', instance: 'k', sharedBytes: 0, cooperative: false } as const;
      return pointOf({ size }, size, { launch: { ...launch, arguments: [buffer] } });
    };
    expect(wordSweep(sweepOf([sized(10), sized(20)], { state: 'cancelled' })).headline).toMatch(/^Times run/);
  });

  it('gives the resources of a sweep that was only compiled, and the reason once', () => {
    const problem = { kind: 'machine', cause: 'There is no GPU.', remedy: 'Get one.' } as const;
    const compiled = (block: number, registers: number, fraction: number) =>
      pointOf({ block }, 0, {
        ...{ status: 'not-timed', timing: undefined, problem },
        resources: { registers, occupancy: { fraction, blocksPerSm: 1, limitedBy: [] } },
      });
    const sweep = sweepOf([compiled(32, 14, 0.5), compiled(64, 32, 1)]);
    expect(wordSweep(sweep).headline).toBe(
      '2 points compile with 14 to 32 registers and 50% to 100% occupancy. Nothing was timed. There is no GPU. Get one.',
    );
    expect(pointRows(sweep)).toEqual({
      header: ['block', 'Occupancy', 'Registers', 'Verdict'],
      rows: [
        ['32', '50%', '14', 'not timed'],
        ['64', '100%', '32', 'not timed'],
      ],
    });
  });

  it('does not believe the rank of a wrong point', () => {
    expect(wordSweep(sweepOf([ranked(pointOf({ block: 1 }, 1, WRONG), 0, 'best')])).headline).not.toContain(
      'best',
    );
  });

  it('gives the reason when nothing ran', () => {
    expect(wordSweep(sweepOf([failedPoint({ n: 1 }), failedPoint({ n: 2 })]))).toMatchObject({
      headline: 'The block is too large. Make it smaller. 2 points failed.',
      tone: 'bad',
    });
  });
});

describe('the tables', () => {
  it('have a row for the leader of each problem', () => {
    expect(bestRows(blockSweep()).rows).toEqual([
      ['n = 1000', 'block = 128', '10.0 µs', '100 GB/s', '2.50×', '', 'clean'],
      ['n = 4000', 'block = 256', '50.0 µs', '80.0 GB/s', '2.00×', '128 and 512', 'clean'],
    ]);
  });

  it('drop empty columns, and give the reason of a failed point', () => {
    const { header, rows } = pointRows(blockSweep());
    expect(header).toEqual(['n', 'block', 'Time', 'p20–p80', 'GB/s', 'vs reference', 'Verdict']);
    expect(rows[0]).toEqual([
      '1000',
      '128',
      '10.0 µs',
      '8.00–12.50 µs',
      '100',
      '2.50×',
      'best · memcheck clean',
    ]);
    expect(rows[3]).toEqual(['1000', '1024', 'failed', '', '', '', 'cannot launch: The block is too large.']);
  });

  it('tell namesakes apart, mark estimates, and give a bound no rate', () => {
    const roofline = { work: { bytes: 1 }, bytesFrom: 'estimated', gbps: 5, bound: 'memory' } as const;
    const below = { file: '/project/old.cu', roofline, timing: timingOf(0.01, { belowUs: 0.1 }) };
    expect(pointRows(sweepOf([pointOf({}, 1, { roofline }), pointOf({}, 0, below)])).rows).toEqual([
      ['saxpy (saxpy.cu:3)', '1.00 µs', '0.80–1.25 µs', '5.00 (est.)'],
      ['saxpy (old.cu:3)', '< 0.1 µs', '', ''],
    ]);
  });

  it('sort wrong and failed points last, either way', () => {
    const sweep = blockSweep();
    const time = pointTable(sweep).find(({ id }) => id === 'Time')!;
    expect(sortedIndices(sweep.results, time, false)).toEqual([0, 1, 2, 5, 6, 4, 3, 7]);
    expect(sortedIndices(sweep.results, time, true)).toEqual([4, 6, 5, 2, 1, 0, 3, 7]);
  });
});
