import { flopsByWidth } from '../roofline/limit';
import { PEAK_NAMES, type PeakName } from '../roofline/peaks';
import type { Work } from '../roofline/roofline';
import { WORK_NAMES } from './names';
import { AnnotationError, mapAll } from '../expression/errors';
import type { Evaluator } from './evaluator';
import { toNumeric } from './functions';
import { describeValue } from './values';

export function readWork(evaluator: Evaluator): Work {
  const amounts = mapAll(WORK_NAMES, (name) => {
    const value = evaluator.variable(name);
    if (!value) return [];
    const amount = Number(toNumeric(evaluator.resolve(value)));
    if (!(amount >= 0 && amount < Infinity))
      throw new AnnotationError(`\`${name}\` must be finite and not negative.`, value.span);
    return [[name, amount] as const];
  });
  const work: Work = Object.fromEntries(amounts.flat());
  const total = evaluator.variable('flops');
  if (total && flopsByWidth(work) > (work.flops ?? 0))
    throw new AnnotationError(
      '`flops` is the total, and cannot be less than its widths together.',
      total.span,
    );
  return work;
}

export function readPeak(evaluator: Evaluator): PeakName | undefined {
  const value = evaluator.variable('peak');
  if (!value) return undefined;
  const text = (value.kind === 'string' ? value.text : describeValue(value)).toLowerCase();
  const peak = PEAK_NAMES.find((name) => name === text);
  if (!peak) throw new AnnotationError(`\`peak\` is one of ${PEAK_NAMES.join(', ')}.`, value.span);
  return peak;
}
