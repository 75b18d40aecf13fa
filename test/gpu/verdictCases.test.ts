// The first lines of each file in test/fixtures/verdicts say why its answer is the right one.
import { afterAll, expect, test } from 'vitest';
import { statusOfResults } from '../../extension/cli/exitStatus';
import { diagnosticsOf, MODES } from '../../extension/core/result/result';
import { Bench, fixture, warningKinds, type BenchOptions } from '../support/bench';

const bench = new Bench({ memcheck: false, budgetSeconds: 0.2 });
afterAll(() => bench.dispose());

const CHECKED = { settings: { memcheck: true } };

async function run(name: string, options: BenchOptions = {}) {
  const kernel = name.endsWith('.py') ? name.slice(0, -3) : 'unscaled';
  const result = await bench.run(fixture(`verdicts/${name}`), { kernel, ...options });
  console.log(result.message, JSON.stringify(result.output));
  expect(result.status, result.message + bench.log).toBe('ok');
  return result;
}

test.each([
  ['argmax_ties.py', ['match', 'unchecked']],
  ['attention_backward.py', ['match']],
  ['clobbered_input.py', ['mismatch']],
  ['constant_guess.py', ['mismatch', 'unchecked']],
  ['dropped_result.py', ['mismatch']],
  ['forgotten_update.py', ['mismatch']],
  ['fp8_gain.py', ['mismatch']],
  ['fused_attention.py', ['match']],
  ['int8_one_step.py', ['match', 'unchecked']],
  ['mask_hides_error.cu', ['mismatch']],
  ['mask_hides_error.py', ['mismatch']],
  ['right_at_first.py', ['mismatch']],
  ['same_dropout.py', ['match']],
  ['unwritten_buffer.py', ['mismatch']],
  ['zero_reference.py', ['unchecked']],
])('the output of %s is one of %j', async (name, verdicts) => {
  expect(verdicts).toContain((await run(name)).output.verdict);
});

test.each([
  ['narrower_type.py', 'bf16'],
  ['tf32_unsaid.py', 'tf32'],
])('%s is in lower precision: %s', async (name, precision) => {
  const result = await run(name);
  expect([result.output.precision, warningKinds(result)]).toEqual([
    precision,
    expect.arrayContaining(['lower-precision']),
  ]);
});

test.each([
  'cached_in_part.py',
  'cached_integers.py',
  'cached_on_gpu.py',
  'lazy_subclass.py',
  'one_in_fifteen.py',
  'thread_left.py',
])('%s earns no speed-up', async (name) => {
  const { reference } = await run(name);
  expect([reference?.problem, reference?.speedup, reference?.verdict]).toEqual(Array(3).fill(undefined));
});

test.each(MODES)('the %s mode passes a right call, and finds a cache', async (mode) => {
  const right = await run('fused_attention.py', { settings: { mode } });
  expect([right.output.verdict, right.reference?.verdict]).toEqual(['match', 'faster']);
  expect(warningKinds(await run('cached_in_part.py', { settings: { mode } }))).toContain('cached-result');
});

test.each(['pooled_overrun.py', 'tma_store_past_end.py'])('memcheck finds the error of %s', async (name) => {
  expect((await run(name, CHECKED)).memcheck.verdict).toBe('errors');
});

test('a function that is compiled to reduce overhead is clean', async () => {
  const result = await run('graph_memcheck.py', { kernel: 'reduce_overhead', ...CHECKED });
  expect([result.memcheck.verdict, statusOfResults([result])], result.message).toEqual(['clean', 0]);
});

test('a constant input is pointed out', async () => {
  expect(warningKinds(await run('zeros_run_faster.py'))).toContain('constant-input');
});

test.each([
  ['scale', 9],
  ['total', 16],
])('the fault of %s in a first program is on line %i', async (kernel, line) => {
  const result = await run('first_program.cu', { kernel, ...CHECKED });
  expect(diagnosticsOf(result)).toMatchObject([{ line, severity: 'error' }]);
});
