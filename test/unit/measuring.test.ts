// What a run does with a session's answers, whatever the back end.
import { afterAll, describe, expect, test } from 'vitest';
import { explainNativeError } from '../../extension/core/gpu/driverErrors';
import { cancelled, Failure } from '../../extension/core/result/failure';
import type { Result } from '../../extension/core/result/result';
import { BACKENDS } from '../../extension/engine';
import { Bench, warningKinds, type BenchOptions } from '../support/bench';
import { toyBackend } from '../support/toy/backend';
import type { Behaviour, Opening } from '../support/toy/session';

let script: (opening: Opening) => Partial<Behaviour>;
let steps: string[] = [];
BACKENDS.push(
  toyBackend((opening) => ({
    timeUs: 10,
    onStep: (step) => step !== 'learn' && steps.push(step),
    ...script(opening),
  })),
);

const bench = new Bench({ memcheck: false });
afterAll(() => bench.dispose());
const file = bench.write('k.toy', 'k: n = 1');

function run(given: typeof script, options?: BenchOptions): Promise<Result> {
  [script, steps] = [given, []];
  return bench.run(file, options);
}

const FAULT = explainNativeError('CUDA_ERROR_ILLEGAL_ADDRESS', '');
const GPU_FULL = explainNativeError('CUDA_ERROR_OUT_OF_MEMORY', '1 MiB more was needed');
const CLASH = explainNativeError('KL_ADDRESS_TAKEN', '');

describe('the order of answers', () => {
  test('the time is shown before the output is verified, and gets its speedup only after that', async () => {
    await run(() => ({ referenceUs: 30 }), {
      onUpdate: ({ timing, output, reference }) =>
        steps.push(`${timing?.medianUs} ${output.verdict} ${reference?.speedup}`),
    });
    expect([...new Set(steps)]).toEqual(['load', '10 pending undefined', 'verify', 'release', '10 match 3']);
  });

  test('the time does not wait for the session to be released, and the final result does', async () => {
    let release = (): void => undefined;
    const released = new Promise<void>((resolve) => (release = resolve)).then(() => steps.push('released'));
    await run(() => ({ onStep: (step) => step === 'release' && released }), {
      onUpdate: () => {
        steps.push('shown');
        release();
      },
    });
    expect(steps).toEqual(['shown', 'released', 'shown']);
  });

  test.each([30, undefined])(
    'the time does not wait for the files that were read (reference: %s)',
    async (referenceUs) => {
      await run(() => ({ referenceUs, onStep: (step) => step === 'learn' && steps.push(step) }), {
        onUpdate: () => steps.push('shown'),
      });
      expect(steps.slice(0, 2)).toEqual(['shown', 'learn']);
    },
  );

  test('progress says by its code what is going on', async () => {
    const codes: string[] = [];
    const onProgress: BenchOptions['onProgress'] = (_, code) => codes.push(code);
    await run(() => ({ referenceUs: 30 }), {
      onProgress,
      onUpdate: () => undefined,
      baseline: { kind: 'latest' },
    });
    expect(codes).toEqual(['checking', 'comparing']);
  });
});

describe('a speedup', () => {
  test('is not given to a wrong output, which is not compared with a baseline either', async () => {
    const judgement = { output: { verdict: 'mismatch' as const }, warnings: [] };
    const result = await run(() => ({ referenceUs: 30, judgement }), { baseline: { kind: 'previous' } });
    expect([result.reference?.medianUs, result.reference?.speedup, result.baseline]).toEqual([
      30,
      undefined,
      undefined,
    ]);
  });

  test('is not given to an output that matches only on these inputs', async () => {
    const warnings = [{ kind: 'other-inputs-differ' as const, message: '', remedy: '' }];
    const result = await run(() => ({
      referenceUs: 30,
      judgement: { output: { verdict: 'match' }, warnings },
    }));
    expect([result.reference?.speedup, warningKinds(result)[0]]).toEqual([undefined, 'other-inputs-differ']);
  });
});

describe('a failure', () => {
  test.each(['reference', 'reference samples'] as const)(
    'in the %s has the kernel timed alone, and is reported',
    async (step) => {
      const result = await run(({ hasReference }) =>
        hasReference ? { referenceUs: 30, errors: { [step]: FAULT } } : {},
      );
      expect(result).toMatchObject({
        status: 'ok',
        timing: { medianUs: 10 },
        output: { verdict: 'unchecked' },
        reference: { problem: { kind: 'fault', cause: 'It accessed an illegal address.' } },
      });
      expect(steps).toEqual(['load', 'abandon', 'release', 'load', 'verify', 'release']);
    },
  );

  test('that is a cancellation is not blamed on the reference', async () => {
    const result = await run(() => ({ referenceUs: 30, errors: { 'reference samples': cancelled() } }));
    expect([result.problem?.kind, result.reference, steps]).toEqual([
      'cancelled',
      undefined,
      ['load', 'abandon', 'release'],
    ]);
  });

  test('while the output is verified takes back the time that was shown', async () => {
    const times: unknown[] = [];
    const result = await run(() => ({ referenceUs: 30, errors: { verify: FAULT } }), {
      onUpdate: ({ timing }) => times.push(timing?.medianUs),
    });
    expect([result.status, times]).toEqual(['failed', [10, undefined]]);
  });

  test('for want of memory to compare in leaves the time, and no verdict', async () => {
    const result = await run(() => ({ referenceUs: 30, errors: { verify: GPU_FULL } }));
    expect([result.timing?.medianUs, result.output.verdict]).toEqual([10, 'unchecked']);
  });

  test('that only mentions memory is not taken for a full GPU', async () => {
    const error = new Failure('launch', 'KeyError: out of memory.', 'Fix it.');
    expect((await run(() => ({ referenceUs: 30, errors: { verify: error } }))).status).toBe('failed');
  });

  test.each([
    [3, 'ok'],
    [4, 'failed'],
  ])(
    "over a capture's addresses is tried again three times: %i of them end as %s",
    async (clashes, status) => {
      let count = 0;
      const result = await run(() => (count++ < clashes ? { errors: { load: CLASH } } : {}));
      expect([result.status, count]).toEqual([status, 4]);
    },
  );

  test('that is a defect is reported as a crash, with its stack in the log', async () => {
    const result = await run(() => ({ errors: { 'kernel samples': new TypeError('oops') } }));
    expect([result.problem?.kind, bench.log]).toEqual(['crash', expect.stringContaining('TypeError: oops')]);
  });
});
