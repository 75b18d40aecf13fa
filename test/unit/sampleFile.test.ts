import { mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, test } from 'vitest';
import type { Timing } from '../../extension/core/result/result';
import { Secrets } from '../../extension/core/result/secrets';
import type { Prepared } from '../../extension/engine/backends/prepared';
import { PointRecord } from '../../extension/engine/sweep/points';
import { SampleFile } from '../../extension/engine/sweep/sampleFile';
import { referenceOf, timingOf } from '../support/sweeps';
import { toyBackend } from '../support/toy/backend';

const folder = mkdtempSync(join(tmpdir(), 'kernel-lens-test-'));
afterAll(() => rmSync(folder, { recursive: true }));

const isInMemory = (timing: Timing | undefined) =>
  Array.isArray(Object.getOwnPropertyDescriptor(timing, 'samplesUs')?.value);

test('samples past the room in memory go to a file without a name, and give the same JSON', () => {
  const file = new SampleFile(folder, 4);
  const timings = [[1, 2, 3], [0.1, 1e-9, 4096.032], [], [7.5]].map((samplesUs) =>
    timingOf(1, { samplesUs }),
  );
  const json = JSON.stringify(timings);
  for (const timing of [...timings, timings[1]!]) file.moveOut(timing);
  expect(timings.map(isInMemory)).toEqual([true, false, false, false]);
  expect(JSON.stringify(timings)).toBe(json);
  expect(readdirSync(folder)).toEqual([]);
});

test('samples stay in memory if no file can be made', () => {
  const timing = timingOf(1, { samplesUs: [1, 2] });
  new SampleFile(join(folder, 'absent'), 0).moveOut(timing);
  expect([isInMemory(timing), timing.samplesUs]).toEqual([true, [1, 2]]);
});

test("a point's result holds neither its own samples nor its reference's, however often it is assembled", () => {
  const source = toyBackend().read('/k.toy', new Map([['/k.toy', 'k: tile = 1']]));
  const benchmark = source.benchmarksOf(source.kernels[0]!)[0]!;
  const point = new PointRecord(
    { benchmark, secrets: new Secrets(), createdAt: '' },
    new SampleFile(folder, 0),
  );
  const timing = timingOf(1, { samplesUs: [1, 2] });
  const reference = referenceOf(3, { timing: timingOf(3, { samplesUs: [3, 4] }) });
  const prepared = { benchmark, report: {} } as Prepared;
  point.add({ measurement: { prepared, report: { status: 'ok', timing, reference } } });
  for (const isCounting of [true, false]) {
    point.add({ isCounting });
    const timings = [point.result.timing, point.result.reference?.timing];
    expect(timings.map((each) => [isInMemory(each), each?.samplesUs])).toEqual([
      [false, [1, 2]],
      [false, [3, 4]],
    ]);
  }
});
