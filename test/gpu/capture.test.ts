import { readdirSync } from 'node:fs';
import { afterAll, expect, test } from 'vitest';
import type { Result } from '../../extension/core/result/result';
import { Captures } from '../../extension/engine/store/captures';
import { Bench, warningKinds } from '../support/bench';
import { processesWith } from '../support/processes';
import { captureMode, PROGRAM_FILE, runEdited } from '../support/program';

const bench = new Bench({ memcheck: false });
afterAll(() => bench.dispose());

const CHECKED = { settings: { memcheck: true } };
const said = ({ message }: Result) => message + bench.log;
const isExact = ({ output }: Result) => output.compared?.every(({ worstError }) => worstError === 0);

test.each([
  ['cudaMalloc', 'scale', '', 'clean'],
  ['a struct with a table of pointers', 'tabled', 'tabled', 'clean'],
  ['constant memory', 'weighted', 'weighted', 'clean'],
  ['a counter that must be reset', 'counted', 'counted', 'clean'],
  ['a tensor map', 'mapped', 'mapped', 'clean'],
  ['stream-ordered memory', 'scale', 'ordered', 'clean'],
  ['virtual memory', 'scale', 'virtual', 'inconclusive'],
  ['pitched memory', 'pitched', 'pitched', 'clean'],
  ['parts of one allocation', 'scale', 'arena', 'inconclusive'],
  ['the driver API', 'scale', 'driver', 'clean'],
  ['a cooperative grid', 'together', 'together', 'clean'],
])(
  'a launch with %s replays bit for bit, and tells a right edit from a wrong one',
  async (_, kernel, mode, verdict) => {
    const result = await captureMode(bench, kernel, mode, CHECKED);
    console.log(mode, result.capture?.isMoved, result.message);
    expect([result.output.verdict, isExact(result), result.memcheck.verdict], said(result)).toEqual([
      'match',
      true,
      verdict,
    ]);
    const right = await runEdited(bench, kernel, '2 * x[i]', '(x[i] + x[i])');
    const wrong = await runEdited(bench, kernel, '2 * x[i]', '2.01f * x[i]');
    expect([right.output.verdict, wrong.output.verdict], said(right)).toEqual(['match', 'mismatch']);
  },
);

test("an edit to a variable's initial value is not hidden by the capture", async () => {
  const result = await runEdited(bench, 'weighted', 'untouched[1] = {3}', 'untouched[1] = {4}');
  expect(result.output.verdict, said(result)).toBe('mismatch');
});

test.each(['hot', 'batch', 'graph'] as const)('a counter is put back in the %s mode too', async (mode) => {
  const result = await bench.run(PROGRAM_FILE, { kernel: 'counted', settings: { mode } });
  expect([result.output.verdict, result.timing?.restored.toSorted()], said(result)).toEqual([
    'match',
    ['arrived', 'y'],
  ]);
});

test('a replay is swept, and a grid that misses part of the output is no win', async () => {
  const { results } = await bench.sweep(PROGRAM_FILE, { kernel: 'weighted', set: ['grid=sweep(256, 128)'] });
  expect(results.map(({ output }) => output.verdict)).toEqual(['match', 'mismatch']);
});

test('a program that hangs and is cancelled leaves no process and no folder', async () => {
  const { problem } = await captureMode(bench, 'sparse', 'endless', { signal: AbortSignal.timeout(3000) });
  const { folder } = new Captures(bench.environment);
  const unfinished = readdirSync(folder).filter((name) => name.startsWith('scratch'));
  expect([problem?.kind, processesWith(folder), unfinished]).toEqual(['cancelled', [], []]);
});

test('a replay is traced', async () => {
  const { trace } = await bench.run(PROGRAM_FILE, { kernel: 'tabled', recordTrace: true });
  expect([trace?.problem, trace?.path]).toEqual([undefined, expect.stringContaining('tabled')]);
});

test('an edit that overruns a buffer by one element is caught at its line', async () => {
  await captureMode(bench, 'scale', '');
  const { memcheck, message } = await runEdited(
    bench,
    'scale',
    'if (i < n) y[i] =',
    'if (i < n) y[i + 1] =',
    CHECKED,
  );
  expect(memcheck.findings, message).toMatchObject([
    {
      file: PROGRAM_FILE,
      line: 16,
      message: expect.stringContaining('`y[65536]`, 1 past its 65,536 elements'),
    },
  ]);
});

test('a sum of atomics is recognised, and still tells a wrong edit', async () => {
  const result = await captureMode(bench, 'summed', 'summed');
  expect([result.output.verdict, warningKinds(result)], said(result)).toEqual([
    'match',
    expect.arrayContaining(['unrepeatable']),
  ]);
  expect((await runEdited(bench, 'summed', '2 * x[i]', '2.01f * x[i]')).output.verdict).toBe('mismatch');
});

test('a list in the order of arrival is neither right nor wrong', async () => {
  const result = await captureMode(bench, 'appended', 'appended');
  expect([result.status, result.output.verdict], said(result)).toEqual(['ok', 'unchecked']);
});

test.each([
  ['scale', 'pinned', '`x` is in pinned host memory'],
  ['scale', 'managed', '`x` is in managed memory'],
  ['scale', 'graph', 'only inside a CUDA graph'],
  ['textured', 'textured', 'uses a texture'],
  ['scale', 'summed', 'It launched `summed`'],
  ['scale', 'crash', 'was ended by SIGABRT'],
])('%s is not replayed from the mode %s', async (kernel, mode, reason) => {
  const { status, message } = await captureMode(bench, kernel, mode);
  expect([status, message]).toEqual(['needs-launch', expect.stringContaining(reason)]);
});
