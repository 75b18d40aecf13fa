// What the terminal's reports of traces share.
import { formatCount } from '../core/result/format';
import { cutText } from '../core/trace/viewing/labels';
import { isCount, numberOf } from './options';
import { table } from './printing';

const MAX_NAME_LENGTH = 80;

/** How many rows of each list to print. */
export const topOf = (options: { readonly top: string }): number =>
  numberOf('top', options.top, isCount, 'a whole number above 0');

export const inOneLine = (text: string): string => text.replace(/\s+/g, ' ');

export const shortLine = (text: string, length = MAX_NAME_LENGTH): string => inOneLine(cutText(text, length));

/** A table of the first rows of `count`, and how many more there are. */
export function cutTable(header: readonly string[], rows: readonly string[][], count = rows.length): string {
  const more = count > rows.length ? `  and ${formatCount(count - rows.length)} more\n` : '';
  return count === 0 ? '' : table([header, ...rows.map((row) => row.map(inOneLine))], '  ') + more;
}

/** A trace's times are exact to a nanosecond, and their sums are printed no finer. */
export function rounded<Value>(value: Value): Value {
  if (typeof value === 'number') return (Number.isInteger(value) ? value : Number(value.toFixed(4))) as Value;
  if (Array.isArray(value)) return value.map(rounded) as Value;
  if (typeof value !== 'object' || value === null) return value;
  // The copy shares the names, which can be most of a trace.
  const copy = { ...value };
  for (const key in copy) copy[key] = rounded(copy[key]);
  return copy;
}
