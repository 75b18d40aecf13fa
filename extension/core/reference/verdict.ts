import type { Allocation, ReferencePlan } from '../launch/plan';
import type { Outcome } from '../protocol/worker';
import type { Reference, Timing, Warning } from '../result/result';
import { quoted, timingWarnings } from '../result/warnings';
import { isWithinNoise } from '../statistics/comparison';
import { unevennessOf } from '../statistics/shape';
import { unchecked, uncheckedWarning, type Judgement } from './judging';

export interface Evidence {
  readonly plan: ReferencePlan;
  /** Which of the reference's allocations it changed. */
  readonly written: readonly boolean[];
  readonly allocations: readonly Allocation[];
  readonly outcome: Outcome;
}

const isOutputOf = ({ outputs }: ReferencePlan, index: number | undefined): boolean =>
  outputs.some(({ allocation }) => allocation === index);

/** The judgement if the reference computed nothing that can be compared, which rules out a `match`. */
export function whyNotComparable({ plan, written }: Evidence): Judgement | undefined {
  if (plan.allocations.some(({ pairedWith }, i) => written[i] && isOutputOf(plan, pairedWith)))
    return undefined;
  return written.includes(true)
    ? unchecked(
        "The reference changed none of the buffers that can be compared with the kernel's.",
        'Give both outputs the same name, length and element type, and check `output`.',
      )
    : unchecked(
        'The reference changed none of its buffers.',
        'Check its arguments, and that the inputs are not all zero.',
      );
}

/** Memory that carries over may be a sum that is never cleared, or state that is meant to last. */
export function secondCallDiffers(carried: readonly string[]): Judgement {
  const message = `Only the first call matches. A second one finds ${quoted(carried.slice(0, 4))} as the first has left it, and differs from the reference.`;
  const remedy = 'Clear that memory in the call. If it is meant to carry over, give it as an argument.';
  return { output: { verdict: 'unchecked' }, warnings: [{ kind: 'second-call-differs', message, remedy }] };
}

export function uncomparedWarnings({ plan, allocations, outcome }: Evidence): Warning[] {
  const isChosen = plan.outputs.some(({ isNamed }) => isNamed);
  const missed = allocations.filter(
    (_, i) => !isChosen && outcome.buffers[i]?.written && !isOutputOf(plan, i),
  );
  if (missed.length === 0) return [];
  return [
    uncheckedWarning(
      `The kernel also writes ${quoted(missed.map(({ name }) => name))}, which could not be compared.`,
      'If that is scratch memory, say what to compare with `output = ...`.',
    ),
  ];
}

/** A reference that computed something else or nothing, or is too fast to time, gives no ratio. */
export function compareTimes(
  kernel: Timing,
  reference: Timing,
  isComparable: boolean,
): Pick<Reference, 'medianUs' | 'timing' | 'speedup' | 'verdict'> {
  const times = { medianUs: reference.medianUs, timing: reference };
  if (!isComparable || kernel.belowUs !== undefined || reference.belowUs !== undefined) return times;
  const speedup = reference.medianUs / kernel.medianUs;
  // There is no ratio if the faster side's work is uneven, since its median then leaves work out.
  if (unevennessOf(speedup > 1 ? kernel : reference)) return times;
  const verdict = isWithinNoise(kernel, reference) ? 'same' : speedup > 1 ? 'faster' : 'slower';
  return { ...times, speedup, verdict };
}

export function referenceWarnings(timing: Timing, mayUseDefaultStream: boolean): Warning[] {
  const kind = 'reference-in-doubt';
  const own = timingWarnings(timing).flatMap((warning): Warning[] => {
    if (warning.kind === 'ungated') {
      const message = "The reference waits for the GPU or allocates, so its time includes the host's delays.";
      return [{ kind, message, remedy: 'Use a call that only queues work, with its workspace passed in.' }];
    }
    const isDoubt = ['uneven-work', 'two-peaked', 'noisy', 'imprecise'].includes(warning.kind);
    return isDoubt ? [{ ...warning, kind, message: `For the reference: ${warning.message}` }] : [];
  });
  if (!mayUseDefaultStream) return own;
  const message =
    'The reference is not given `stream`, so its time includes handing over to the default stream.';
  return [...own, { kind, message, remedy: 'Pass it `stream`, and have it queue all its work there.' }];
}
