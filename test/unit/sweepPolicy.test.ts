// Which points a sweep measures again, and what it keeps of each attempt.
import { afterAll, describe, expect, test, vi } from 'vitest';
import { explainNativeError } from '../../extension/core/gpu/driverErrors';
import { cancelled } from '../../extension/core/result/failure';
import type { Sweep } from '../../extension/core/sweep/sweep';
import { BACKENDS } from '../../extension/engine';
import { GpuWorker, type OpenWorker } from '../../extension/engine/gpu/worker';
import { Bench } from '../support/bench';
import { toyBackend } from '../support/toy/backend';
import { toyGpu, type Behaviour, type Opening } from '../support/toy/session';

let script: (opening: Opening, earlierCount: number) => Partial<Behaviour>;
let openings: Opening[] = [];
BACKENDS.push(
  toyBackend((opening) => {
    const earlierCount = openings.filter(({ value }) => value === opening.value).length;
    openings.push(opening);
    // The first GPU lets the event loop turn, so that a second one gets points too.
    const onStep = () => opening.gpu === 0 && new Promise(setImmediate);
    return { timeUs: opening.value, onStep, ...script(opening, earlierCount) };
  }),
);
// The pool of GPUs asks a worker which GPU it has.
vi.spyOn(GpuWorker.prototype, 'open').mockImplementation(
  async (ordinal) => ({ gpu: toyGpu(ordinal) }) as OpenWorker,
);

const bench = new Bench({ memcheck: false });
afterAll(() => bench.dispose());

/** Each point takes as many microseconds as its value, unless the script says otherwise. */
function sweep(
  values: string,
  given: typeof script,
  options?: Parameters<Bench['sweep']>[1],
): Promise<Sweep> {
  [script, openings] = [given, []];
  return bench.sweep(bench.write('k.toy', `k: tile = ${values}`), options);
}

const standings = ({ results }: Sweep) =>
  results.map(({ timing, point }) => `${timing?.medianUs} ${point?.rank ?? '-'}`);
const measured = () => openings.map(({ value }) => value);

const FAULT = explainNativeError('CUDA_ERROR_ILLEGAL_ADDRESS', '');
const GPU_FULL = explainNativeError('CUDA_ERROR_OUT_OF_MEMORY', '1 MiB more was needed');

describe('the fastest point', () => {
  test('is the only one that is measured again', async () => {
    const done = await sweep('30, 10, 20', () => ({}));
    expect([standings(done), measured()]).toEqual([
      ['30 -', '10 fastest', '20 -'],
      [30, 10, 20, 10],
    ]);
  });

  test('loses its lead if its first time was luck', async () => {
    const done = await sweep('10, 20', ({ value }, earlier) =>
      value === 10 && earlier > 0 ? { timeUs: 25 } : {},
    );
    expect([standings(done), measured()]).toEqual([
      ['25 -', '20 fastest'],
      [10, 20, 10, 20],
    ]);
  });

  test('keeps nothing of its first measurement if the second fails', async () => {
    const done = await sweep('10, 20', ({ value }, earlier) => ({
      referenceUs: 40,
      errors: value === 10 && earlier > 0 ? { load: FAULT } : {},
    }));
    const { status, output, reference } = done.results[0]!;
    expect([status, output.verdict, reference]).toEqual(['failed', 'unchecked', undefined]);
    expect(standings(done)).toEqual(['undefined -', '20 fastest']);
  });

  test('keeps its first time, and gets no rank, if the second is cancelled', async () => {
    const stop = new AbortController();
    const cancel = (): Partial<Behaviour> => (stop.abort(), { errors: { load: cancelled() } });
    const done = await sweep('10, 20', (_, earlier) => (earlier > 0 ? cancel() : {}), {
      signal: stop.signal,
    });
    expect([done.state, standings(done)]).toEqual(['cancelled', ['10 -', '20 -']]);
  });

  test('still says that its reference failed, and does not run that again', async () => {
    const done = await sweep('10, 20', ({ hasReference }) =>
      hasReference ? { errors: { reference: FAULT } } : {},
    );
    expect(done.results[0]).toMatchObject({
      point: { rank: 'fastest' },
      reference: { problem: { kind: 'fault' } },
    });
    expect(openings.flatMap(({ value, hasReference }) => (value === 10 ? hasReference : []))).toEqual([
      true,
      false,
      false,
    ]);
  });
});

describe('on two GPUs', () => {
  const settings = { jobs: 2 };

  test('a point whose reference and kernel both failed on a full GPU is checked on the other', async () => {
    const done = await sweep(
      '10, 20, 30',
      ({ gpu, value, hasReference }) => {
        if (gpu === 1) return { errors: hasReference ? { reference: GPU_FULL } : { load: GPU_FULL } };
        const verdict = value === 30 ? 'match' : 'mismatch';
        return hasReference ? { referenceUs: 40, judgement: { output: { verdict }, warnings: [] } } : {};
      },
      { settings },
    );
    expect(openings).toContainEqual(expect.objectContaining({ gpu: 1, hasReference: false }));
    expect(done.results.map(({ output, reference }) => [output.verdict, reference?.problem])).toEqual([
      ['mismatch', undefined],
      ['mismatch', undefined],
      ['match', undefined],
    ]);
    expect([standings(done), done.notes]).toEqual([
      ['10 -', '20 -', '30 fastest'],
      [expect.stringContaining('went to the first')],
    ]);
  });

  test('points that are close are ranked on one GPU, and the others are not measured again', async () => {
    // The second GPU is 4% faster, which would put the wrong point first.
    const done = await sweep(
      '100, 102, 200',
      ({ gpu, value }) => ({ timeUs: gpu === 1 ? 0.96 * value : value }),
      { settings },
    );
    expect(openings).toContainEqual(expect.objectContaining({ gpu: 1, value: 102 }));
    expect(standings(done).slice(0, 2)).toEqual(['100 fastest', '102 -']);
    expect(measured().filter((value) => value === 200)).toHaveLength(1);
  });
});
