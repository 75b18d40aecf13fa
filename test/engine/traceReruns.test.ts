import { appendFileSync, renameSync, rmSync, utimesSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { gzipSync } from 'node:zlib';
import { expect, onTestFinished, test, vi } from 'vitest';
import type { TraceMessage } from '../../extension/core/protocol/trace';
import { OpenTrace } from '../../extension/engine/trace/openTrace';
import { TraceFile } from '../../extension/engine/trace/traceFile';
import { DIST } from '../../scripts/project';
import { scratchFolder } from '../support/scratch';
import { kernel } from '../support/traces';

const { write } = scratchFolder();
const CHANGED = [['args', '(the file has changed since it was opened)']];

/** A trace of kernels of 1 µs, back to back. */
const run = (count: number): Buffer =>
  Buffer.from(
    JSON.stringify({ traceEvents: Array.from({ length: count }, (_, i) => kernel('k', i, i + 1, i)) }),
  );

function wordsOf(message: TraceMessage): string[] {
  if (message.kind === 'trace-reread') return [`read ${message.outline.events}`];
  if (message.kind === 'trace-file') return [message.state.kind];
  return message.kind === 'trace-answer' ? [message.problem ? 'failed' : 'answered'] : [];
}

async function open(path: string, outcome = 'answered') {
  const messages: TraceMessage[] = [];
  const trace = new OpenTrace(
    DIST,
    () => ({ path, isTrusted: false }),
    (message) => messages.push(message),
  );
  onTestFinished(() => trace.close());
  const until = (words: string): Promise<void> =>
    vi.waitFor(() => expect(messages.flatMap(wordsOf).at(-1)).toBe(words), 60_000);
  const busyUs = async (): Promise<unknown> => {
    messages.length = 0;
    trace.ask(2, { kind: 'summary' });
    await until('answered');
    return (messages.at(-1) as { answer: { busyUs: number }[] }).answer[0]!.busyUs;
  };
  trace.ask(1, { kind: 'open' });
  await until(outcome);
  return { trace, until, busyUs };
}

test.each([
  ['plain', run],
  ['gzipped', (count: number): Buffer => gzipSync(run(count))],
])(
  'a %s trace that is half written leaves the earlier run in place until it is whole',
  async (name, bytesOf) => {
    const path = write(name, bytesOf(3));
    const { until, busyUs } = await open(path);
    const next = bytesOf(500);
    writeFileSync(path, next.subarray(0, next.length >> 1));
    await until('incomplete');
    expect(await busyUs()).toBe(3);
    appendFileSync(path, next.subarray(next.length >> 1));
    await until('read 500');
    expect(await busyUs()).toBe(500);
  },
);

test('a trace is followed through a rename, the removal of its folder, and an empty file', async () => {
  const path = write('logs/trace.json', run(3));
  const { until, busyUs } = await open(path);
  renameSync(write('next.json', run(4)), path);
  await until('read 4');
  rmSync(dirname(path), { recursive: true });
  await until('deleted');
  write('logs/trace.json', '');
  await until('unreadable');
  expect(await busyUs()).toBe(4);
  writeFileSync(path, run(5));
  await until('read 5');
});

test('a trace that could not be opened is shown once it can, even in part', async () => {
  const path = write('late.json', '');
  const { until } = await open(path, 'failed');
  writeFileSync(path, run(2).subarray(0, -2));
  await until('read 2');
});

test('what a crashed rerun left is shown on request', async () => {
  const path = write('crashed.json', run(3));
  const { trace, until, busyUs } = await open(path);
  writeFileSync(path, run(7).subarray(0, -2));
  await until('incomplete');
  trace.showIncomplete();
  expect(await busyUs()).toBe(7);
});

test('arguments are not read from a replacement of the same size and date', async () => {
  const [path, other] = [
    write('same.json', run(1)),
    write('other.json', run(1).toString().replace('n":0', 'n":9')),
  ];
  for (const own of [path, other]) utimesSync(own, 1000, 1000);
  const file = await TraceFile.open(path);
  const offset = (await file.read()).offset[0]!;
  expect(await file.argumentsAt(offset)).toEqual([['correlation', '0']]);
  renameSync(other, path);
  expect(await file.argumentsAt(offset)).toEqual(CHANGED);
});
