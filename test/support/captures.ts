import { mkdirSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Capture, CaptureRecord, SavedAllocation } from '../../extension/core/capture/capture';
import { digestOf } from '../../extension/engine/store/cache';
import { Captures } from '../../extension/engine/store/captures';

const FIRST_ADDRESS = 0x7e00_0000_0000n;

const allocation = (index: number, own: Partial<SavedAllocation>): SavedAllocation => ({
  address: String(FIRST_ADDRESS + BigInt(512 * index)),
  sizeBytes: 512,
  kind: 'device',
  pointers: [],
  hasInnerPointer: false,
  isInitial: false,
  isWritten: false,
  varies: false,
  ...own,
});

export const CAPTURED_KERNEL = 'template <typename T> __global__ void gather(int n, T** rows, T* out) {}';

/** A launch of `CAPTURED_KERNEL`, with a table of pointers and a variable. */
export const RECORD: CaptureRecord = {
  version: 1,
  file: '/project/gather.cu',
  kernel: 'gather',
  createdAt: '2026-01-01T00:00:00.000Z',
  command: ['./app'],
  args: [],
  workingFolder: '/project',
  number: 1,
  declared: [
    { name: 'n', type: 'int' },
    { name: 'rows', type: 'T**' },
    { name: 'out', type: 'T*' },
  ],
  launch: {
    signature: 'void gather<float>(int, float**, float*)',
    grid: [8, 1, 1],
    block: [32, 4, 1],
    sharedBytes: 128,
    cooperative: false,
    parameters: ['80000000', '00000000007e0000', '00020000007e0000'],
    carveoutPercent: 50,
    otherAttributes: [1],
    hasVariables: true,
    isSuballocated: false,
    hasResult: true,
    allocations: [
      allocation(0, { pointers: [{ at: 8, allocation: 2 }] }),
      allocation(1, { isWritten: true }),
      allocation(2, {}),
      allocation(3, { kind: 'variable', symbol: '_ZN2ns5scaleE', sizeBytes: 4 }),
    ],
  },
};

/** Puts `content` where the store in `home` keeps the record of `RECORD`'s kernel, and looks that kernel up. */
export function findStored(
  home: string,
  content: string | Uint8Array,
  paddedBytes?: number,
): Capture | undefined {
  const store = new Captures({ KERNEL_LENS_HOME: home });
  const folder = join(store.folder, `${digestOf([RECORD.file, RECORD.kernel])}-00000000`);
  mkdirSync(folder, { recursive: true });
  writeFileSync(join(folder, 'capture.json'), content);
  if (paddedBytes !== undefined) truncateSync(join(folder, 'capture.json'), paddedBytes);
  return store.find(RECORD.file, RECORD.kernel);
}
