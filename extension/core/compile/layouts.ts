// Asks the compiler for a struct's fields.
import { AnnotationError } from '../expression/errors';
import { MAX_FIELDS, USUAL_FIELDS } from './probeLibrary';
import type { Question, Questionnaire } from './questions';
import type { Type } from './types';

/** The probe's code grows with the square of the fields that it can count, so few are tried first. */
const FIELD_LIMITS = [undefined, 128, MAX_FIELDS];

function hasUncountedFields(type: Type): boolean {
  if (type.kind === 'array') return hasUncountedFields(type.element);
  return (
    type.kind === 'struct' &&
    (type.hasUncountedFields === true || type.fields.some((field) => hasUncountedFields(field.type)))
  );
}

/** Throws `Pending` until the layout is known. */
export function askLayout(questionnaire: Questionnaire, question: Omit<Question, 'kind'>): Type {
  for (const mostFields of FIELD_LIMITS) {
    if ((question.fieldCount ?? 0) > (mostFields ?? USUAL_FIELDS)) continue;
    const type = questionnaire.ask({ ...question, kind: 'layout', mostFields });
    if (!hasUncountedFields(type)) return type;
  }
  throw new AnnotationError(
    `A struct may have ${MAX_FIELDS} fields at most, unless it is filled by name.`,
    question.span,
  );
}
