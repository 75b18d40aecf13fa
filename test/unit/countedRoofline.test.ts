// When runs and sweeps count their work, and what they show before and after.
import { afterAll, describe, expect, test, vi } from 'vitest';
import type { Counts } from '../../extension/core/counts/counts';
import { withoutPending, type Result } from '../../extension/core/result/result';
import { wordResult } from '../../extension/core/result/wording';
import { writeCsv } from '../../extension/core/sweep/csv';
import { sharedWriteBackOf } from '../../extension/core/sweep/sharedWork';
import type { Sweep } from '../../extension/core/sweep/sweep';
import { pointRows } from '../../extension/core/sweep/table';
import { BACKENDS } from '../../extension/engine';
import type { StageRequest } from '../../extension/engine/gpu/services';
import { GpuWorker, type OpenWorker } from '../../extension/engine/gpu/worker';
import { Bench, warningKinds } from '../support/bench';
import { toyBackend } from '../support/toy/backend';
import { toyGpu } from '../support/toy/session';

let count: (value: number) => Counts | undefined;
let counted: number[] = [];
// The toy GPU's memory moves 3.35 MB in a microsecond, so the estimate takes 100 µs.
BACKENDS.push(toyBackend(({ value }) => ({ timeUs: value, estimatedBytes: 335e6 })));
vi.mock('../../extension/engine/pipeline/count', () => {
  async function countWork(_: unknown, { timing }: Result, { settings }: StageRequest) {
    counted.push(timing!.medianUs);
    return settings.countWork ? count(timing!.medianUs) : undefined;
  }
  const startCounting =
    (...given: Parameters<typeof countWork>) =>
    () =>
      countWork(...given);
  return { countWork, startCounting };
});
vi.spyOn(GpuWorker.prototype, 'open').mockImplementation(
  async (ordinal) => ({ gpu: toyGpu(ordinal) }) as OpenWorker,
);

const bench = new Bench({ memcheck: false });
afterAll(() => bench.dispose());

const countsOf = (flops: number, writtenBytes = 1e7): Counts => ({
  flops,
  flopsByPeak: { fp32: flops },
  readBytes: 1e7,
  writtenBytes,
});

describe('a run', () => {
  async function updatesOf(timeUs: number, counts: Counts | undefined, countWork = true): Promise<Result[]> {
    const updates: Result[] = [];
    count = () => counts;
    const onUpdate = (result: Result): number => updates.push(result);
    await bench.run(bench.write('k.toy', `k: n = ${timeUs}`), { onUpdate, settings: { countWork } });
    return updates;
  }
  const rateIn = (result: Result | undefined) => wordResult(result!).brief.split(' · ')[1];

  test.each([20, 125])(
    'of %i µs shows no share and no warning of an estimate before its counts',
    async (us) => {
      const updates = await updatesOf(us, countsOf(0));
      const [early, final] = [updates[0]!, updates.at(-1)!];
      expect([rateIn(early), early.roofline?.share, warningKinds(early)]).toEqual([
        expect.stringMatching(/^~.* \(est\.\)$/),
        undefined,
        [],
      ]);
      expect(JSON.stringify(withoutPending(early))).not.toMatch(/counting/i);
      expect(final.roofline).toMatchObject({ bytesFrom: 'counted', gbps: 2e4 / us, bound: 'memory' });
      expect(final.roofline?.isCounting).toBeUndefined();
    },
  );

  test('falls back on the estimate if there are no counts, and at once if counting is off', async () => {
    const expected = '~2.68 TB/s (est., 79.9% of peak)';
    expect(rateIn((await updatesOf(125, undefined)).at(-1))).toBe(expected);
    expect(rateIn((await updatesOf(125, countsOf(0), false))[0])).toBe(expected);
  });
});

describe('a sweep', () => {
  function sweep(text: string, given: typeof count, options?: Parameters<Bench['sweep']>[1]): Promise<Sweep> {
    [count, counted] = [given, []];
    return bench.sweep(bench.write('k.toy', text), options);
  }
  const flopsOf = ({ results }: Sweep) => results.map(({ roofline }) => roofline?.work.flops);

  test('counts after all times and ranks are shown, the fastest point first', async () => {
    const ranksBefore: unknown[] = [];
    await sweep('k: tile = 300, 100, 200', () => countsOf(1e9), {
      onUpdate: ({ results }) => {
        if (counted.length === 0) ranksBefore.splice(0, 3, ...results.map(({ point }) => point?.rank));
      },
    });
    expect([ranksBefore, counted]).toEqual([
      [undefined, 'fastest', undefined],
      [100, 200, 300],
    ]);
  });

  test('rates the points of a problem by the least work, so that doing more gains nothing', async () => {
    const done = await sweep('k: tile = 100, 200', (us) => countsOf(us === 200 ? 8e9 : 2e9));
    const { header, rows } = pointRows(done);
    expect(rows.map((row) => row[header.indexOf('TFLOP/s')])).toEqual(['20.0 (counted)', '10.0 (counted)']);
    expect(done.results.map(({ point }) => point?.rank)).toEqual(['fastest', undefined]);
    expect(done.results[1]?.roofline).toMatchObject({ sharesWork: true, counted: { flops: 8e9 } });
    expect(writeCsv(done)).toMatch(/,flops_from,[^]*,counted,[^]*,counted,/);
  });

  test('gives one write-back to the points that are nearly as fast as the fastest', async () => {
    const { results } = await sweep('k: tile = 100, 101, 105, 200', () => undefined);
    const measured = results.map((result, i) => ({
      ...result,
      timing: { ...result.timing!, writeBackUs: [5, 9, 6, 0][i] },
    }));
    expect(sharedWriteBackOf(measured)).toEqual({ points: measured.slice(0, 3), writeBackUs: 6 });
  });

  test('does not take the work from a point that writes less than the others', async () => {
    const done = await sweep('k: tile = 100, 200', (us) => (us === 100 ? countsOf(1e9, 5e6) : countsOf(2e9)));
    expect(flopsOf(done)).toEqual([1e9, 2e9]);
  });

  test('leaves out the points that would take too long, which get the work of their problem', async () => {
    const done = await sweep('k: tile = 900000, 800000', () => countsOf(1e9));
    expect([counted, flopsOf(done)]).toEqual([[800_000], [1e9, 1e9]]);
  });

  test('shows the estimates of a kernel that cannot be counted', async () => {
    const { results } = await sweep('k: tile = 125, 130', () => undefined);
    expect(results.map(({ roofline }) => roofline?.bound)).toEqual(['memory', 'memory']);
  });

  test('gives each kernel its own work when it benchmarks a whole file', async () => {
    const done = await sweep('a: n = 100\nb: n = 200', (us) => countsOf(us * 1e7), { firstPointsOnly: true });
    expect(flopsOf(done)).toEqual([1e9, 2e9]);
  });
});
