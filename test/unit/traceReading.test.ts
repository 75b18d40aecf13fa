import { mkdtempSync, readFileSync, rmSync, truncateSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { gunzipSync, gzipSync } from 'node:zlib';
import fc from 'fast-check';
import { afterAll, describe, expect, test } from 'vitest';
import { Summariser } from '../../extension/core/trace/analysis/summary';
import { nameOf } from '../../extension/core/trace/model';
import { TraceFile } from '../../extension/engine/trace/traceFile';
import { fixture } from '../support/bench';
import { drawing, kernel, readTrace } from '../support/traces';

const folder = mkdtempSync(join(tmpdir(), 'kernel-lens-traces-'));
afterAll(() => rmSync(folder, { recursive: true }));

function saved(content: string | Uint8Array): Promise<TraceFile> {
  writeFileSync(join(folder, 'trace'), content);
  return TraceFile.open(join(folder, 'trace'));
}

const named = (name: string) =>
  `{"ph": "X", "name": "${name}", "pid": 1, "tid": 1, "ts": 5, "dur": 1, "args": {"a": [1]}}`;
const meta = (pid: number, name: string, tid?: number) => ({
  ph: 'M',
  pid,
  tid,
  name: tid === undefined ? 'process_name' : 'thread_name',
  args: { name },
});

// The expected values were computed in exact decimals, by another program.
test.each([
  ['annotated-idle.json.gz', 6, 7408.192, 198.08],
  ['conv-train.json.gz', 114, 8075.608, 1793.921],
  ['jax.json.gz', 12, 1655.034, 173.822],
  ['matmul-bf16.json.gz', 6, 704.32, 519.456],
  ['two-streams.json.gz', 6, 1121.51, 950.789],
  ['proton.chrome_trace', 3, 41979.023, 22.592],
])('%s, recorded on an H200, has %i GPU events', async (name, events, spanUs, busyUs) => {
  const trace = await (await TraceFile.open(fixture(`traces/${name}`))).read();
  expect(trace.warnings).toEqual([]);
  expect(new Summariser(trace).summarise()).toMatchObject([
    { events, spanUs: expect.closeTo(spanUs, 4), busyUs: expect.closeTo(busyUs, 4) },
  ]);
});

test('wherever the chunks end, the reader agrees with JSON.parse', () => {
  const text = fc.oneof(
    fc.string({ unit: 'grapheme', maxLength: 8 }),
    fc.string({ unit: fc.constantFrom(...'"\\{}[],: \nph') }),
  );
  const event = fc.record(
    {
      ph: fc.constant('X'),
      name: text,
      cat: text,
      ts: fc.nat(1e9).map((ns) => ns / 1000),
      dur: fc.double({ min: 0, max: 1e6, noNaN: true }),
      args: fc.dictionary(text, fc.jsonValue({ maxDepth: 2 }), { maxKeys: 2 }),
    },
    { requiredKeys: ['ph', 'name', 'ts', 'dur'] },
  );
  const document = fc.record({
    before: fc.jsonValue({ maxDepth: 2 }),
    traceEvents: fc.array(event, { minLength: 1, maxLength: 3 }),
    after: text,
  });
  const holds = (json: { traceEvents: unknown }, isBare: boolean, indent: number) => {
    // The reader looks at the first 512 bytes together, so the cuts come after them.
    const bytes = Buffer.from(
      ' '.repeat(512) + JSON.stringify(isBare ? json.traceEvents : json, undefined, indent),
    );
    const parsed = JSON.parse(bytes.toString());
    const events: { name: string; cat?: string; ts: number; dur: number }[] = parsed.traceEvents ?? parsed;
    const first = Math.min(...events.map(({ ts }) => ts));
    const expected = events.map(({ name, cat = '', ts, dur }) => [
      name,
      cat,
      expect.closeTo(ts - first, 6),
      expect.closeTo(dur, 6),
    ]);
    const everyByte = Array.from({ length: bytes.length - 512 }, (_, i) => 512 + i);
    for (const cuts of [everyByte, ...everyByte.map((cut) => [cut])]) {
      const trace = readTrace(bytes, cuts);
      const read = Array.from(trace.name, (_, i) => [
        nameOf(trace, i),
        trace.names[trace.category[i]!],
        trace.startUs[i],
        trace.durationUs[i],
      ]);
      expect([read, trace.warnings]).toEqual([expected, []]);
    }
  };
  fc.assert(fc.property(document, fc.boolean(), fc.nat(2), holds), { seed: 1, numRuns: 60 });
}, 120_000);

test('times since 1970 keep their nanoseconds', () => {
  const events = ['1712867402348256.001', '1712867402348256.124'].map((ts) => `{"ph":"i","ts":${ts}}`);
  expect(readTrace(`[${events.join()}]`).startUs[1]).toBeCloseTo(0.123, 9);
});

describe('events', () => {
  test('begins and ends pair up in any order, and partly overlapping slices get their own row', () => {
    const event = (ph: string, name: string, ts: number, dur?: number) => ({ ph, name, ts, dur, tid: 1 });
    const trace = readTrace([
      event('E', '', 10),
      event('X', 'partly', 8, 6),
      event('B', 'inner', 2),
      event('i', 'mark', 3),
      event('B', 'outer', 0),
      event('E', 'inner', 5),
    ]);
    expect(drawing(trace)).toEqual(['[thread 1]', 'outer 0+10', ' inner 2+3', '  mark 3+0', ' partly 8+6']);
    expect(trace.parent[1]).toBe(-1);
  });

  test('async events pair by id across threads, and counters keep their values', () => {
    const trace = readTrace([
      { ph: 'b', name: 'copy', cat: 'io', id: '0xa', ts: 0, tid: 1 },
      { ph: 'b', name: 'copy', cat: 'io', id: '0xb', ts: 1, tid: 1 },
      { ph: 'e', name: 'copy', cat: 'io', id: '0xa', ts: 4, tid: 2 },
      { ph: 'e', name: 'copy', cat: 'io', id: '0xb', ts: 9, tid: 2 },
      { ph: 'C', name: 'memory', ts: 7, args: { used: '3' } },
      { ph: 'C', name: 'memory', ts: 2, args: { used: 8 } },
    ]);
    expect(drawing(trace)).toEqual(['[async io]', 'copy 0+4', ' copy 1+8', '[memory used]']);
    expect(trace.tracks[1]?.counter).toMatchObject({
      timesUs: Float64Array.of(2, 7),
      values: Float64Array.of(8, 3),
    });
  });

  test("the profiler's own work is named as such", () => {
    const { tracks } = readTrace([{ ...kernel('Activity Buffer Request', 0, 1), cat: 'overhead', pid: -1 }]);
    expect(tracks.map(({ group }) => group)).toEqual(['Profiler overhead']);
  });

  test('an event of no process or thread says so', () => {
    const { tracks } = readTrace([{ ph: 'i', name: 'Record Window End', ts: 0, pid: '', tid: '' }]);
    expect(tracks).toMatchObject([{ group: 'No process', label: 'no thread' }]);
  });

  test('nothing is left out without a warning', () => {
    const events = [
      {},
      { ph: 'E', ts: 1, tid: 1 },
      { ph: 'B', ts: 2 },
      { ph: 'X', dur: 1 },
      { ph: 'X', ts: 1, dur: -1 },
      { ph: 'O', ts: 1 },
      { name: 'x' },
    ];
    const trace = readTrace(`${JSON.stringify(events).slice(0, -1)}, {"ph": oops oops}, ${named('last')}]`);
    expect([trace.events, trace.names.includes('last')]).toEqual([9, true]);
    expect(trace.warnings.map((warning) => warning.replace('1 event is ', '')).sort()).toEqual([
      'drawn to the end of the trace for want of an end.',
      'left out as an end without a beginning.',
      'left out as too damaged to read.',
      'left out for the phase "O", which is not drawn.',
      'left out for want of a phase.',
      'left out for want of a time.',
      'shown as instant for want of a valid duration.',
    ]);
  });

  test.each(['tab\tand\nnewline\x01', 'say "hi"', 'f("a", "b")', 'odd " one', 'C:\\data\\new', 'ends in \\'])(
    'the unescaped name %j is read as it is',
    (name) => {
      const text = `[${[named('first'), named(name), named('last')].join(',\n')}]`;
      const trace = readTrace(text);
      expect(Array.from(trace.name, (_, i) => nameOf(trace, i))).toEqual(['first', name, 'last']);
    },
  );

  test('a stray quote in the arguments costs no event', () => {
    const trace = readTrace(
      `[{"args": {"note": "6" wide", "correlation": 4}, "ph": "X", "name": "a", "ts": 1, "dur": 1}, ${named('b')}]`,
    );
    expect(Array.from(trace.name, (_, i) => nameOf(trace, i))).toEqual(['a', 'b']);
  });

  test.each([0, 1])(
    'a kernel at time 0 among times since 1970, as event %i, is left out with a warning',
    (position) => {
      const events = [kernel('a', 1.7e15, 1.7e15 + 10), kernel('b', 1.7e15 + 15, 1.7e15 + 20)].toSpliced(
        position,
        0,
        kernel('zero', 0, 0),
      );
      const trace = readTrace(events);
      expect([drawing(trace), trace.warnings]).toEqual([
        ['[stream 7]', 'a 0+10', 'b 15+5'],
        [expect.stringContaining('a time of 0')],
      ]);
    },
  );

  test.each([
    `[${named('a')},\n{"ph": "X", "ts": 1, "args": {"a": 1,\n${named('b')}]`,
    `{"traceEvents": [${named('a')}, ${named('b')}, null], "deviceProperties": [{"id": 0}, {"id": 1}]}`,
  ])('damage costs only its own event, in file %#', (text) => {
    const trace = readTrace(text);
    expect([trace.events, trace.name.length, trace.warnings]).toEqual([
      3,
      2,
      ['1 event is left out as too damaged to read.'],
    ]);
  });

  test('a stray backslash ahead of the events does not hide them', () => {
    expect(readTrace(`{"traceName": "C:\\logs\\","traceEvents": [${named('a')}]}`).name).toHaveLength(1);
  });

  test('bad UTF-8 is replaced', () => {
    expect(nameOf(readTrace(Buffer.from(`[${named('caf\xe9')}]`, 'latin1')), 0)).toBe('caf\ufffd');
  });
});

describe('GPU work', () => {
  const x = (pid: number | string, tid: number | string, more = {}) => ({
    ph: 'X',
    name: 'k',
    pid,
    tid,
    ts: '10',
    dur: '5',
    ...more,
  });

  test.each([
    [
      'PyTorch of 2021',
      [
        x(0, 'stream 7', { cat: 'Kernel' }),
        x(0, 'stream 7', { cat: 'Memcpy' }),
        x(9, '9', { cat: 'Runtime' }),
      ],
      [2],
    ],
    [
      'PyTorch',
      [
        x(0, 7, { cat: 'kernel' }),
        x(0, 7, { cat: 'gpu_user_annotation' }),
        x(0, -1, { cat: 'cuda_sync' }),
        x(1, 7, { cat: 'gpu_memset' }),
      ],
      [1, 1],
    ],
    [
      'XLA',
      [
        x(1, 1),
        x(1, 2),
        x(2, 1),
        meta(1, '/device:GPU:0'),
        meta(1, 'Stream #7(Compute)', 1),
        meta(1, 'XLA Ops', 2),
        meta(2, '/host:CPU'),
      ],
      [1],
    ],
    [
      'TensorFlow 1',
      ['stream:all', 'stream:12', 'stream:13', 'memcpy'].flatMap((row, pid) => [
        meta(pid, `/gpu:0/${row} Compute`),
        x(pid, 0, { cat: 'Op' }),
      ]),
      [2],
    ],
    ["ROCm's rpd", [{}, meta(2, 'GPU2'), x('2', '0'), x('2', '0', { name: 'Barrier' }), x('77', '77')], [1]],
    [
      'ONNX Runtime',
      [x(5, 5, { cat: 'Node' }), x(5, 5, { cat: 'Session' }), x(5, -1, { cat: 'Kernel' })],
      [1],
    ],
  ])('is told from the rest in a trace of %s', (_, events, counts) => {
    expect(readTrace(events).devices.map(({ work }) => work.length)).toEqual(counts);
  });
});

describe('files', () => {
  const plain = gunzipSync(readFileSync(fixture('traces/conv-train.json.gz'))).toString();
  const clean = drawing(readTrace(plain));

  test.each([
    ['gzipped', gzipSync(plain)],
    ['with a BOM and CRLF', `\ufeff${plain.replaceAll('\n', '\r\n')}`],
    ['as UTF-16', Buffer.from(`\ufeff${plain}`, 'utf16le')],
  ])('one saved %s gives the same trace, and its arguments on demand', async (_, content) => {
    const file = await saved(content);
    const trace = await file.read();
    expect([drawing(trace), trace.warnings]).toEqual([clean, []]);
    expect(await file.argumentsAt(trace.offset[trace.devices[0]!.work.at(-1)!]!)).toContainEqual([
      'stream',
      '7',
    ]);
  });

  test('a gzip with text after it keeps all its events', async () => {
    expect(
      drawing(await (await saved(Buffer.concat([gzipSync(plain), Buffer.from('garbage\n')]))).read()),
    ).toEqual(clean);
  });

  test('arguments with a stray quote are shown as they are', async () => {
    const args = `{"note": "5" disk", "dims": [${'[64, 3, 224], '.repeat(9)}[]]}`;
    const file = await saved(`[{"ph": "i", "ts": 1, "args": ${args}}]`);
    expect(await file.argumentsAt((await file.read()).offset[0]!)).toEqual([['args', args]]);
  });

  test('a 64-bit argument keeps its digits', async () => {
    const file = await saved('[{"ph": "i", "ts": 1, "args": {"address": 18446744073709551615}}]');
    expect(await file.argumentsAt((await file.read()).offset[0]!)).toEqual([
      ['address', '18446744073709551615'],
    ]);
  });

  test.each([
    ['plain', Buffer.from(plain)],
    ['gzipped', gzipSync(plain)],
  ])('a %s one that is cut short shows what is there, and says so', async (_, bytes) => {
    const trace = await (await saved(bytes.subarray(0, Math.floor(0.7 * bytes.length)))).read();
    expect(trace.events).toBeGreaterThan(400);
    expect(trace.warnings).toContain('The file is cut short. What it holds is shown.');
  });

  test('cut at any byte, a trace keeps its whole events', () => {
    const text = JSON.stringify({ traceEvents: [kernel('a', 0, 1), kernel('b', 2, 3)] });
    for (let cut = text.indexOf('}},') + 2; cut < text.length; cut++) {
      const trace = readTrace(text.slice(0, cut));
      expect([trace.name.length, trace.warnings]).toEqual([
        cut < text.length - 2 ? 1 : 2,
        ['The file is cut short. What it holds is shown.'],
      ]);
    }
  });

  test.each([
    ['', 'an empty file'],
    ['\n\x05\x08\x01', 'a protobuf'],
    ['<html>', 'HTML'],
    ['a,b\n1,2', 'plain text'],
    ['{"schema": "1.0.1", "nodes": []}', 'a PyTorch execution trace'],
    ['{"name": "x"}', 'whose keys include "name"'],
    ['[{"frame": {}, "children": []}]', 'a Proton call tree'],
    ['[1, 2, 3]', 'whose items are not events'],
  ])('%j is refused as %s', async (content, looks) => {
    await expect((await saved(content)).read()).rejects.toThrow(looks);
  });

  test.each(['SQLite format 3\0', 'NVIDIA Tegra Profiler'])(
    'a gzipped %j is to be unpacked',
    async (start) => {
      await expect((await saved(gzipSync(start))).read()).rejects.toThrow(/Nsight Systems.* Unpack it/);
    },
  );

  test.each([
    ['nested over', () => `[{"ph": "X", "args": ${'['.repeat(1e6)}`],
    ['nested over', () => `{"other": ${'['.repeat(1e6)}`],
    ['one event is over', () => `[{"ph": "X", "name": "${'x'.repeat(40 << 20)}`],
    [
      'times its size',
      () => Buffer.concat([gzipSync('[{}'), ...Array(2000).fill(gzipSync(Buffer.alloc(16 << 20, ' ')))]),
    ],
  ])('one that is past a limit is refused: %s', async (words, content) => {
    await expect((await saved(content())).read()).rejects.toThrow(words);
  });

  test('one over the size limit is refused unread', async () => {
    await saved('[');
    truncateSync(join(folder, 'trace'), 9 * 2 ** 30);
    await expect((await TraceFile.open(join(folder, 'trace'))).read()).rejects.toThrow('over 8 GiB');
  });
});
