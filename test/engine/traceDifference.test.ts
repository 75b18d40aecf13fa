import { expect, test } from 'vitest';
import { DIST } from '../../scripts/project';
import { OpenComparison } from '../../extension/engine/trace/difference/openComparison';
import { runCli } from '../support/cli';
import { scratchFolder } from '../support/scratch';
import { TRAINING } from '../support/traces';

const { folder, write } = scratchFolder();
const trace = (...args: string[]) => runCli({ folder, environment: process.env }, ['trace', ...args]);

// The last kernel of the second step takes 60 µs longer.
const slower = TRAINING.map((event) =>
  event.name.startsWith('nccl') ? { ...event, dur: event.dur + 60 } : event,
);
const paths = {
  old: write('old.json', JSON.stringify(TRAINING)),
  new: write('new.json', JSON.stringify(slower)),
};

test('the terminal leads with the reason, and says which file is the new one', () => {
  const { status, stdout } = trace('new.json', '--against', 'old.json', '--step', '2', '--top', '1');
  expect(status).toBe(0);
  expect(stdout).toMatch(
    /^A step takes 60.0 µs longer in the new trace \(500 µs → 560 µs, \+12%\), because `ncclDevKernel_AllReduce`/,
  );
  expect(stdout).toMatch(/New +new.json +GPU 0: 560 µs in ProfilerStep#2\n +Old +old.json/);
  expect(stdout).toMatch(/\+60.0 µs +102 µs +162 µs +1 × 102 µs +1 × 162 µs +ncclDevKernel_AllReduce\n/);
});

test('the JSON has the change in a step and its rows, and each trace can have its own step', () => {
  const { difference } = trace('new.json', '--against', 'old.json', '--json').json;
  expect(difference.totalUs).toBe(30);
  expect(difference.rows[0]).toMatchObject({ name: 'ncclDevKernel_AllReduce', deltaUs: 30 });
  expect(trace('new.json', '--against', 'old.json', '--json', '--step', '2:1').json.difference.totalUs).toBe(
    560 - 600,
  );
});

test('a file that is no trace is refused by its name', () => {
  write('notes.json', '{"a": 1}');
  const { status, stderr } = trace('new.json', '--against', 'notes.json');
  expect([status, stderr]).toEqual([2, expect.stringMatching(/notes\.json: This is not a Chrome trace/)]);
});

test('closing a comparison ends the read, and its questions are told so', async () => {
  const origin = (path: string) => ({ path, isTrusted: false });
  const comparison = new OpenComparison(DIST, { old: origin(paths.old), new: origin(paths.new) }, () =>
    comparison.close(),
  );
  await expect(comparison.ask({ kind: 'steps', isSwapped: false })).rejects.toThrow('was cancelled');
});
