// What tells the points of a sweep apart.
import { groupBy } from '../aggregation';
import type { SweptKernel } from '../protocol/panel';
import type { Result, Variable } from '../result/result';
import { flawOf, wordResult } from '../result/wording';
import type { Axis, Sweep } from './sweep';

export function kernelKey({ file, line, case: name }: Result): string {
  return `${file}\n${line}\n${name ?? ''}`;
}

export function isAbout(kernel: SweptKernel, { file, line, case: name }: Result): boolean {
  return file === kernel.file && line === kernel.line && name === kernel.address.case;
}

export interface Kernels {
  /** The kernels' titles. If two kernels have the same title, each is followed by its place. */
  readonly titles: readonly string[];
  readonly titleOf: (result: Result) => string;
}

export function kernelsOf({ results }: Sweep): Kernels {
  const kernels = [...new Map(results.map((result) => [kernelKey(result), result])).values()];
  const titles = new Map<string, string>();
  for (const [title, sameNamed] of groupBy(kernels, (result) => wordResult(result).title)) {
    const short = ({ file, line }: Result): string => `${file.split('/').at(-1) ?? ''}:${line}`;
    const isEnough = new Set(sameNamed.map(short)).size === sameNamed.length;
    for (const result of sameNamed) {
      const place = isEnough ? short(result) : `${result.file}:${result.line}`;
      titles.set(kernelKey(result), sameNamed.length > 1 ? `${title} (${place})` : title);
    }
  }
  return { titles: [...titles.values()], titleOf: (result) => titles.get(kernelKey(result)) ?? '' };
}

/** Undefined for a kernel that is not swept over the axis. */
export function sweptValue({ point }: Result, axis: string): Variable | undefined {
  return point && Object.hasOwn(point.at, axis) ? point.at[axis] : undefined;
}

/** A kernel that is not swept over an axis may still have one value of it. */
export function valueAt(result: Result, axis: string): Variable | undefined {
  const { variables } = result;
  return sweptValue(result, axis) ?? (Object.hasOwn(variables, axis) ? variables[axis] : undefined);
}

/** Such as `n = 1024, block = 256`. */
export function placeText(result: Result, axes: readonly Axis[]): string {
  return axes
    .flatMap(({ name, setsProblem }) => {
      const value = setsProblem ? valueAt(result, name) : sweptValue(result, name);
      return value === undefined ? [] : [`${name} = ${String(value)}`];
    })
    .join(', ');
}

export function problemText(result: Result, axes: readonly Axis[]): string {
  return placeText(
    result,
    axes.filter(({ setsProblem }) => setsProblem),
  );
}

/** How a point solves its problem: the kernel if there are several, and the other axes. */
export function configurationText(result: Result, axes: readonly Axis[], kernels: Kernels): string {
  const place = placeText(
    result,
    axes.filter(({ setsProblem }) => !setsProblem),
  );
  return [kernels.titles.length > 1 && kernels.titleOf(result), place].filter(Boolean).join(' with ');
}

/** Whether a result's time may be compared with others. */
export function isSound(result: Result): boolean {
  return result.status === 'ok' && result.timing !== undefined && flawOf(result) === undefined;
}

/** Whether a result is sound and above the timer's resolution, so that it has rates and ratios. */
export function hasRates(result: Result): boolean {
  return isSound(result) && result.timing?.belowUs === undefined;
}

/** The median, or the bound on a time below the timer's resolution. */
export function timeUs({ timing }: Result): number | undefined {
  return timing?.belowUs ?? timing?.medianUs;
}

export function rankOf(result: Result): 'best' | 'fastest' | 'tie' | undefined {
  return result.point?.rank && isSound(result) ? result.point.rank : undefined;
}
