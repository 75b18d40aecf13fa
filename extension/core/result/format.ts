import type { Dim3 } from '../launch/plan';

/** Three significant digits, but never an exponent and never more than `maxDecimals`. */
export function formatNumber(value: number, maxDecimals = 6): string {
  const rounded = Number(value.toPrecision(3));
  const decimals = rounded === 0 ? 0 : 2 - Math.floor(Math.log10(Math.abs(rounded)));
  return value.toFixed(Math.min(Math.max(decimals, 0), maxDecimals)).replace(/^-(?=[0.]*$)/, '');
}

/** Three significant digits, with an exponent where that is shorter. */
export function formatSmall(value: number): string {
  const rounded = Number(value.toPrecision(3));
  const size = Math.abs(rounded);
  return size !== 0 && (size < 1e-3 || size >= 1e6) ? rounded.toExponential() : String(rounded);
}

export function formatCount(count: number): string {
  // Not toLocaleString, whose first call takes 20 ms.
  return String(count).replace(/(?<!\.\d*)\B(?=(?:\d{3})+(?!\d))/g, ',');
}

export function plural(count: number, noun: string): string {
  return `${formatCount(count)} ${noun}${count === 1 ? '' : 's'}`;
}

export function timeUnit(us: number): [divisor: number, name: string] {
  const size = Math.abs(us);
  return size >= 999_500 ? [1e6, 's'] : size >= 999.5 ? [1e3, 'ms'] : [1, 'µs'];
}

export function formatTime(us: number): string {
  const [divisor, unit] = timeUnit(us);
  return `${formatNumber(us / divisor, 2)} ${unit}`;
}

/** A time with enough digits to tell neighbouring quantiles apart, in the unit that suits `typicalUs`. */
export function formatPreciseTime(us: number, typicalUs = us): string {
  const [divisor, unit] = timeUnit(typicalUs);
  const decimals = divisor > 1 && typicalUs / divisor < 10 ? 3 : 2;
  return `${(us / divisor).toFixed(decimals).replace(/^-(?=[0.]*$)/, '')} ${unit}`;
}

export function formatBytes(bytes: number): string {
  const units = ['B', 'KiB', 'MiB', 'GiB', 'TiB'];
  const power = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), units.length - 1);
  return `${Number(formatNumber(bytes / 1024 ** power))} ${units[power] ?? ''}`;
}

export function formatBandwidth(gbps: number): string {
  return gbps >= 999.5 ? `${formatNumber(gbps / 1000)} TB/s` : `${formatNumber(gbps)} GB/s`;
}

export function formatFlopRate(tflops: number): string {
  return tflops >= 0.9995 ? `${formatNumber(tflops)} TFLOP/s` : `${formatNumber(tflops * 1000)} GFLOP/s`;
}

export function formatPercent(fraction: number): string {
  return `${Number(formatNumber(100 * fraction, fraction < 0.01 ? 2 : 1))}%`;
}

/** Such as `8×`. */
export function formatTimes(ratio: number): string {
  return `${formatCount(Number(formatNumber(ratio, ratio < 2 ? 2 : 1)))}×`;
}

export function formatDim3(sizes: Dim3): string {
  return sizes
    .slice(
      0,
      Math.max(
        sizes.findLastIndex((size) => size > 1),
        0,
      ) + 1,
    )
    .map(formatCount)
    .join(' × ');
}

export function listWords(words: readonly string[]): string {
  return words.length < 2 ? words.join('') : `${words.slice(0, -1).join(', ')} and ${words.at(-1) ?? ''}`;
}

export const capitalised = (text: string): string => text.charAt(0).toUpperCase() + text.slice(1);
