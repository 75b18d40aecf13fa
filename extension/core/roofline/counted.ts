// What a launch's counts mean for its roofline.
import { sum } from '../aggregation';
import type { Counts } from '../counts/counts';
import { PEAK_NAMES, usesTensorCores, type PeakName } from './peaks';
import type { Totals } from './roofline';

/** The counted work of a result's time. It is empty if the counts cover only part of the timed call. */
export function countedWork(counts: Counts | undefined): Totals {
  if (!counts || counts.isPartOfCall) return {};
  const { flops, readBytes, writtenBytes } = counts;
  return {
    ...(flops !== undefined && { flops }),
    ...(readBytes !== undefined && writtenBytes !== undefined && { bytes: readBytes + writtenBytes }),
  };
}

/** The operations that run at one peak. */
export interface Part {
  readonly flops: number;
  readonly name: PeakName | undefined;
}

/** Divides operations among the peaks in the proportions that were counted. */
export function inCountedMix(flops: number, { flopsByPeak = {} }: Counts): Part[] {
  const total = sum(Object.values(flopsByPeak));
  return PEAK_NAMES.flatMap((name) => {
    const own = flopsByPeak[name];
    return own && flops > 0 ? { name, flops: own * (flops / total) } : [];
  });
}

/**
 * The time of the busiest unit, which is a lower bound however well the kinds overlap. Tensor cores take their
 * kinds in turn. Which other kinds share a pipe differs between architectures, so each counts as having its own.
 */
export function sideBySideUs(parts: readonly { name: PeakName | undefined; us: number }[]): number {
  const onTensorCores = parts.filter(({ name }) => name && usesTensorCores(name));
  return Math.max(sum(onTensorCores.map(({ us }) => us)), ...parts.map(({ us }) => us));
}
