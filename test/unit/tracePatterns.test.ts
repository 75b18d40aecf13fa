// An event that repeats an earlier one's text is read by that one's pattern, and not scanned.
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { argumentsOf, indices, nameOf } from '../../extension/core/trace/model';
import { EventScanner } from '../../extension/core/trace/reading/eventScanner';
import { KeptArguments } from '../../extension/core/trace/reading/keptArguments';
import { Names } from '../../extension/core/trace/reading/names';
import { Patterns } from '../../extension/core/trace/reading/patterns';
import { sortByColumns } from '../../extension/core/trace/reading/sorting';
import { readTrace } from '../support/traces';

/** For each event in turn, whether a pattern of the earlier ones read it. */
function readByPattern(events: readonly string[]): boolean[] {
  const scanner = new EventScanner(new Names(), new KeptArguments());
  const patterns = new Patterns(scanner.event);
  return events.map((text) => {
    const bytes = new TextEncoder().encode(`${text}"`);
    const end = bytes.length - 1;
    if (patterns.read(bytes, new DataView(bytes.buffer), 0, end) === end) return true;
    scanner.scan(bytes, 0, end, true);
    if (scanner.blanks) patterns.learn(bytes, 0, end, scanner.blanks);
    return false;
  });
}

const event = (name: string, ts: string, args: string) =>
  `{"ph": "X", "name": "${name}", "pid": 1, "ts": ${ts}, "dur": 2, "args": {${args}}}`;

test('an event fits a pattern if it differs only in plain numbers and in text that is not kept', () => {
  const cases: [string, boolean][] = [
    [event('mm', '1.5', '"Input Dims": [[2]], "src": "0x1", "parent": 1'), false],
    [event('mm', '1234567', '"Input Dims": [[2]], "src": "a\\"b", "parent": 23.5'), true],
    [event('mm', '3', '"Input Dims": [[3]], "src": "", "parent": 1'), false],
    [event('mm', '3', '"Input Dims": [[2]], "src": "", "parent": null'), false],
    [event('mm2', '3', '"Input Dims": [[2]], "src": "", "parent": 1'), false],
    [event('mm', '3e2', '"Input Dims": [[2]], "src": "", "parent": 1'), false],
    [event('mm', '4', '"Input Dims": [[2]], "src": "", "parent": null'), true],
    [event('mm', '4', '"Input Dims": [[3]], "src": "", "parent": 7'), true],
  ];
  expect(readByPattern(cases.map(([text]) => text))).toEqual(cases.map(([, fits]) => fits));
});

test('every one of many similar names keeps its own pattern', () => {
  const names = fc.uniqueArray(fc.string({ unit: fc.constantFrom(...'ab1qé'), maxLength: 12 }), {
    maxLength: 40,
  });
  fc.assert(
    fc.property(names, (all) => {
      const events = all.map((name) => event(name, '1', ''));
      expect(readByPattern([...events, ...events])).toEqual([
        ...all.map(() => false),
        ...all.map(() => true),
      ]);
    }),
    { seed: 1 },
  );
});

test('events that are nearly alike are read as JSON.parse reads them, wherever a chunk ends', () => {
  const number = fc.constantFrom('0', '7', '70', '7.25', '7e1', '-7', '-0.5', '"7"', '12345678901');
  const text = fc.constantFrom('"a"', '"a1"', '"a\\\\"', '"a\\", 1"', '"é"', '""');
  const alike = fc
    .tuple(
      text,
      number,
      number,
      fc.oneof(number, text, fc.constant('null')),
      fc.nat(2),
      fc.integer({ min: -2, max: 2 }),
    )
    .map(
      ([name, ts, bytes, unused, size, change]) =>
        `{"ph":"i","name":${size === 0 ? '"[memory]"' : name},"ts":${ts},"args":{"x":${unused},"bytes":${bytes},` +
        `"Input Dims":[[${size}]],"Device Type":0,"Device Id":-1,"Bytes":${change}}}`,
    );
  fc.assert(
    fc.property(
      fc.array(alike, { minLength: 20, maxLength: 200, size: 'max' }),
      fc.nat(2000),
      (events, cut) => {
        const json = `[${events.join(',\n')}]`;
        const parsed: { name: string; ts: number; args: Record<string, unknown> }[] = JSON.parse(json);
        const trace = readTrace(json, [cut]);
        const changes = new Map(Array.from(trace.memory.slice, (slice, i) => [slice, trace.memory.bytes[i]]));
        expect(
          parsed.map((_, i) => [
            nameOf(trace, i),
            trace.startUs[i]! + trace.originUs,
            argumentsOf(trace, i),
            changes.get(i),
          ]),
        ).toEqual(
          parsed.map(({ name, ts, args }) => [
            name,
            Number(ts),
            { bytes: Number(args.bytes), inputDims: args['Input Dims'] },
            name === '[memory]' ? args.Bytes : undefined,
          ]),
        );
      },
    ),
    { numRuns: 50, seed: 1 },
  );
});

test("sorting by columns agrees with the language's stable sort", () => {
  fc.assert(
    fc.property(fc.array(fc.tuple(fc.nat(9), fc.nat(2)), { maxLength: 100, size: 'max' }), (rows) => {
      const [rising, falling] = [0, 1].map((column) => Float64Array.from(rows, (row) => row[column]!));
      expect([...sortByColumns(indices(rows.length), rising!, falling)]).toEqual(
        [...rows.keys()].sort((a, b) => rows[a]![0] - rows[b]![0] || rows[b]![1] - rows[a]![1]),
      );
    }),
    { seed: 1 },
  );
});
