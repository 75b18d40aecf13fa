import { indices, sortIndices, type Track } from '../model';

/** Puts a counter's values in the order of their times. */
export function counterOf(
  timesUs: readonly number[],
  values: readonly number[],
): NonNullable<Track['counter']> {
  const order = sortIndices(indices(timesUs.length), (a, b) => timesUs[a]! - timesUs[b]!);
  const counter = {
    timesUs: new Float64Array(order.length),
    values: new Float64Array(order.length),
    least: 0,
    most: 0,
  };
  for (let i = 0; i < order.length; i++) {
    const value = values[order[i]!]!;
    counter.timesUs[i] = timesUs[order[i]!]!;
    counter.values[i] = value;
    counter.least = Math.min(counter.least, value);
    counter.most = Math.max(counter.most, value);
  }
  return counter;
}
