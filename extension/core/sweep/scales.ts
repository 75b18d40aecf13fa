import { formatSmall } from '../result/format';
import type { Variable } from '../result/result';

export function canBeLog(values: readonly Variable[]): values is readonly number[] {
  return values.length > 0 && values.every((value) => typeof value === 'number' && value > 0);
}

/** Whether ascending values are spaced more evenly by their logarithms. */
export function suitsLogX(values: readonly Variable[]): boolean {
  if (!canBeLog(values) || values.length < 3) return false;
  const widestGap = (places: readonly number[]): number =>
    Math.max(...places.map((place, i) => place - (places[i - 1] ?? place))) /
    ((places.at(-1) ?? 1) - (places[0] ?? 0));
  return widestGap(values.map(Math.log)) < widestGap(values);
}

export function extentOf(values: readonly number[]): [least: number, most: number] {
  return [
    values.reduce((a, b) => Math.min(a, b), Infinity),
    values.reduce((a, b) => Math.max(a, b), -Infinity),
  ];
}

/** If the times span a larger factor, y is logarithmic, since short times would otherwise lie on the axis. */
const LOG_Y_SPAN = 20;

export function suitsLogY(values: readonly number[]): boolean {
  const [least, most] = extentOf(values);
  return least > 0 && most / least > LOG_Y_SPAN;
}

/** Round values between two positive ones: more to a decade, the fewer decades there are. */
export function logTicks(least: number, most: number): number[] {
  const decades = Math.log10(most / least);
  if (!(decades > 0 && decades < Infinity)) return [];
  const multiples = decades > 3 ? [1] : decades > 0.9 ? [1, 2, 5] : [1, 1.2, 1.5, 2, 2.5, 3, 4, 5, 6, 8];
  const first = Math.floor(Math.log10(least));
  return Array.from({ length: Math.ceil(decades) + 1 }, (_, i) => first + i)
    .flatMap((power) => multiples.map((multiple) => Number(`${multiple}e${power}`)))
    .filter((value) => value >= least && value <= most);
}

const SUPERSCRIPTS = '⁰¹²³⁴⁵⁶⁷⁸⁹';

/** Gives short labels for an axis's values. Large powers of two are written as such. */
export function tickLabeller(values: readonly Variable[]): (value: Variable) => string {
  const isPower = (value: Variable): boolean =>
    typeof value === 'number' && value >= 1 && Math.log2(value) % 1 === 0;
  const asPowers = values.every(isPower) && values.some((value) => Number(value) > 99_999);
  return (value) => {
    if (typeof value !== 'number') return String(value);
    if (asPowers && isPower(value))
      return `2${String(Math.log2(value)).replace(/\d/g, (digit) => SUPERSCRIPTS.charAt(Number(digit)))}`;
    const isRound = Number(value.toPrecision(3)) === value;
    return isRound ? formatSmall(value).replace('e+', 'e') : String(Number(value.toPrecision(12)));
  };
}
