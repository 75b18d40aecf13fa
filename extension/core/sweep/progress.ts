import { formatCount } from '../result/format';

/** Only the latest steps are used for the estimate, since the first ones include start-up time. */
const KEPT_STEPS = 50;

function durationText(ms: number): string {
  return ms < 90_000 ? `${Math.ceil(ms / 1000)} s` : `${Math.round(ms / 60_000)} min`;
}

/** Words how far a run of steps has come, with the time left once that can be told. */
export class Progress {
  private timesMs: number[] = [];

  constructor(private readonly nowMs: () => number) {}

  step(noun: string, count: number, total: number): string {
    const timesMs = (this.timesMs = [...this.timesMs, this.nowMs()].slice(-KEPT_STEPS));
    const leftMs = (((timesMs.at(-1) ?? 0) - (timesMs[0] ?? 0)) / (timesMs.length - 1)) * (total - count);
    const left = timesMs.length > 2 && leftMs > 0 ? `, about ${durationText(leftMs)} left` : '';
    return `${noun} ${formatCount(count)} of ${formatCount(total)}${left}`;
  }
}
