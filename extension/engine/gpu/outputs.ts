// Compares the outputs that a worker or a runner has collected.
import { isGpuFull } from '../../core/gpu/driverErrors';
import * as protocol from '../../core/protocol/outputs';
import { compareParts, differs, type PartOutcome, type Sides } from '../../core/reference/comparing';
import { unchecked, type Judgement } from '../../core/reference/judging';
import type { Arithmetic } from '../../core/reference/tolerance';
import { problemOf } from '../../core/result/failure';
import type { CallOptions, Child } from '../system/child';
import { JobEnded } from './launcher/job';

/** Whether a process cannot be trusted after an error. A fault poisons its context for good. */
export function spoilsProcess(error: unknown): boolean {
  const { kind, code } = problemOf(error);
  return ['fault', 'timeout', 'crash'].includes(kind) || code === 'needs-restart';
}

/** Runs code on inputs that the user did not choose. A failure there is no finding, and gives undefined. */
export async function experiment<Value>(child: Child, run: () => Promise<Value>): Promise<Value | undefined> {
  if (!child.alive) return undefined;
  try {
    return await run();
  } catch (error) {
    if (problemOf(error).kind === 'cancelled' || error instanceof JobEnded) throw error;
    if (spoilsProcess(error)) await child.kill();
    return undefined;
  }
}

/** Gives the verdict `unchecked` if the GPU has no room for the copies that comparing needs. */
export async function unlessGpuIsFull(verify: () => Promise<Judgement>): Promise<Judgement> {
  try {
    return await verify();
  } catch (error) {
    if (!isGpuFull(problemOf(error))) throw error;
    return unchecked(
      'The GPU has no room for the copies that comparing the outputs takes.',
      'Use a smaller problem.',
    );
  }
}

export interface Comparing extends Arithmetic {
  /** The options for a request that runs either side once. */
  readonly options: CallOptions;
  readonly isSaved?: boolean;
  /** Whether neither side can be run again. */
  readonly isFinal?: boolean;
  /** Whether only a mismatch matters, and not how much of the tolerance is used. */
  readonly isBrief?: boolean;
}

export async function compareCollected(
  child: Child,
  parts: readonly protocol.Part[],
  { options, isSaved = false, isFinal, isBrief, ...arithmetic }: Comparing,
): Promise<PartOutcome[]> {
  const failures: Error[] = [];
  const redo: Sides['redo'] = (chosen, dither) =>
    experiment(child, () =>
      child.call(protocol.redo, { parts: chosen, dither }, options).catch((error: unknown) => {
        if (error instanceof Error) failures.push(error);
        throw error;
      }),
    );
  const outcomes = await compareParts(
    {
      ...{ parts, isSaved },
      compare: (request) => child.call(protocol.compare, request, options),
      redo: isFinal ? () => Promise.resolve(undefined) : redo,
    },
    arithmetic,
    isBrief,
  );
  // The reruns that did not fit might have explained the difference, so there is no verdict.
  const [failure] = failures;
  if (failure !== undefined && isGpuFull(problemOf(failure)) && outcomes.some(differs)) throw failure;
  return outcomes;
}
