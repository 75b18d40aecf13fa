import { mkdirSync, readFileSync, symlinkSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { afterAll, describe, expect, onTestFinished, test } from 'vitest';
import { resultSchema, type Result } from '../../extension/core/result/result';
import { parseSettings } from '../../extension/core/settings';
import { launchesToRecord } from '../../extension/core/trace/recording';
import { findCupti } from '../../extension/engine/tools/toolchain';
import { toolchain } from '../../scripts/requirements';
import { workersOf } from '../support/processes';
import { recordedTrace } from '../support/recordedTrace';
import { kernelNamed, STAND_IN_ENVIRONMENT, standInBench } from '../support/standIn';

const bench = standInBench();
afterAll(() => bench.dispose());

const TIMED = { status: 'ok', timing: { medianUs: expect.closeTo(20, 1) } };

describe('a recording', () => {
  test("is a Chrome trace of the stand-in's 20 µs launches, without the harness's fill", async () => {
    const result = await bench.runText(kernelNamed('scale', 'rand(128)'), { recordTrace: true });
    const { file, kernels, calls, flows, metadata } = recordedTrace(result);
    expect(resultSchema.parse(result)).toMatchObject({ ...TIMED, trace: { launches: 200 } });
    expect(basename(result.trace!.path!)).toBe('scale.trace.json');
    expect(dirname(dirname(result.trace!.path!))).toBe(join(bench.folder, 'home/cache'));
    expect(file).toMatchObject({
      displayTimeUnit: 'ns',
      deviceProperties: [{ id: 0, name: 'Fake GPU 0 (test stand-in)' }],
      kernelLens: { version: 1, launches: 200 },
    });
    expect(file.kernelLens.unprofiledWallUs).toBeGreaterThan(0);

    expect(kernels.map(({ name }) => name)).toEqual(Array(200).fill('scale'));
    // Timestamps that became doubles too early would be off by up to 0.256 µs.
    expect(new Set(kernels.map(({ dur }) => dur))).toEqual(new Set([19.936, 19.968, 20, 20.032, 20.064]));
    expect(calls.map(({ name }) => name)).toEqual([
      ...Array(200).fill('cuLaunchKernelEx'),
      'cuStreamSynchronize',
    ]);
    const { pid, tid, args } = calls[0]!;
    expect(kernels[0]).toMatchObject({
      ph: 'X',
      pid: 0,
      tid: 13,
      ts: 2,
      args: { correlation: args.correlation, stream: 13, grid: [8, 1, 1], block: [32, 1, 1] },
    });
    expect(flows).toHaveLength(400);
    expect(flows.slice(0, 2)).toMatchObject([
      { ph: 's', id: args.correlation, pid, tid, ts: 0 },
      { ph: 'f', id: args.correlation, pid: 0, tid: 13, ts: 2, bp: 'e' },
    ]);
    expect(metadata.map((event) => event.args.name)).toEqual(['Host', `thread ${tid}`, 'GPU 0', 'stream 13']);
  });

  test('comes after the time and before memcheck', async () => {
    const seen: string[] = [];
    await bench.runText(kernelNamed('fill'), {
      recordTrace: true,
      settings: { memcheck: true },
      onProgress: (stage) => seen.push(stage),
      onUpdate: ({ trace, memcheck }: Result) =>
        seen.push(`${trace ? 'trace' : 'time'}, ${memcheck.verdict}`),
    });
    expect(seen).toEqual([
      'Compiling',
      'Timing',
      'time, pending',
      'Recording',
      // Again once it has the GPU, for which it may have waited.
      'Recording',
      'trace, pending',
      'Running memcheck',
      'trace, clean',
    ]);
  });

  test('leaves the timing worker warm and free of CUPTI, and no other worker', async () => {
    expect((await bench.runText(kernelNamed('fill'))).trace).toBeUndefined();
    const before = workersOf(bench.folder, 'measure');
    recordedTrace(await bench.runText(kernelNamed('fill'), { recordTrace: true }));
    expect(workersOf(bench.folder, 'measure')).toEqual(before);
    const maps = before.map((pid) => readFileSync(`/proc/${pid}/maps`, 'utf8')).join('');
    expect([maps.includes('libcuda.so'), maps.includes('libcupti')]).toEqual([true, false]);
  });

  test.each([
    [-0.01, 200],
    [1000, 20],
    [10_000, 5],
    [200_000, 2],
    [3_000_000, 1],
  ])('of a kernel that takes %d µs has %d launches', (medianUs, launches) => {
    expect(launchesToRecord(medianUs)).toBe(launches);
  });
});

describe('a failed recording keeps the time', () => {
  test.each([
    ['unrecorded', 'CUPTI recorded no kernels for 200 launches.'],
    ['half_recorded', 'CUPTI recorded 100 kernels for 200 launches.'],
    ['dropped', 'CUPTI dropped 200 of its records.'],
    ['refused', 'CUPTI refused to record: CUPTI_ERROR_INSUFFICIENT_PRIVILEGES in cuptiActivityFlushAll.'],
  ])('when the launches are %s', async (name, cause) => {
    const result = await bench.runText(kernelNamed(name), { recordTrace: true });
    expect(result).toMatchObject(TIMED);
    expect(result.trace).toEqual({ problem: { kind: 'machine', cause, remedy: expect.any(String) } });
  });

  test('when it is cancelled', async () => {
    const cancel = new AbortController();
    const result = await bench.runText(kernelNamed('stalls_cupti'), {
      recordTrace: true,
      signal: cancel.signal,
      onProgress: (stage) => stage === 'Recording' && setTimeout(() => cancel.abort(), 1000),
    });
    expect(result).toMatchObject({ ...TIMED, trace: { problem: { kind: 'cancelled' } } });
  });

  test('when CUPTI is missing, which doctor calls optional, or cannot be loaded', async () => {
    const toolkitPath = join(bench.folder, 'toolkit');
    const libraries = join(toolkitPath, 'lib');
    mkdirSync(libraries, { recursive: true });
    symlinkSync(toolchain.nvrtc!.library, join(libraries, 'libnvrtc.so.13'));
    symlinkSync(toolchain.headers!, join(toolkitPath, 'include'));
    symlinkSync(join(STAND_IN_ENVIRONMENT.LD_LIBRARY_PATH, 'libcuda.so.1'), join(libraries, 'libcuda.so.1'));
    const own = standInBench({ toolkitPath }, { LD_LIBRARY_PATH: libraries });
    onTestFinished(() => own.dispose());
    const failsWith = async (cause: RegExp) =>
      expect(await own.runText(kernelNamed('fill'), { recordTrace: true })).toMatchObject({
        ...TIMED,
        trace: { problem: { cause: expect.stringMatching(cause) } },
      });

    await failsWith(/^CUPTI, which records traces, was not found/);
    const items = await own.engine.examineSetup({ settings: parseSettings({ toolkitPath }) });
    expect(items.find(({ name }) => name === 'CUPTI')?.status).toBe('optional');
    bench.write('toolkit/lib/libcupti.so.13', '');
    await failsWith(/^CUPTI cannot be loaded/);
  });
});

test("the CUPTI of the driver's version comes first, then LD_LIBRARY_PATH's", () => {
  const onPath = bench.write('loader/libcupti.so.13', '');
  const older = bench.write('cuda/extras/CUPTI/lib64/libcupti.so.12', '');
  bench.write('cuda/cu13/lib/libcupti.so.13', '');
  const found = [12_080, 13_000, 14_000].map(
    (driver) =>
      findCupti({ toolkitPath: join(bench.folder, 'cuda') }, { LD_LIBRARY_PATH: dirname(onPath) }, driver)
        ?.library,
  );
  expect(found).toEqual([older, onPath, onPath]);
});
