// Compares a replay's buffers with those that its program got.
import type { Expectation } from '../core/launch/plan';
import type { SavedComparison } from '../core/protocol/worker';
import type { GpuHandle, Region } from './addon';
import type { LiveBuffer, Regions } from './buffers';
import { comparePart } from './comparing';
import { loadSaved, type Moves } from './savedMemory';

export interface Replayed {
  readonly gpu: GpuHandle;
  readonly memory: Regions;
  readonly moves: Moves;
  readonly buffers: readonly LiveBuffer[];
  readonly written: readonly boolean[];
}

/** A buffer that neither wrote is left out. */
export function compareWithSaved(
  expectations: readonly Expectation[],
  { gpu, memory, moves, buffers, written }: Replayed,
): SavedComparison[] {
  return expectations.flatMap(({ allocation, path, rerunPath, isWritten, hasPointers, parts }) => {
    const buffer = buffers[allocation];
    if (!buffer || !(isWritten || written[allocation])) return [];
    const load = (file: string): Region => {
      const region = memory.allocate(buffer.region.sizeBytes);
      loadSaved(gpu, file, region, hasPointers ? moves : undefined);
      return region;
    };
    const [expected, rerun] = [load(path), rerunPath === undefined ? undefined : load(rerunPath)];
    const { elementBytes } = buffer.allocation;
    const found = parts.map((part): SavedComparison => {
      const again = rerun && comparePart(gpu, { actual: rerun, expected, elementBytes }, part);
      return {
        ...comparePart(gpu, { actual: buffer.region, expected, elementBytes }, part),
        repeats: again?.mismatchCount ? 'no' : again?.worstError ? 'closely' : 'exactly',
      };
    });
    for (const region of [expected, rerun]) if (region) memory.free(region);
    return found;
  });
}
