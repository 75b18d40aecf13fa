import type { Allocation, ReferencePlan } from '../launch/plan';
import type { Outcome } from '../protocol/worker';
import { comparedSchema, type Output, type Reference, type Timing, type Warning } from '../result/result';
import { quoted, timingWarnings } from '../result/warnings';
import { isWithinNoise } from '../statistics/comparison';

export interface Evidence {
  readonly plan: ReferencePlan;
  /** Which of the reference's allocations it changed. */
  readonly written: readonly boolean[];
  readonly allocations: readonly Allocation[];
  readonly outcome: Outcome;
}

/** `match` needs something to have been compared that the reference computed. */
export function judgeOutput({ plan, written, allocations, outcome }: Evidence): {
  output: Output;
  warnings: Warning[];
} {
  const warn = (message: string, remedy: string): Warning[] => [
    { kind: 'output-unchecked', message, remedy },
  ];
  const isOutput = (index: number | undefined): boolean =>
    plan.outputs.some(({ allocation }) => allocation === index);
  if (!plan.allocations.some(({ pairedWith }, i) => written[i] && isOutput(pairedWith))) {
    return {
      output: { verdict: 'unchecked' },
      warnings: written.includes(true)
        ? warn(
            "The reference changed none of the buffers that can be compared with the kernel's.",
            'Give both outputs the same name, length and element type, and check `output`.',
          )
        : warn(
            'The reference changed none of its buffers.',
            'Check its arguments, and that the inputs are not all zero.',
          ),
    };
  }

  const { differences } = outcome;
  const compared = differences.map((difference) => comparedSchema.parse(difference));
  if (differences.every(({ finiteCount }) => finiteCount === 0)) {
    return {
      output: { verdict: 'unchecked' },
      warnings: warn(
        "The reference's output is all NaN or infinite.",
        'Check the range of the inputs, and use `zeros` for a buffer that it adds to.',
      ),
    };
  }
  if (differences.some(({ mismatchCount }) => mismatchCount > 0))
    return { output: { verdict: 'mismatch', compared }, warnings: [] };

  const isChosen = plan.outputs.some(({ isNamed }) => isNamed);
  const missed = allocations.filter((_, i) => !isChosen && outcome.buffers[i]?.written && !isOutput(i));
  return {
    output: { verdict: 'match', compared },
    warnings:
      missed.length === 0
        ? []
        : warn(
            `The kernel also writes ${quoted(missed.map(({ name }) => name))}, which could not be compared.`,
            'If that is scratch memory, say what to compare with `output = ...`.',
          ),
  };
}

/** A reference that computed something else or nothing, or is too fast to time, gives no ratio. */
export function compareTimes(
  kernel: Timing,
  reference: Timing,
  isRival: boolean,
): Pick<Reference, 'medianUs' | 'timing' | 'speedup' | 'verdict'> {
  const times = { medianUs: reference.medianUs, timing: reference };
  if (!isRival || kernel.belowUs !== undefined || reference.belowUs !== undefined) return times;
  const speedup = reference.medianUs / kernel.medianUs;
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
    const isDoubt = ['two-peaked', 'noisy', 'imprecise'].includes(warning.kind);
    return isDoubt ? [{ ...warning, kind, message: `For the reference: ${warning.message}` }] : [];
  });
  if (!mayUseDefaultStream) return own;
  const message =
    'The reference is not given `stream`, so its time includes handing over to the default stream.';
  return [...own, { kind, message, remedy: 'Pass it `stream`, and have it queue all its work there.' }];
}
