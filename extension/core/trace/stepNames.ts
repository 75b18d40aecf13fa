// Finds the step that a user has named.
import { Failure } from '../result/failure';
import { formatCount } from '../result/format';
import type { Step } from './model';

const LISTED_STEPS = 20;

/** A step goes by its whole name, or by its number. */
export const isStepNamed = (name: string, wanted: string): boolean =>
  name === wanted || name.endsWith(`#${wanted}`);

export interface StepAdvice {
  /** Such as "The trace". */
  readonly subject: string;
  readonly withoutSteps: string;
  readonly afterChoices?: string;
}

/** The index of the step with that label, name or number. It throws with the choices if there is none. */
export function findStep(
  steps: readonly Step[],
  wanted: string,
  { subject, withoutSteps, afterChoices = '' }: StepAdvice,
): number {
  const index = steps.findIndex(({ name, label }) => label === wanted || isStepNamed(name, wanted));
  if (index >= 0) return index;
  const names = [...new Set(steps.map(({ name }) => name))];
  const more = names.length > LISTED_STEPS ? `, and ${formatCount(names.length - LISTED_STEPS)} more` : '';
  const choices = `Choose from: ${names.slice(0, LISTED_STEPS).join(', ')}${more}. ${afterChoices}`.trim();
  throw new Failure('input', `${subject} has no step ${wanted}.`, names.length > 0 ? choices : withoutSteps);
}
