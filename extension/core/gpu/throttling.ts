// Whether the SM clock was low enough to put a time in doubt.
import { formatCount, listWords } from '../result/format';
import type { Result, Warning } from '../result/result';
import type { Gpu, Health } from './gpu';
import type { Probed } from './probes';

const LOW_CLOCK_SHARE = 0.9;
/** Clocks this close count as the same. The driver takes the nearest that the GPU has, and those are 15 MHz apart. */
const SLACK = 0.03;

const mhzText = (mhz: number): string => formatCount(Math.round(mhz));

/** If the measured clock is too far from the expected one, a text that gives both. */
function lowClockText(
  gpu: Gpu,
  health: Health,
  state: Result['environment'],
  probed: Probed,
): string | undefined {
  const { smClockMhz: clockMhz, lockedClockMhz, throttleReasons = [] } = state;
  if (clockMhz === undefined) return undefined;
  if (lockedClockMhz !== undefined) {
    const isOff = Math.abs(clockMhz / lockedClockMhz - 1) > SLACK;
    return isOff ? `${mhzText(clockMhz)} of the locked ${mhzText(lockedClockMhz)} MHz` : undefined;
  }
  const ratedMhz = gpu.smClockKhz / 1000;
  const isAboveRating = (mhz = 0): boolean => mhz > (1 + SLACK) * ratedMhz;
  const isBelowRating = clockMhz < (1 - SLACK) * ratedMhz;
  const hasReason = throttleReasons.length > 0;

  // A card that has been idle may stay at its rated clock for a short run without being throttled. So the
  // clock of earlier measurements counts only if there is a throttle reason or the card is below its rating.
  const reachedMhz = Math.max(
    probed.highestClockMhz,
    hasReason || isBelowRating ? probed.earlierClockMhz : 0,
  );
  if (isAboveRating(reachedMhz) && clockMhz < LOW_CLOCK_SHARE * reachedMhz)
    return `${mhzText(clockMhz)} MHz, down from ${mhzText(reachedMhz)}`;

  // NVML's highest clock is used only to tell that the card can boost, because such a card seldom gets within
  // 10% of it.
  const hasLostBoost = isAboveRating(health.maxSmClockMhz) && hasReason && isBelowRating;
  const isLow = hasLostBoost || clockMhz < LOW_CLOCK_SHARE * ratedMhz;
  return isLow ? `${mhzText(clockMhz)} of ${mhzText(ratedMhz)} MHz` : undefined;
}

export function throttleWarnings(
  gpu: Gpu,
  health: Health,
  state: Result['environment'],
  probed: Probed,
): Warning[] {
  const text = lowClockText(gpu, health, state, probed);
  if (text === undefined) return [];
  const { throttleReasons: reasons = [] } = state;
  return [
    {
      kind: 'throttled',
      message: `The SMs ran at ${text}${reasons.length > 0 ? `, held back by ${listWords(reasons)}` : ''}.`,
      remedy:
        'Compare only with results at the same clock. `nvidia-smi -q -d PERFORMANCE` says why it is low.',
    },
  ];
}
