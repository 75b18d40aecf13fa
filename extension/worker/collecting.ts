// Runs a launch on fresh inputs, and pairs its outputs with a reference's or a capture's.
import type { Expectation } from '../core/launch/plan';
import type { GpuHandle, Region, Work } from './addon';
import { runAndFindWritten, type LiveBuffer, type Regions } from './buffers';
import { Collected } from './collected';
import type { PreparedReference } from './preparedReference';
import { loadSaved, type Moves } from './savedMemory';

/** A launch whose buffers are fresh. */
export interface Launch {
  readonly gpu: GpuHandle;
  readonly memory: Regions;
  readonly work: Work;
  readonly buffers: readonly LiveBuffer[];
}

function initialOf({ memory }: Launch, { allocation: { fill }, region }: LiveBuffer): Region | undefined {
  return fill.kind === 'poison' || fill.kind === 'zeros' ? undefined : memory.copyOf(region);
}

/** An output that neither side writes is left out, unless it was asked for. */
export function collectWithReference(
  launch: Launch,
  reference: PreparedReference,
  variant: number,
): Collected {
  const { gpu, memory, buffers } = launch;
  const { plan, work, buffers: theirs } = reference;
  if (!work) throw new Error('The reference is not loaded.');
  const outputs = plan.outputs.flatMap((output) => {
    const buffer = buffers[output.allocation];
    const index = plan.allocations.findIndex(({ pairedWith }) => pairedWith === output.allocation);
    const other = theirs[index];
    return buffer && other ? [{ ...output, buffer, other, index }] : [];
  });
  const writtenByThem = runAndFindWritten(gpu, work, theirs);
  const kept = outputs.map(({ other, index }) =>
    writtenByThem[index] ? memory.copyOf(other.region) : undefined,
  );
  for (const [i, { refill }] of theirs.entries()) if (writtenByThem[i]) refill(variant);

  const written = runAndFindWritten(gpu, launch.work, buffers);
  const collected = new Collected(gpu, memory, { work, buffers: theirs, gave: 'expected' }, variant);
  for (const [i, { buffer, other, allocation, isNamed, parts }] of outputs.entries()) {
    if (!(kept[i] ?? (isNamed || written[allocation]))) continue;
    const actual = memory.copyOf(buffer.region);
    buffer.refill(variant);
    // If the reference did not write a buffer, its initial contents are expected.
    const expected = kept[i] ?? memory.copyOf(other.region);
    const versions = {
      actual,
      expected,
      initial: initialOf(launch, buffer),
      isWritten: kept[i] !== undefined,
    };
    collected.add({ ...versions, elementBytes: buffer.allocation.elementBytes }, parts, other.region);
  }
  return collected;
}

/** With `ofRerun`, the captured launch's own rerun takes the place of the kernel. */
export function collectWithSaved(
  launch: Launch,
  expectations: readonly Expectation[],
  moves: Moves,
  ofRerun: boolean,
): Collected {
  const { gpu, memory, work, buffers } = launch;
  const written = ofRerun ? [] : runAndFindWritten(gpu, work, buffers);
  const collected = new Collected(gpu, memory, { work, buffers, gave: 'actual' }, 0);
  for (const { allocation, path, rerunPath, isWritten, hasPointers, parts } of expectations) {
    const buffer = buffers[allocation];
    if (!buffer || (ofRerun ? rerunPath === undefined : !(isWritten || written[allocation]))) continue;
    const load = (file: string): Region => {
      const region = memory.allocate(buffer.region.sizeBytes);
      loadSaved(gpu, file, region, hasPointers ? moves : undefined);
      return region;
    };
    const actual = ofRerun && rerunPath !== undefined ? load(rerunPath) : memory.copyOf(buffer.region);
    if (written[allocation]) buffer.refill();
    const versions = { actual, expected: load(path), initial: initialOf(launch, buffer), isWritten };
    collected.add({ ...versions, elementBytes: buffer.allocation.elementBytes }, parts, buffer.region);
  }
  return collected;
}
