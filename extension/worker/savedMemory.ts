// Loads a capture's files onto the GPU.
import { closeSync, openSync, readSync } from 'node:fs';
import type { Allocation, Plan } from '../core/launch/plan';
import { Failure } from '../core/result/failure';
import { addon, type GpuHandle, type Region } from './addon';

const CHUNK_BYTES = 16 << 20;
let chunk: ArrayBuffer | undefined;

/** Where each captured allocation was, and how far it has moved. */
export class Moves {
  private readonly ranges: { start: bigint; end: bigint; by: bigint }[];
  private readonly maps: { old: Buffer; moved: Buffer }[];

  constructor(
    allocations: readonly Allocation[],
    regions: readonly Region[],
    tensorMaps: Plan['tensorMaps'] = [],
  ) {
    this.ranges = allocations
      .flatMap(({ saved, sizeBytes }, i) => {
        const start = BigInt(saved?.address ?? 0);
        return saved
          ? [{ start, end: start + BigInt(sizeBytes), by: (regions[i]?.address ?? start) - start }]
          : [];
      })
      .sort((a, b) => Number(a.start - b.start));
    this.maps = tensorMaps.flatMap(({ hex, address: text }) => {
      const address = BigInt(text);
      const by = this.ranges.findLast(({ start }) => start <= address)?.by ?? 0n;
      if (by === 0n) return [];
      const moved = Buffer.from(hex, 'hex');
      addon.moveTensorMap(moved, address + by);
      return { old: Buffer.from(hex, 'hex'), moved };
    });
  }

  /** Finds the tensor maps in these bytes. The function that it gives writes the moved ones at those places. */
  findMaps(bytes: Buffer): (target: Buffer) => void {
    const found: [moved: Buffer, at: number][] = [];
    for (const { old, moved } of this.maps)
      for (let at = bytes.indexOf(old); at >= 0; at = bytes.indexOf(old, at + old.length))
        found.push([moved, at]);
    return (target) => found.forEach(([moved, at]) => moved.copy(target, at));
  }

  /** Rewrites the aligned words that point into what has moved. */
  apply(buffer: ArrayBuffer, sizeBytes: number): void {
    const { ranges } = this;
    const moved = ranges.filter(({ by }) => by !== 0n);
    if (moved.length === 0) return;
    const [lowest, highest] = [
      Number((moved[0]?.start ?? 0n) >> 32n),
      Number((moved.at(-1)?.end ?? 0n) >> 32n),
    ];
    const [halves, words] = [new Uint32Array(buffer), new BigUint64Array(buffer)];
    for (let i = 0; i < sizeBytes >> 3; i++) {
      // A bigint for every word would take seconds.
      const high = halves[2 * i + 1] ?? 0;
      if (high < lowest || high > highest) continue;
      const word = words[i] ?? 0n;
      let [below, above] = [-1, ranges.length];
      while (above - below > 1) {
        const middle = (below + above) >> 1;
        if ((ranges[middle]?.start ?? 0n) <= word) below = middle;
        else above = middle;
      }
      const range = ranges[below];
      if (range && word <= range.end) words[i] = word + range.by;
    }
  }
}

export function loadSaved(gpu: GpuHandle, path: string, region: Region, moves: Moves | undefined): void {
  const damaged = new Failure(
    'needs-launch',
    `The capture's file ${path} is missing or cut short.`,
    'Capture it again.',
  );
  let descriptor: number;
  try {
    descriptor = openSync(path, 'r');
  } catch {
    throw damaged;
  }
  try {
    chunk ??= new ArrayBuffer(CHUNK_BYTES);
    for (let done = 0; done < region.sizeBytes; done += CHUNK_BYTES) {
      const bytes = Buffer.from(chunk, 0, Math.min(CHUNK_BYTES, region.sizeBytes - done));
      if (readSync(descriptor, bytes, 0, bytes.length, done) < bytes.length) throw damaged;
      const moveMaps = moves?.findMaps(bytes);
      moves?.apply(chunk, bytes.length);
      moveMaps?.(bytes);
      addon.write(gpu, { address: region.address + BigInt(done), sizeBytes: bytes.length }, bytes);
    }
  } finally {
    closeSync(descriptor);
  }
}
