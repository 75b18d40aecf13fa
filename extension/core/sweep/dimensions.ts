import type { Result, Variable } from '../result/result';
import { kernelsOf, sweptValue, valueAt } from './points';
import type { Sweep } from './sweep';

/** This id cannot clash with an axis, since no axis has a space in its name. */
export const KERNEL_DIMENSION = 'the kernel';

/** An axis, or the choice of kernel. */
export interface Dimension {
  readonly id: string;
  readonly label: string;
  /** Numbers ascend. Names stay as written. */
  readonly values: readonly Variable[];
  readonly isNumeric: boolean;
  readonly setsProblem: boolean;
  readonly of: (result: Result) => Variable | undefined;
  readonly isSwept: (result: Result) => boolean;
}

/** The dimensions that have more than one value. */
export function dimensionsOf(sweep: Sweep): Dimension[] {
  const { titles, titleOf } = kernelsOf(sweep);
  const kernel: Dimension = {
    id: KERNEL_DIMENSION,
    label: 'Kernel',
    values: titles,
    isNumeric: false,
    setsProblem: false,
    of: titleOf,
    isSwept: () => true,
  };
  const axes = sweep.axes.map(({ name, values: written, setsProblem }): Dimension => {
    const of = (result: Result): Variable | undefined => valueAt(result, name);
    const values = [...new Set([...written, ...sweep.results.flatMap((result) => of(result) ?? [])])];
    const isNumeric = values.every((value) => typeof value === 'number');
    if (isNumeric) values.sort((a, b) => a - b);
    const isSwept = (result: Result): boolean => sweptValue(result, name) !== undefined;
    return { id: name, label: name, values, isNumeric, setsProblem, of, isSwept };
  });
  return [kernel, ...axes].filter(({ values }) => values.length > 1);
}

export function valueText({ id, label }: Dimension, value: Variable): string {
  return id === KERNEL_DIMENSION ? String(value) : `${label} = ${String(value)}`;
}

/** The result's value in each of its dimensions, such as `saxpy` and `block = 256`. */
export function valueTexts(result: Result, dimensions: readonly Dimension[]): string[] {
  return dimensions.flatMap((dimension) => {
    const value = dimension.of(result);
    return value === undefined ? [] : [valueText(dimension, value)];
  });
}

/** A key that is equal for all points of one problem, as far as these dimensions tell. */
export function problemKey(result: Result, dimensions: readonly Dimension[]): string {
  return JSON.stringify(dimensions.filter(({ setsProblem }) => setsProblem).map(({ of }) => of(result)));
}

/** Values as text, by the id of their dimension. */
export type Filter = ReadonlyMap<string, string>;

/** A kernel that is not swept over an axis passes whatever is chosen for it, unless it solves another problem. */
export function passes(result: Result, dimensions: readonly Dimension[], filter: Filter): boolean {
  return dimensions.every(({ id, of, isSwept, setsProblem }) => {
    const chosen = filter.get(id);
    if (chosen === undefined || !(setsProblem || isSwept(result))) return true;
    return String(of(result) ?? chosen) === chosen;
  });
}
