import type { Trace } from '../model';
import { findStep } from '../stepNames';
import { pairOf, type Pair } from './difference';
import type { ChosenSteps } from './periods';

/** Finds each trace's step by its label, its name or its number. */
export function findSteps(traces: Pair<Trace>, wanted: Pair<string | undefined>): ChosenSteps {
  return pairOf((side) => {
    const text = wanted[side];
    if (text === undefined) return undefined;
    return findStep(traces[side].steps, text, {
      subject: `The ${side} trace`,
      withoutSteps: 'It has no profiler steps, so compare it whole.',
      afterChoices: 'Each trace can have its own, as in `--step NEW:OLD`.',
    });
  });
}
