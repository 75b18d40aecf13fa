import type { TimeRange } from '../model';
import type { RankTrace } from './numbering';

/** One rank in one step. */
export interface RankWait {
  readonly trace: RankTrace;
  /** On its own clock, from the end of the step before's last communication to the end of this step's last. */
  readonly range: TimeRange;
  /** What to multiply its times by, if the other ranks' ranges cover more or less of the job. */
  readonly scale: number;
  /** The time that it lost by waiting for others. */
  readonly waitedUs: number;
  /** Its waits in each quarter of its kernels. They stand in for steps where there is only one. */
  readonly quartersUs: readonly number[];
  /** How much longer it could have taken. Outside a pipeline, that is how long it waited. */
  readonly spareUs: number;
  /** The same, but also counting the waits that its compute hid. */
  readonly earlyUs: number;
  /** The same, but counting all the time in which communication held it up. */
  readonly blockedUs: number;
  /** Its communication kernels, and those of them whose waits count. */
  readonly kernels: number;
  readonly comparedKernels: number;
  /** The collectives that were matched with other ranks', and those of them at which it arrived last. */
  readonly collectives: number;
  readonly lastArrivals: number;
  readonly longestWait: (TimeRange & { readonly us: number }) | undefined;
}

/** Traces without steps have one of these, with no name. */
export interface StepWaits {
  readonly name: string | undefined;
  readonly lengthUs: number;
  /** A smaller difference between ranks may come from where their traces start and end. */
  readonly marginUs: number;
  readonly isPipeline: boolean;
  readonly ranks: readonly RankWait[];
}

/** `kernels` are indices into the rank's communication, in order. */
export function rangeOfKernels({ device }: RankTrace, kernels: readonly number[]): TimeRange {
  const { endUs } = device.communication;
  const startUs = Math.max(endUs[kernels[0]! - 1] ?? -Infinity, device.startUs);
  return { startUs, endUs: Math.max(endUs[kernels.at(-1)!]!, startUs) };
}
