import { Failure } from '../../result/failure';
import { formatCount } from '../../result/format';
import type { Trace } from '../model';
import { pairOf, type Pair } from './difference';
import type { ChosenSteps } from './periods';

const LISTED_STEPS = 20;

/** Finds each trace's step by its label, its name or its number. */
export function findSteps(traces: Pair<Trace>, wanted: Pair<string | undefined>): ChosenSteps {
  return pairOf((side) => {
    const [{ steps }, text] = [traces[side], wanted[side]];
    if (text === undefined) return undefined;
    const index = steps.findIndex(
      ({ name, label }) => label === text || name === text || name.endsWith(`#${text}`),
    );
    if (index >= 0) return index;
    const names = [...new Set(steps.map(({ name }) => name))];
    const more = names.length > LISTED_STEPS ? `, and ${formatCount(names.length - LISTED_STEPS)} more` : '';
    throw new Failure(
      'input',
      `The ${side} trace has no step ${text}.`,
      names.length > 0
        ? `Choose from: ${names.slice(0, LISTED_STEPS).join(', ')}${more}. Each trace can have its own, as in \`--step NEW:OLD\`.`
        : 'It has no profiler steps, so compare it whole.',
    );
  });
}
