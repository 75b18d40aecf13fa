// Exports are written here with the tables and columns of Nsight Systems 2026.
import {
  chmodSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  truncateSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Database } from 'node-sqlite3-wasm';
import { afterAll, expect, test } from 'vitest';
import { Summariser } from '../../extension/core/trace/analysis/summary';
import { nameOf } from '../../extension/core/trace/model';
import { Cache } from '../../extension/engine/store/cache';
import { NsightFile } from '../../extension/engine/trace/nsight/nsightFile';
import { exportReport } from '../../extension/engine/trace/nsight/report';
import { globalId, writeExport, type Tables } from '../support/nsight';
import { drawing } from '../support/traces';

const folder = mkdtempSync(join(tmpdir(), 'kernel-lens-nsight-'));
const cache = new Cache(join(folder, 'cache'));
afterAll(() => rmSync(folder, { recursive: true }));

let count = 0;
const written = (tables: Tables) => writeExport(join(folder, `${count++}.sqlite`), tables);
const read = (tables: Tables) => new NsightFile(written(tables), cache).read();

const work = (from: number, to: number, more: object = {}) => ({
  ...{ start: 1000 * from, end: 1000 * to, deviceId: 0, streamId: 7 },
  ...{ correlationId: 0, globalPid: globalId(50), ...more },
});
const kernel = (from: number, to: number, more: object = {}) =>
  work(from, to, { demangledName: 'k', ...more });
const onHost = (from: number, to: number | null, more: object) => ({
  start: 1000 * from,
  end: to === null ? null : 1000 * to,
  globalTid: globalId(50, 51),
  ...more,
});
const range = (text: string, from: number, to: number | null, eventType = 59) =>
  onHost(from, to, { text, eventType });

test('kernels, copies, calls and ranges are read in any order, and named as PyTorch names them', async () => {
  const trace = await read({
    CUPTI_ACTIVITY_KIND_KERNEL: [
      kernel(60, 70.001, { demangledName: 'void "ü"<\\>()' }),
      kernel(20, 30, { correlationId: 4 }),
    ],
    CUPTI_ACTIVITY_KIND_MEMCPY: [work(30, 40, { copyKind: 2, srcKind: 2, dstKind: 0, bytes: 64 })],
    CUPTI_ACTIVITY_KIND_MEMSET: [work(40, 41, { memKind: 2 })],
    CUPTI_ACTIVITY_KIND_RUNTIME: [
      onHost(5, 8, { nameId: 'cudaLaunchKernel_ptsz_v7000', correlationId: 4 }),
      onHost(9, 10, { nameId: 'cuMemFree_v2' }),
    ],
    NVTX_EVENTS: [
      range('aten::mm, seq = 3, op_id = 12, sizes = [[2, 2]]', 4, 11),
      onHost(0, 50, { textId: 'ProfilerStep#3, op_id = 1', eventType: 59 }),
      range('a mark', 12, null, 34),
      range('crosses', 10, 55, 60),
      range('a domain', 1, null, 75),
      range('open at the exit', 9e9, 9e9),
    ],
    PROCESSES: [{ pid: 50, name: 'python3' }],
    ThreadNames: [
      { nameId: 'main', priority: 30, globalTid: globalId(50, 51) },
      { nameId: 'python3', priority: 20, globalTid: globalId(50, 51) },
    ],
  });
  expect(drawing(trace).map((line) => line.replace(/\+10\.00\d+$/, '+10.001'))).toEqual([
    '[stream 7]',
    'k 20+10',
    'Memcpy DtoH (Device -> Pageable) 30+10',
    'Memset (Device) 40+1',
    'void "ü"<\\>() 60+10.001',
    '[thread 51 (main)]',
    'ProfilerStep#3 0+50',
    ' aten::mm 4+7',
    '  cudaLaunchKernel 5+3',
    '  cuMemFree_v2 9+1',
    ' a mark 12+0',
    '[async user_annotation]',
    'crosses 10+45',
  ]);
  expect([trace.warnings, trace.steps.length, trace.tracks[1]!.group]).toEqual([[], 1, 'python3 (50)']);
  expect(nameOf(trace, trace.launch[trace.devices[0]!.work[0]!]!)).toBe('cudaLaunchKernel');
});

const TWO_PROCESSES = {
  CUPTI_ACTIVITY_KIND_KERNEL: [50, 60].map((pid) =>
    kernel(pid, pid + 20, { globalPid: globalId(pid), correlationId: 1 }),
  ),
  CUPTI_ACTIVITY_KIND_RUNTIME: [50, 60].map((pid) =>
    onHost(pid - 9, pid - 8, {
      nameId: 'cudaLaunchKernel_v7000',
      correlationId: 1,
      globalTid: globalId(pid, pid),
    }),
  ),
  TARGET_INFO_GPU: [0, 1].map((id) => ({ id, name: `Card ${id}`, smCount: 100 + id })),
};
const onGpus = (...gpuIds: number[]) => ({
  TARGET_INFO_CUDA_DEVICE: [50, 60].map((pid, i) => ({ pid, cudaId: 0, gpuId: gpuIds[i] })),
});

test.each([
  ['two GPUs', onGpus(1, 0), { 'GPU 0 (Card 0)': 20, 'GPU 1 (Card 1)': 20 }],
  ['one GPU', onGpus(1, 1), { 'GPU 1 (Card 1)': 30 }],
  ['not known', {}, { 'GPU 0 of process 50': 20, 'GPU 0 of process 60': 20 }],
])("two processes' device 0 is %s, and each has its own launches", async (_, tables, busy) => {
  const trace = await read({ ...TWO_PROCESSES, ...tables });
  const devices = new Summariser(trace).summarise();
  expect(Object.fromEntries(devices.map(({ name, busyUs }) => [name, busyUs]))).toEqual(busy);
  const kernels = trace.devices.flatMap(({ work }) => [...work]);
  expect(kernels.map((slice) => trace.startUs[slice]! - trace.startUs[trace.launch[slice]!]!)).toEqual([
    9, 9,
  ]);
});

test('times since 1970 keep their nanoseconds', async () => {
  const at = (ns: bigint) => ({
    ...kernel(0, 0),
    start: 1779630014975716426n + ns,
    end: 1779630014975716427n + ns,
  });
  const trace = await read({ CUPTI_ACTIVITY_KIND_KERNEL: [at(0n), at(1003n)] });
  expect([...trace.startUs].map((us) => us.toFixed(6))).toEqual(['0.000000', '1.003000']);
});

test('a graph that was recorded whole is work, and a warning says so, as does one for lost events', async () => {
  const trace = await read({
    CUPTI_ACTIVITY_KIND_GRAPH_TRACE: [work(0, 100, { graphId: 3 })],
    DIAGNOSTIC_EVENT: [{ text: 'Not all CUDA events might have been collected.' }],
  });
  expect(drawing(trace)).toEqual(['[stream 7]', 'cuda_graph_3 0+100']);
  expect(trace.warnings).toEqual([
    expect.stringContaining('--cuda-graph-trace=node'),
    expect.stringContaining('idler'),
  ]);
});

test("an event's arguments are its own row, in any batch, while the file is the same", async () => {
  const rows = Array.from({ length: 4100 }, (_, i) => kernel(i, i + 1, { demangledName: 'ü', gridX: i }));
  const path = written({ CUPTI_ACTIVITY_KIND_KERNEL: rows });
  const file = new NsightFile(path, cache);
  const { offset } = await file.read();
  for (const slice of [0, 1999, 2000, 4099])
    expect(Object.fromEntries(await file.argumentsAt(offset[slice]!))).toMatchObject({
      gridX: String(slice),
      demangledName: 'ü',
    });
  writeFileSync(path, '');
  expect(await file.argumentsAt(offset[0]!)).toEqual([['args', expect.stringContaining('changed')]]);
});

test('nothing is written beside the file, and a lock that another reader left there does not matter', async () => {
  const own = mkdtempSync(join(folder, 'own-'));
  const path = writeExport(join(own, 'a.sqlite'), { CUPTI_ACTIVITY_KIND_KERNEL: [kernel(0, 1)] });
  mkdirSync(`${path}.lock`);
  const before = readFileSync(path);
  expect((await new NsightFile(path, cache).read()).events).toBe(1);
  expect([readdirSync(own), readFileSync(path).equals(before)]).toEqual([
    ['a.sqlite', 'a.sqlite.lock'],
    true,
  ]);
});

test('a file that is cut short, or of another program, is refused with the reason', async () => {
  const cut = written({ CUPTI_ACTIVITY_KIND_KERNEL: Array.from({ length: 500 }, () => kernel(0, 1)) });
  truncateSync(cut, 10_000);
  await expect(new NsightFile(cut, cache).read()).rejects.toThrow(/cannot be read.*malformed/);

  const other = new Database(join(folder, 'other.db'));
  other.exec(
    `CREATE VIEW StringIds AS WITH RECURSIVE r(id, value) AS (SELECT 1, 2 UNION ALL SELECT * FROM r) SELECT * FROM r`,
  );
  other.close();
  await expect(new NsightFile(join(folder, 'other.db'), cache).read()).rejects.toThrow('not an export');
});

/** A folder whose `nsys` notes each run, and then runs a script that has the output's path in `$5`. */
function withNsys(script: string) {
  const bin = mkdtempSync(join(folder, 'bin-'));
  writeFileSync(join(bin, 'nsys'), `#!/bin/sh\necho "$1 $2 $3 $4" >> ${bin}/runs\n${script}\n`);
  chmodSync(join(bin, 'nsys'), 0o755);
  writeFileSync(join(bin, 'runs'), '');
  const path = join(bin, "it's $(a).nsys-rep");
  writeFileSync(path, 'first');
  return {
    path,
    runs: () => readFileSync(join(bin, 'runs'), 'utf8').split('\n').filter(Boolean),
    exported: (isTrusted = true) =>
      exportReport({ path, isTrusted }, cache, { PATH: `${bin}:/usr/bin:/bin` }),
  };
}

test('a report is exported once for each of its versions', async () => {
  const { path, runs, exported } = withNsys('cp "$6" "$5"');
  expect([await exported(), await exported()].map((each) => readFileSync(each, 'utf8'))).toEqual([
    'first',
    'first',
  ]);
  expect(runs()).toEqual(['export --type sqlite --output']);
  writeFileSync(path, 'the second');
  expect(readFileSync(await exported(), 'utf8')).toBe('the second');
});

test('an untrusted workspace runs nothing, and gets the command', async () => {
  const { runs, exported } = withNsys('cp "$6" "$5"');
  await expect(exported(false)).rejects.toThrow(/nsys export --type sqlite ".*it's \\\$\(a\)\.nsys-rep"/);
  expect(runs()).toEqual([]);
});

test("a failed export gives nsys's reason, and is not kept", async () => {
  const { runs, exported } = withNsys('echo half > "$5"; echo "Exportation error: too new" >&2; exit 1');
  for (let i = 0; i < 2; i++) await expect(exported()).rejects.toThrow('Exportation error: too new');
  expect(runs()).toHaveLength(2);
});
