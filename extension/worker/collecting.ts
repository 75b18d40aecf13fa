// Runs a launch on fresh inputs, and pairs its outputs with a reference's or a capture's.
import { isFloat, scalarBytes } from '../core/compile/scalars';
import { isUnfilledVariable, type Expectation } from '../core/launch/plan';
import type { Part } from '../core/protocol/outputs';
import type { Collection } from '../core/protocol/worker';
import { addon, NATIVE_SCALARS, type GpuHandle, type Region, type Work } from './addon';
import { runAndFindWritten, surveyOf, type LiveBuffer, type Regions } from './buffers';
import { Collected } from './collected';
import { fillerOf } from './filling';
import type { PreparedReference } from './preparedReference';
import { loadSaved, type Moves } from './savedMemory';

/** A launch whose buffers are fresh. */
export interface Launch {
  readonly gpu: GpuHandle;
  readonly memory: Regions;
  readonly work: Work;
  readonly buffers: readonly LiveBuffer[];
}

function blankOf({ allocation: { fill } }: LiveBuffer): Part['blank'] {
  return fill.kind === 'poison' || fill.kind === 'zeros' ? fill.kind : undefined;
}

function initialOf({ memory }: Launch, buffer: LiveBuffer): Region | undefined {
  return blankOf(buffer) ? undefined : memory.copyOf(buffer.region);
}

/** Gives a buffer other contents, now and whenever it is filled again. */
function refilledBy(refill: LiveBuffer['refill'], buffer: LiveBuffer): LiveBuffer {
  refill();
  return { ...buffer, refill };
}

/** A buffer whose floats keep only the first bits of their mantissas. */
function shortened(gpu: GpuHandle, buffer: LiveBuffer, mantissaBits: number): LiveBuffer {
  const { scalar, elementBytes: strideBytes } = buffer.allocation;
  if (!scalar || !isFloat(scalar) || blankOf(buffer)) return buffer;
  const lanes = strideBytes / scalarBytes(scalar);
  const layout = { strideBytes, offsetBytes: 0, lanes, scalar: NATIVE_SCALARS[scalar] };
  return refilledBy((variant) => {
    buffer.refill(variant);
    addon.dither(gpu, buffer.region, { ...layout, mantissaBits, seed: 0, truncates: true });
  }, buffer);
}

/** The buffers of the kernel and of the reference, with the contents that a collection starts from. */
function startingBuffers(
  { gpu, memory, work, buffers }: Launch,
  { plan, buffers: theirs }: PreparedReference,
  theirWork: Work,
  { fills = [], mantissaBits, isRepeat, skipsUnwritten }: Collection,
): [ours: LiveBuffer[], theirs: LiveBuffer[]] {
  const withFill = (buffer: LiveBuffer, allocation: number | undefined): LiveBuffer => {
    if (mantissaBits !== undefined) return shortened(gpu, buffer, mantissaBits);
    const fill = fills.find((each) => each.allocation === allocation)?.fill;
    return fill
      ? refilledBy(fillerOf(gpu, { ...buffer.allocation, fill }, buffer.region, []), buffer)
      : buffer;
  };
  const ours = buffers.map(withFill);
  const others = theirs.map((buffer, i) => withFill(buffer, plan.allocations[i]?.pairedWith));
  for (const each of isRepeat ? [work, theirWork] : []) {
    addon.runOnce(gpu, each);
    for (const { allocation, refill } of [...ours, ...others]) if (!isUnfilledVariable(allocation)) refill();
  }
  if (!skipsUnwritten) return [ours, others];

  // The reference starts from the kernel's output, so that the two agree wherever it writes nothing.
  const written = runAndFindWritten(gpu, work, ours);
  const outputs = ours.map(({ region }, i) => (written[i] ? memory.copyOf(region) : undefined));
  for (const { refill } of ours) refill();
  const overOutputs = others.map((buffer, i) => {
    const output = outputs[plan.allocations[i]?.pairedWith ?? -1];
    if (!output || !blankOf(buffer)) return buffer;
    return refilledBy(() => addon.copy(gpu, output, buffer.region), buffer);
  });
  return [ours, overOutputs];
}

/** An output that neither side writes is left out, unless it was asked for. */
export function collectWithReference(
  launch: Launch,
  reference: PreparedReference,
  collection: Collection,
): Collected {
  const { gpu, memory } = launch;
  const { plan, work } = reference;
  const { variant, skipsUnwritten } = collection;
  const [buffers, theirs] = startingBuffers(launch, reference, work, collection);
  const outputs = plan.outputs.flatMap((output) => {
    const buffer = buffers[output.allocation];
    const index = plan.allocations.findIndex(({ pairedWith }) => pairedWith === output.allocation);
    const other = theirs[index];
    return buffer && other ? [{ ...output, buffer, other, index }] : [];
  });
  const writtenByThem = runAndFindWritten(gpu, work, theirs);
  // Over the kernel's output, a reference that agrees with it changes nothing.
  const isOverOutput = (index: number): boolean =>
    skipsUnwritten === true && theirs[index] !== reference.buffers[index];
  const kept = outputs.map(({ other, index }) =>
    writtenByThem[index] || isOverOutput(index) ? memory.copyOf(other.region) : undefined,
  );
  for (const [i, { refill }] of theirs.entries()) if (writtenByThem[i]) refill(variant);
  for (const { refill } of skipsUnwritten ? buffers : []) refill(variant);

  const written = runAndFindWritten(gpu, launch.work, buffers);
  const collected = new Collected(gpu, memory, { work, buffers: theirs, gave: 'expected' }, variant);
  for (const [i, { buffer, other, allocation, isNamed, parts }] of outputs.entries()) {
    if (!(kept[i] ?? (isNamed || written[allocation]))) continue;
    const actual = memory.copyOf(buffer.region);
    buffer.refill(variant);
    // If the reference did not write a buffer, its initial contents are expected.
    const expected = kept[i] ?? memory.copyOf(other.region);
    const digestOf = (region: Region): string => String(surveyOf(gpu, { ...buffer, region }).digest);
    const versions = {
      actual,
      expected,
      initial: initialOf(launch, buffer),
      isWritten: kept[i] !== undefined,
      facts: {
        blank: blankOf(other) && blankOf(buffer),
        digest: digestOf(actual),
        expectedDigest: digestOf(expected),
      },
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
