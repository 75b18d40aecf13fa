// A clock that stands still while this process does, as after Ctrl-Z or on a suspended laptop. Time
// limits and budgets run on it, so that a stop is not held against a kernel or a compiler.

const TICK_MS = 50;
/** A longer gap between two ticks is time in which this process could not have read an answer. */
const LONGEST_GAP_MS = 250;

const alarms = new Set<Alarm>();
let ticker: NodeJS.Timeout | undefined;
let lastReadMs = 0;
let stoppedMs = 0;

/** It notices a stop only while an alarm is set, which is so during every call to a worker. */
export function awakeMs(): number {
  const nowMs = performance.now();
  if (ticker && nowMs - lastReadMs > LONGEST_GAP_MS) stoppedMs += nowMs - lastReadMs;
  lastReadMs = nowMs;
  return nowMs - stoppedMs;
}

function tick(): void {
  const nowMs = awakeMs();
  for (const alarm of alarms) alarm.ringIfDue(nowMs);
}

/** Calls `ring` once, after so much time on this clock. */
export class Alarm {
  private dueMs: number;

  constructor(
    private readonly ms: number,
    private readonly ring: () => void,
  ) {
    this.dueMs = awakeMs() + ms;
    alarms.add(this);
    ticker ??= setInterval(tick, TICK_MS);
  }

  restart(): void {
    this.dueMs = awakeMs() + this.ms;
  }

  ringIfDue(nowMs: number): void {
    if (nowMs < this.dueMs) return;
    this.cancel();
    this.ring();
  }

  cancel(): void {
    alarms.delete(this);
    if (alarms.size > 0) return;
    clearInterval(ticker);
    ticker = undefined;
  }
}
