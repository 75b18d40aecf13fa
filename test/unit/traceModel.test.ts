import { describe, expect, test } from 'vitest';
import { argumentsOf } from '../../extension/core/trace/model';
import { host, kernel, readTrace } from '../support/traces';

const operator = (args: object) => ({ ...host('cpu_op', 'aten::mm', 0, 1), args });
const argumentsOfAll = (content: unknown) => {
  const trace = readTrace(content);
  return Array.from(trace.name, (_, slice) => argumentsOf(trace, slice));
};

describe('kept arguments', () => {
  const shapes = { 'Input Dims': [[2, 3], [], [[4], [5]]], 'Input type': ['float', 'Scalar', 'TensorList'] };

  test('an operator has its shapes, a collective its group and a copy its size', () => {
    expect(
      argumentsOfAll([
        operator({ 'External id': 1, ...shapes, 'Concrete Inputs': ['', '"1"', ''], 'Ev Idx': 2 }),
        operator({ 'Collective name': 'allreduce', 'Group size': 8, 'Process Group Name': '0' }),
        operator({ bytes: '9216', nested: { num_warps: 4 } }),
        operator({ kernel_file: 'C:\\é.py', num_warps: 4 }),
        operator({}),
      ]),
    ).toEqual([
      { inputDims: shapes['Input Dims'], inputTypes: shapes['Input type'], concreteInputs: ['', '"1"', ''] },
      { collectiveName: 'allreduce', groupSize: 8, groupName: '0' },
      { bytes: 9216 },
      { kernelFile: 'C:\\é.py', numWarps: 4 },
      {},
    ]);
  });

  test('equal arguments share an id, whatever their order and whatever lies between them', () => {
    const { argumentsId } = readTrace([
      operator({ 'Ev Idx': 1 }),
      operator({ ...shapes, 'Ev Idx': 2 }),
      operator({ 'Input type': shapes['Input type'], 'Ev Idx': 3, 'Input Dims': shapes['Input Dims'] }),
      operator({ ...shapes, 'Input Dims': [[2, 4]] }),
    ]);
    expect([...argumentsId]).toEqual([0, 1, 1, 2]);
  });

  test('a value of the wrong type or with stray quotes is left out, and the others stay', () => {
    const text = JSON.stringify([operator({ 'Input Dims': [['a']], kernel_file: 'STRAY', num_warps: 4 })]);
    expect(argumentsOfAll(text.replace('STRAY', 'a"b'))).toEqual([{ numWarps: 4 }]);
  });
});

test("a trace has its GPU's properties, its rank, its host and its first event's own time", () => {
  const trace = readTrace({
    deviceProperties: [
      { id: 0, name: 'H200', computeMajor: 9, computeMinor: 0, numSms: 132, totalGlobalMem: 64 },
    ],
    distributedInfo: { rank: 0, world_size: 8 },
    traceEvents: [kernel('late', 900, 901), kernel('early', 700.5, 701)],
    host_name: 'node1',
  });
  expect(trace).toMatchObject({ rank: 0, worldSize: 8, hostName: 'node1', originUs: 700.5 });
  expect(trace.devices[0]?.gpu).toEqual({
    id: 0,
    name: 'H200',
    computeCapability: { major: 9, minor: 0 },
    smCount: 132,
    memoryBytes: 64,
  });
});

describe('memory events', () => {
  const event = (ts: number, type: number, id: number, bytes: number, totals = {}) => ({
    ph: 'i',
    name: '[memory]',
    pid: 100,
    tid: 1,
    ts,
    args: { 'Device Type': type, 'Device Id': id, Bytes: bytes, ...totals },
  });
  const totals = (allocated: number) => ({
    Addr: 139621795102720,
    'Total Allocated': allocated,
    'Total Reserved': 4096,
  });
  const trace = readTrace([
    event(30, 1, 0, -512, totals(1024)),
    event(10, 1, 0, 512, totals(1536)),
    event(20, 0, -1, 16),
    event(25, 0, -1, -4),
    kernel('k', 0, 40),
  ]);

  test('they are columns in the order of time, with NaN for what an old PyTorch lacks', () => {
    const columns = Object.entries(trace.memory).map(([name, values]) => [name, [...(values as number[])]]);
    expect(Object.fromEntries(columns)).toEqual({
      slice: [1, 2, 3, 0],
      deviceType: [1, 0, 0, 1],
      deviceId: [0, -1, -1, 0],
      device: [0, -1, -1, 0],
      address: [139621795102720, NaN, NaN, 139621795102720],
      bytes: [512, 16, -4, -512],
      allocatedBytes: [1536, NaN, NaN, 1024],
      reservedBytes: [4096, NaN, NaN, 4096],
    });
  });

  test("a GPU's counters follow its work, and without totals a counter shows the change", () => {
    expect(
      trace.tracks.map(({ group, label, counter }) => [
        group,
        label,
        counter?.unit,
        ...(counter?.values ?? []),
      ]),
    ).toEqual([
      ['GPU 0', 'stream 7', undefined],
      ['GPU 0', 'Memory allocated', 'bytes', 1536, 1024],
      ['GPU 0', 'Memory reserved', 'bytes', 4096, 4096],
      ['Process 100', 'thread 1', undefined],
      ['Process 100', 'CPU memory change', 'bytes', 16, 12],
    ]);
  });
});
