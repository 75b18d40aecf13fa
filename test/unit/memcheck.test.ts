import { existsSync, readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import type { FindingContext, PlacedBuffer } from '../../extension/core/memcheck/findings';
import { judge, type ToolRun } from '../../extension/core/memcheck/verdict';
import { fixture } from '../support/bench';
import { groupFindings } from '../../extension/core/memcheck/findings';
import { ownFileOf } from '../../extension/engine/backends/python/underTool';

const read = (name: string) =>
  existsSync(fixture(`sanitizer/${name}`)) ? readFileSync(fixture(`sanitizer/${name}`), 'utf8') : '';

/** Judges what the real tool recorded, with one buffer of 128 floats at `address`. */
function judgeRecorded(name: string, address = 0n, changes: Partial<ToolRun> = {}) {
  const context: FindingContext = {
    buffers: [{ name: 'a', address, sizeBytes: 512, elementBytes: 4, scalar: 'f32' }],
    ownFile: (path) => (path.startsWith('/tmp/example/') ? path : undefined),
    kernel: { file: '/tmp/example/faults.cu', line: 5 },
  };
  const log = read(`${name}.txt`);
  return judge(
    { tool: 'memcheck', log, xml: read(`${name}.xml`), output: log, problem: undefined, ...changes },
    context,
  );
}

test.each([
  [
    'memcheck-write',
    0x7f77ba800000n,
    7,
    'Writes `a[128]`, 1 past its 128 elements, in thread (0, 0, 0) of block (1, 0, 0).',
  ],
  ['memcheck-write', 0x7f77ba800208n, 7, 'Writes `a[-2]`, 2 before its first element'],
  ['memcheck-write', 0x1000n, 7, 'Writes 4 bytes of global memory at 0x7f77ba800200, which is out of bounds'],
  ['memcheck-write-nolines', 0x7f23fc800000n, 5, 'at an unknown line'],
  ['memcheck-callee', 0x7f1c0c800000n, 11, 'Reads `a[128]`, 1 past its 128 elements, in thread (127, 0, 0)'],
  ['memcheck-misaligned', 0x7f602e800000n, 20, 'Reads 16 bytes at `a[1]`, which is not aligned to 16 bytes'],
  ['memcheck-shared', 0x4000n, 25, 'Writes 4 bytes of shared memory at 0x4400, which is out of bounds'],
  ['memcheck-trap', 0n, 4, 'Trace/breakpoint trap, in thread'],
  ['memcheck-assert', 0n, 7, 'Assertion `n == 4` failed, in thread'],
  ['memcheck-double-free', 0n, 10, 'Device-side double free'],
  ['racecheck', 0n, 32, 'This write of shared memory races with a read at line 33.'],
  ['initcheck', 0x7f9ca6800000n, 37, 'Reads `a[0]`, which nothing has written'],
  ['synccheck', 0n, 41, 'Barrier error: invalid arguments'],
])('%s is one finding, without the API errors that follow', (name, address, line, words) => {
  expect(judgeRecorded(name, address)).toMatchObject({
    verdict: 'errors',
    findings: [{ line, message: expect.stringContaining(words) }],
  });
});

test('a finding links to its caller, and counts the records behind it', () => {
  expect(judgeRecorded('memcheck-callee').findings[0]?.related).toMatchObject([
    { line: 16, note: 'called from read_in_callee' },
  ]);
  expect(judgeRecorded('initcheck').findings[0]?.count).toBe(4);
});

test('a summary of no errors, for a launch that finished, is clean', () => {
  expect(judgeRecorded('memcheck-clean')).toEqual({ tool: 'memcheck', verdict: 'clean', findings: [] });
});

test.each<[string, string, Partial<ToolRun>]>([
  ['no summary', 'no-cuda-call', {}],
  ['no output at all', 'memcheck-clean', { log: '' }],
  ['no report', 'memcheck-clean', { xml: '' }],
  ['a launch that was refused', 'memcheck-api', {}],
  ['errors that the report lacks', 'memcheck-write', { xml: read('memcheck-clean.xml') }],
  [
    'an unsupported GPU',
    'memcheck-clean',
    { log: '========= Error: Device not supported\n========= ERROR SUMMARY: 0 errors' },
  ],
  [
    'a launch that did not finish',
    'memcheck-clean',
    { problem: { kind: 'timeout', cause: 'Too slow.', remedy: 'Wait.' } },
  ],
])('with %s the verdict is inconclusive, and says what to do', (_, name, changes) => {
  expect(judgeRecorded(name, 0n, changes)).toMatchObject({
    verdict: 'inconclusive',
    problem: { remedy: expect.any(String) },
  });
});

test("a leak is the host's, and no finding", () => {
  expect(judgeRecorded('memcheck-leak').findings).toEqual([]);
});

test('a report that is cut short still gives its whole records', () => {
  const xml = read('memcheck-write.xml');
  expect(
    judgeRecorded('memcheck-write', 0n, { xml: xml.slice(0, xml.indexOf('</record>') + 40) }).findings,
  ).toHaveLength(1);
});

test("a Python finding goes to the user's file by its whole path", () => {
  const own = ['/project/a/ops.py', '/project/b/ops.py', '/project/a/only.py'];
  const paths = ['/project/b/ops.py', '/env/site-packages/x/only.py', '/copy/only.py', '/copy/ops.py'];
  expect(paths.map((path) => ownFileOf(path, own))).toEqual([
    '/project/b/ops.py',
    undefined,
    '/project/a/only.py',
    '/copy/ops.py',
  ]);
});

test('a race that is reported from both of its sides is one finding', () => {
  const side = (direction: string, line: number) => ({
    direction,
    frames: [{ func: 'k', file: '/k.cu', line }],
  });
  const race = (own: object, other: object) =>
    ({ kind: 'Analysis', text: '', ...own, racingAccesses: [other] }) as never;
  const [write, read, other] = [side('write', 6), side('read', 6), side('read', 9)];
  const context = { buffers: [], ownFile: (path: string) => path, kernel: { file: '/k.cu', line: 1 } };
  const findings = groupFindings([race(write, read), race(read, write), race(other, write)], context);
  expect(findings.map(({ message }) => message)).toEqual([
    'This write of shared memory races with a read at line 6.',
    'This read of shared memory races with a write at line 6.',
  ]);
  expect(findings.map(({ line }) => line)).toEqual([6, 9]);
});

// These logs are made up, in the words that compute-sanitizer 2026.1 prints. The XML is a recorded overrun's.
describe('a use after free', () => {
  const ADDRESS = 0x7f77ba800200n;
  const logOf = (...lines: string[]) =>
    [...lines, 'ERROR SUMMARY: 1 error'].map((line) => `========= ${line}\n`).join('');
  const outOfBounds = (place: string) =>
    logOf(`    Access to 0x${ADDRESS.toString(16)} is out of bounds`, `    and is ${place}`);
  const after = (bytes: string) =>
    outOfBounds(`${bytes} bytes after the nearest allocation at 0x7f77ba000000 of size 512 bytes`);
  const tensor = (name: string, address: bigint, freed?: PlacedBuffer['freed']): PlacedBuffer => ({
    ...{ name, address, freed },
    ...{ sizeBytes: 512, elementBytes: 4, scalar: 'float32' },
  });
  const findingsOf = (log: string, buffers: PlacedBuffer[], xml = read('memcheck-write.xml')) =>
    judge(
      { tool: 'memcheck', log, xml, output: '', problem: undefined },
      { buffers, ownFile: (path) => path, kernel: { file: '/tmp/example/faults.cu', line: 5 } },
    ).findings.map(({ line, message }) => `${line}: ${message.replace(/, in thread.*/, '')}`);

  test("in the device heap is not taken for a nearby buffer's overrun", () => {
    expect(findingsOf(outOfBounds('located in the device heap'), [tensor('a', ADDRESS - 512n)])).toEqual([
      expect.stringMatching(/^7: Use after free, or an overrun: writes 4 bytes of the device heap/),
    ]);
  });

  test('in stream order is an error, though no kernel was stopped', () => {
    const race = 'Use-after-free on allocation of size 1,024 bytes at 0x302000000';
    expect(findingsOf(logOf(race, race), [], read('memcheck-clean.xml'))).toEqual([
      '5: Use after free: an allocation of 1,024 bytes is used, and nothing orders that before its `cudaFreeAsync`.',
    ]);
  });

  test.each([
    ['x', 'earlier', '8,388,609', 'Use after free: writes 4 bytes of `x`, which has been freed'],
    ['', 'earlier', '8,388,609', 'Use after free: writes 4 bytes of a tensor that has been freed'],
    ['p[0]', 'given', '1', 'Use after free: writes 4 bytes through `p[0]`, whose tensor has been freed'],
    ['x', 'earlier', '1', 'Writes `a[128]`, 1 past its 128 elements'],
  ] as const)(
    'of the tensor "%s", freed as %s, %s bytes after a live one: %s',
    (name, freed, bytes, words) => {
      const buffers = [tensor(name, ADDRESS - 8n, freed), tensor('a', ADDRESS - 512n)];
      expect(findingsOf(after(bytes), buffers)).toEqual([`7: ${words}`]);
    },
  );
});
