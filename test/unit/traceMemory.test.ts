import { expect, test } from 'vitest';
import { Summariser } from '../../extension/core/trace/analysis/summary';
import { selectionOfStep, type Selection } from '../../extension/core/trace/model';
import { memorySentence } from '../../extension/core/trace/wording';
import { call, host, kernel, readTrace } from '../support/traces';

const memory = (ts: number, address: number, bytes: number, total?: number, more: object = {}) => ({
  ...{ ph: 'i', cat: 'cpu_instant_event', name: '[memory]', pid: 100, tid: 1, ts },
  args: { 'Device Type': 1, 'Device Id': 0, Addr: address, Bytes: bytes, 'Total Allocated': total, ...more },
});

/** The GPU runs the first step's kernel while the host is in the second step. */
const WORK = [
  host('user_annotation', 'ProfilerStep#1', 0, 100),
  host('cpu_op', 'aten::linear', 10, 30),
  host('cpu_op', 'aten::empty', 11, 13),
  call('cudaLaunchKernel', 20, 22, 1),
  host('cpu_op', 'aten::relu', 40, 50),
  host('user_annotation', 'ProfilerStep#2', 100, 200),
  host('cpu_op', 'aten::cat', 110, 130),
  call('cudaLaunchKernel', 120, 122, 2),
  kernel('first', 30, 150, 1),
  kernel('second', 150, 160, 2),
];

/** 1,000 bytes are older than the recording, and 100 of those are freed in it. One address is used twice. */
const EVENTS = [
  memory(12, 1, 500, 1500),
  memory(15, 2, 200, 1700),
  memory(35, 2, -200, 1500),
  memory(36, 9, -100, 1400),
  memory(45, 2, 400, 1800, { 'Total Reserved': 4096 }),
  memory(60, 1, -500, 1300),
  memory(115, 3, 2000, 3300),
  memory(116, 4, 9000, 9000, { 'Device Type': 0, 'Device Id': -1 }),
  memory(170, 3, -2000, 1300),
];

function peakOf(events: object[], selection?: Selection | number) {
  const trace = readTrace([...WORK, ...events]);
  const chosen = typeof selection === 'number' ? selectionOfStep(trace.steps, selection) : selection;
  return new Summariser(trace).summarise(chosen)[0]!.memory;
}

test("the peak is the GPU's own, and its holders add up to it", () => {
  const peak = peakOf(EVENTS.toReversed())!;
  expect(peak.holders.map(({ name, bytes }) => [name, bytes])).toEqual([
    ['aten::cat', 2000],
    ['(allocated before the recording)', 900],
    ['aten::relu', 400],
  ]);
  expect(memorySentence(peak)).toBe(
    'PyTorch had allocated at most 3.22 KiB. That was 115 µs into the trace, in aten::cat.',
  );
});

test("a step's peak is among the allocations that the host made in that step", () => {
  expect(peakOf(EVENTS, 0)).toMatchObject({
    ...{ allocatedBytes: 1800, reservedBytes: 4096, during: 'aten::relu' },
    holders: [{ bytes: 900 }, { name: 'aten::linear', bytes: 500, allocations: 1 }, { bytes: 400 }],
  });
});

test('a range in which memory is only freed has its peak at its start', () => {
  expect(peakOf(EVENTS, { startUs: 140, endUs: 190 })).toMatchObject({
    allocatedBytes: 3300,
    atUs: 140,
    during: undefined,
  });
});

test('without totals the peak is only a growth, and without memory events there is none', () => {
  const peak = peakOf([memory(12, 1, 500), memory(35, 1, -500), memory(45, 2, 600)])!;
  expect([peak.holders, memorySentence(peak)]).toEqual([
    [],
    expect.stringContaining('600 B more than at the start'),
  ]);
  expect(peakOf([])).toBeUndefined();
});

test('no holders are named if the totals show that some were freed unseen', () => {
  expect(peakOf([memory(12, 1, 500, 500), memory(45, 2, 600, 600)])).toMatchObject({
    allocatedBytes: 600,
    holders: [],
  });
});

test.each([
  ["ROCm's only GPU has the peak, although its kernels give it another number", 6, [2], [0], [100]],
  ["ROCm's GPUs have their peaks if the numbers agree", 6, [0, 1], [1, 0], [200, 100]],
  [
    "ROCm's GPUs have no peaks if the numbers are shifted",
    6,
    [2, 3, 4],
    [0, 1, 2],
    [undefined, undefined, undefined],
  ],
  ["ROCm's only GPU has no peak if two GPUs have memory", 6, [2], [0, 1], [undefined]],
  ["a CUDA GPU never has another number's peak", 1, [2], [0], [undefined]],
])('%s', (_, type, gpus, ids, peaks) => {
  const trace = readTrace([
    ...gpus.map((pid) => ({ ...kernel('work', 0, 50, pid), pid })),
    ...ids.map((id, i) => memory(10, i, 100, 100 * (i + 1), { 'Device Type': type, 'Device Id': id })),
  ]);
  expect(new Summariser(trace).summarise(undefined).map((own) => own.memory?.allocatedBytes)).toEqual(peaks);
});
