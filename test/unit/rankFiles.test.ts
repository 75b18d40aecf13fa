import { expect, test } from 'vitest';
import { digestOf } from '../../extension/core/trace/ranks/digest';
import { keeping, onClock, reportOf, simulate, type RankJson } from '../support/ranks';
import { call, host, kernel, readTrace } from '../support/traces';

const JOB = simulate({ ranks: 3, steps: 4, fault: (rank) => (rank === 1 ? { loadingUs: 4000 } : undefined) });
const UNNUMBERED = JOB.map(({ traceEvents }): RankJson => ({ traceEvents }));

const named = (names: string[], traces: RankJson[]) =>
  Object.fromEntries(names.map((name, i) => [name, traces[i]!]));

test("a rank's time is split into compute, hidden and other communication, copies and idle time", () => {
  const events = [
    kernel('gemm', 0, 100),
    kernel('ncclDevKernel_AllReduce', 70, 160, undefined, 20),
    { ...kernel('Memcpy HtoD', 150, 170, undefined, 21), cat: 'gpu_memcpy' },
    kernel('gemm', 195, 200),
  ];
  expect(reportOf([events]).ranks[0]!.time).toEqual({
    ...{ totalUs: 200, computeUs: 105, hiddenCommunicationUs: 30 },
    ...{ exposedCommunicationUs: 60, copyUs: 10, idleUs: 25 },
  });
});

test('a collective blocks only while compute waits for it, and overlapping ones share no time', () => {
  const events = [
    ...[0, 390, 495, 1190, 1195].map((us, i) => call('cudaLaunchKernel', us, us + 2, i + 1)),
    kernel('gemm', 10, 100, 1),
    // The host is late with the next kernel, which then runs beside this collective.
    kernel('ncclDevKernel_AllReduce', 50, 450, undefined, 20),
    kernel('gemm', 400, 500, 2),
    kernel('ncclDevKernel_AllReduce', 600, 700, undefined, 20),
    kernel('ncclDevKernel_AllGather', 550, 800, undefined, 21),
    kernel('gemm', 800, 900, 3),
    // The host waits for data for 150 µs of this one.
    kernel('ncclDevKernel_AllReduce', 900, 1100, undefined, 20),
    host('user_annotation', 'enumerate(DataLoader)#next', 950, 1180),
    kernel('gemm', 1200, 1300, 4),
    kernel('gemm', 1300, 1400, 5),
  ];
  expect([...digestOf(readTrace(events)).devices[0]!.communication.blockedUs]).toEqual([0, 100, 150, 50]);
});

test.each([
  [['rank-2.json', 'rank-10.json', 'rank-1.json'], 10],
  [['a_local_rank0_rank4.json', 'a_local_rank1_rank5.json', 'a_local_rank2_rank6.json'], 5],
  [['rank7/trace.json', 'rank8/trace.json', 'rank9/trace.json'], 8],
  [['worker2.1694.pt.trace.json', 'worker0.1695.pt.trace.json', 'worker1.1696.pt.trace.json'], 0],
  [['h100_3.json', 'h100_4.json.gz', 'h100_5.json'], 4],
])('without a rank in the trace, it is taken from the names %j', (names, late) => {
  const { verdict, ranks } = reportOf(named(names, UNNUMBERED));
  expect([verdict.lateRanks, ranks[0]!.rankFrom]).toEqual([[late], 'name']);
});

test("the trace's own rank counts before its file's name, unless all traces claim the same", () => {
  const names = ['rank5.json', 'rank6.json', 'rank7.json'];
  expect(reportOf(named(names, JOB)).verdict.lateRanks).toEqual([1]);
  const replicas = JOB.map((trace) => ({ ...trace, distributedInfo: { rank: 0, world_size: 1 } }));
  const { verdict, warnings } = reportOf(named(names, replicas));
  expect([verdict.lateRanks, warnings.at(-1)]).toEqual([[6], expect.stringContaining('calls itself rank 0')]);
});

test("a name gives no rank if the other files' names differ from their ranks", () => {
  const { ranks } = reportOf(
    named(['run1.json', 'run2.json', 'run3.json'], [UNNUMBERED[0]!, ...JOB.slice(1)]),
  );
  expect(ranks.map(({ rank, rankFrom }) => `${rank} ${rankFrom}`)).toEqual(['0 order', '1 trace', '2 trace']);
});

test('a process id is no rank, so such files are numbered in order, with a warning', () => {
  const { ranks, warnings } = reportOf(named(['a.4711.json', 'a.4712.json', 'a.4713.json'], UNNUMBERED));
  expect(ranks.map(({ rank, rankFrom }) => `${rank} ${rankFrom}`)).toEqual(['0 order', '1 order', '2 order']);
  expect(warnings).toEqual([expect.stringMatching(/^No rank is given in a\.4711\.json/)]);
});

test.each([true, false])(
  "each rank's cycles are compared with the same cycle, with steps: %s",
  (hasSteps) => {
    const marks = (trace: RankJson) =>
      trace.traceEvents.filter(({ name }) => name.startsWith('ProfilerStep'));
    const files = JOB.flatMap((trace, rank) => {
      const splitUs = marks(trace)[2]!.ts;
      const own = keeping(trace, (event) => hasSteps || !marks(trace).includes(event));
      const cycles = [keeping(own, ({ ts }) => ts < splitUs), keeping(own, ({ ts }) => ts >= splitUs)];
      return (rank === 1 ? cycles.reverse() : cycles).map((cycle) => onClock(cycle, 1e9 * (3 - rank)));
    });
    const { verdict, ranks, warnings } = reportOf(files);
    expect(ranks.map(({ name }) => name)).toEqual([
      '0.json',
      '3.json',
      '4.json',
      '1.json',
      '2.json',
      '5.json',
    ]);
    expect(verdict.lateRanks).toEqual([1]);
    expect(Math.abs(verdict.waitedUs / 16_000 - 1)).toBeLessThan(0.05);
    expect(warnings).toEqual([expect.stringContaining('from 2 profiler cycles or runs')]);
  },
);

test('a file that merges ranks gives each of them, by the names of their GPUs', () => {
  const merged = JOB.flatMap(({ traceEvents }, i) => [
    { ph: 'M', name: 'process_name', pid: 1000 * i, args: { name: `RANK ${2 - i} - GPU` } },
    ...onClock({ traceEvents }, 5e6 * i).traceEvents.map((event) => ({
      ...event,
      pid: event.pid + 1000 * i,
      args: { ...event.args, correlation: Number(event.args.correlation) + 1e5 * i },
    })),
  ]);
  const { verdict, ranks } = reportOf([merged]);
  expect(ranks.map(({ rank, deviceIndices }) => [rank, ...deviceIndices])).toEqual([
    [0, 2],
    [1, 1],
    [2, 0],
  ]);
  expect(verdict).toMatchObject({ lateRanks: [1], explanation: { cause: 'data loading' } });
});

test("a little work on another rank's GPU makes no rank of it", () => {
  const stray = { ...kernel('fill', 5, 6), pid: 3, args: {} };
  const { ranks } = reportOf(JOB.map((trace) => ({ ...trace, traceEvents: [...trace.traceEvents, stray] })));
  expect(ranks.map(({ device, deviceIndices }) => [device, deviceIndices])).toEqual(
    Array(3).fill(['GPU 0', [0, 1]]),
  );
});

test('a trace with no GPU work is left out with the reason, and an unknown step is refused', () => {
  const { skipped } = reportOf([...JOB, [host('cpu_op', 'aten::mm', 0, 5)]]);
  expect(skipped).toMatchObject([{ name: '3.json', reason: expect.stringContaining('holds no GPU work') }]);
  expect(() => reportOf(JOB, '9')).toThrow('No trace has a step 9. Choose from: ProfilerStep#1,');
});
