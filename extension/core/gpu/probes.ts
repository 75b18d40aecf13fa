// What the probes among one measurement's samples found. A probe is the short kernel that reads the clock.
import type { Sample } from '../protocol/worker';
import { median } from '../statistics/quantiles';

export interface Probed {
  /** The highest SM clock that lasted for two rounds, the warm-up's included. */
  readonly highestClockMhz: number;
  /** The highest such clock in the process's earlier measurements, or 0. */
  readonly earlierClockMhz: number;
  /** How long each probe was seen unfinished. */
  readonly waitsUs: readonly number[];
}

export class Probes implements Probed {
  highestClockMhz = 0;
  readonly waitsUs: number[] = [];
  private lastClockMhz = 0;

  constructor(readonly earlierClockMhz = 0) {}

  /** Notes a round of samples, and returns it. */
  note(round: Sample[]): Sample[] {
    if (round.length === 0) return round;
    // One reading can be far off, if the probe was interrupted between its two clocks.
    const clockMhz = median(round.map(({ smClockMhz }) => smClockMhz));
    this.highestClockMhz = Math.max(this.highestClockMhz, Math.min(clockMhz, this.lastClockMhz));
    this.lastClockMhz = clockMhz;
    this.waitsUs.push(...round.flatMap(({ probeWaitUs }) => probeWaitUs ?? []));
    return round;
  }
}
