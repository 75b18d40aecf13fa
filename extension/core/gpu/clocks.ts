// The GPU's state while a kernel was timed.
import { formatCount, listWords } from '../result/format';
import type { Result } from '../result/result';
import type { Hardware } from '../roofline/peaks';
import type { Health } from './gpu';

type Environment = Result['environment'];

const THROTTLE_REASONS: readonly (readonly [bits: number, reason: string])[] = [
  [0x102, 'a clock setting'],
  [0x04, 'the power cap'],
  [0x08, 'a hardware slowdown'],
  [0x10, "another GPU's clock"],
  [0x60, 'heat'],
  [0x80, 'the power brake'],
];
const OWN_LOCK = 0x02;

/** `smClockMhz` is measured among the samples, and NVML is read right after them. `lockMhz` is 0 for none. */
export function stateOf(health: Health, smClockMhz: number, lockMhz: number): Environment {
  const { driverVersion, memoryClockMhz, temperatureC, powerW, powerLimitW, throttleBits } = health;
  const bits = (throttleBits ?? 0) & ~(lockMhz ? OWN_LOCK : 0);
  const reasons = THROTTLE_REASONS.filter(([mask]) => bits & mask).map(([, reason]) => reason);
  return {
    ...{ driverVersion, smClockMhz, memoryClockMhz, temperatureC, powerW, powerLimitW },
    lockedClockMhz: lockMhz || undefined,
    throttleReasons: throttleBits === undefined ? undefined : reasons,
  };
}

/**
 * NVML is read after the samples, when the GPU may have gone idle. A memory clock below this share of its
 * rating is therefore ignored.
 */
const LEAST_MEMORY_CLOCK_SHARE = 0.5;

/** The GPU as it ran, so that its peaks are those that the kernel could have reached. */
export function atMeasuredClocks(
  rated: Hardware,
  { smClockMhz = 0, memoryClockMhz = 0 }: Environment,
): Hardware {
  const measured = {
    smClock: smClockMhz > 0,
    memoryClock: 1000 * memoryClockMhz > LEAST_MEMORY_CLOCK_SHARE * rated.memoryClockKhz,
  };
  return {
    ...rated,
    smClockKhz: measured.smClock ? 1000 * smClockMhz : rated.smClockKhz,
    memoryClockKhz: measured.memoryClock ? 1000 * memoryClockMhz : rated.memoryClockKhz,
    measured,
  };
}

/** The GPU's state as texts, by label. Values that NVML did not report are left out. */
export function stateTexts(environment: Environment): Record<string, string | undefined> {
  const { smClockMhz, memoryClockMhz, lockedClockMhz, temperatureC, powerW, powerLimitW } = environment;
  const { throttleReasons: reasons } = environment;
  const worded = (value: number | undefined, word: (count: string) => string): string | undefined =>
    value === undefined ? undefined : word(formatCount(Math.round(value)));
  const lock = worded(lockedClockMhz, (mhz) => ` (locked at ${mhz})`) ?? '';
  const memory = worded(memoryClockMhz, (mhz) => `, memory ${mhz} MHz`) ?? '';
  const limit = worded(powerLimitW, (watts) => ` of ${watts}`) ?? '';
  return {
    Clocks: worded(smClockMhz, (mhz) => `SM ${mhz} MHz${lock}${memory}`),
    Temperature: worded(temperatureC, (degrees) => `${degrees} °C`),
    Power: worded(powerW, (watts) => `${watts}${limit} W`),
    Throttling: reasons && (reasons.length > 0 ? `held back by ${listWords(reasons)}` : 'not throttled'),
  };
}
