import type { Sample } from '../protocol/worker';
import type { Mode, Timing } from '../result/result';
import { median } from './quantiles';
import { Rounds, type TakeSamples } from './rounds';
import type { Series } from './series';
import { floorsOf, LEAST_DETECTABLE_US, summarise, type Summary } from './summary';
import { mayOverlap, writeBackOf, type FlushedSamples } from './writeBack';

export interface SamplingOptions {
  readonly mode: Mode;
  /** Sampling stops here even if the median is not precise yet. */
  readonly budgetMs: number;
  /** Sampling goes on at least this long, for a sustained figure. */
  readonly minimumMs: number;
  /** The series of earlier measurements whose warm-up this one shares. */
  readonly series?: Series | undefined;
  /** Whether to take fewer samples, and to use the series' floor. */
  readonly isBrief?: boolean | undefined;
  /** A launch whose every sample is longer than this gets only a few. */
  readonly slowAboveUs?: number | undefined;
  /** Sampling goes on, within the budget, until this holds too. */
  readonly isSettled?: ((timing: Measured, reference: Measured) => boolean) | undefined;
}

export interface Sampler {
  readonly take: TakeSamples;
  /** Samples the reference. Its rounds alternate with those of `take`, so that drift affects both alike. */
  readonly takeReference?: TakeSamples | undefined;
  readonly nowMs: () => number;
  /** Which side is known to wait for the GPU. Such a call cannot be queued behind a gate. */
  readonly waits?: { readonly kernel: boolean; readonly reference: boolean };
}

export type Measured = Omit<Timing, 'restored'>;

export interface Measurement {
  readonly timing: Measured;
  readonly reference: Measured | undefined;
  readonly smClockMhz: number;
}

const PRECISION = 0.005;
const STEADY_CHANGE = 0.01;
const MIN_WARM_UP_MS = 10;
const WARM_UP_SHARE_OF_BUDGET = 0.25;
const WANTED_SAMPLES = 200;
/** A slow kernel stops at this many samples, once it has been sampled for `enoughMs`. */
const ENOUGH_SAMPLES = 10;
interface SamplingBudget {
  readonly enoughMs: number;
  /** From this many samples on, an interval as narrow as the least detectable time is enough. */
  readonly patientSamples: number;
  /** The margin that is enough on a coarse timer, where intervals narrow with the root of the samples. */
  readonly gridMarginUs: number;
}
const EFFORTS: Record<'full' | 'brief', SamplingBudget> = {
  full: { enoughMs: 50, patientSamples: 500, gridMarginUs: LEAST_DETECTABLE_US / 2 },
  brief: { enoughMs: 10, patientSamples: 50, gridMarginUs: LEAST_DETECTABLE_US },
};
const LEAST_SAMPLES = 3;
const MAX_SAMPLES = 200_000;
const BATCH_US = 1000;
const MAX_BATCH_LAUNCHES = 32;

const clockOf = (samples: readonly Sample[]): number => median(samples.map(({ smClockMhz }) => smClockMhz));

function agree(earlier: readonly Sample[], later: readonly Sample[]): boolean {
  const [before, after] = [summarise(earlier, 1), summarise(later, 1)];
  // A change within the samples' own spread is not a trend.
  const spreadUs = Math.max(after.p80Us - after.p20Us, after.isBetweenSteps ? after.resolutionUs / 2 : 0);
  const toleranceUs = Math.max(STEADY_CHANGE * after.medianUs, 0.1, spreadUs);
  return (
    Math.abs(after.medianUs - before.medianUs) <= toleranceUs &&
    Math.abs(clockOf(later) / clockOf(earlier) - 1) <= STEADY_CHANGE
  );
}

function isPrecise(summary: Summary, { patientSamples, gridMarginUs }: SamplingBudget): boolean {
  const { medianUs, medianIntervalUs, resolutionUs, samplesUs } = summary;
  if (!medianIntervalUs) return false;
  const [low, high] = medianIntervalUs;
  if (summary.isBetweenSteps) return (high - low) / 2 <= Math.max(PRECISION * medianUs, gridMarginUs);
  // A median that lies between two clusters of readings never gets a narrower interval than their gap.
  const leastUs =
    samplesUs.length < patientSamples ? resolutionUs : Math.max(resolutionUs, LEAST_DETECTABLE_US);
  return (high - low) / 2 <= Math.max(PRECISION * medianUs, leastUs);
}

const isSlow = (
  samples: readonly Sample[],
  { launchesPerSample }: Rounds,
  { slowAboveUs = Infinity }: SamplingOptions,
): boolean => samples.every(({ deviceUs }) => deviceUs > launchesPerSample * slowAboveUs);

async function firstRound(rounds: Rounds, mode: Mode): Promise<Sample[]> {
  const single = await rounds.take(0);
  if (mode !== 'batch' && mode !== 'graph') return single;
  const launches = Math.round(BATCH_US / median(single.map(({ deviceUs }) => deviceUs)));
  rounds.setBatch(Math.min(Math.max(launches, 2), MAX_BATCH_LAUNCHES));
  return rounds.take(0);
}

/**
 * The write-back of the first subject is measured here, so that it neither disturbs the samples nor adds to
 * their time.
 */
async function warmUp(
  all: readonly Rounds[],
  nowMs: () => number,
  options: SamplingOptions,
): Promise<Pick<Timing, 'warmUpMs' | 'steady'> & { flushed: FlushedSamples }> {
  const { mode, budgetMs, series } = options;
  const startMs = nowMs();
  const isShared = series?.isWarm(startMs) ?? false;
  const previous: Sample[][] = [];
  for (const [i, rounds] of all.entries()) {
    rounds.timesFlush = i === 0 && mode === 'cold';
    previous.push(await firstRound(rounds, mode));
  }
  const flushed: FlushedSamples = { clean: [...(previous[0] ?? [])], dirty: [] };
  for (;;) {
    let [steady, givesUp] = [true, false];
    for (const [i, rounds] of all.entries()) {
      const next = await rounds.take(isShared ? 1 : 4);
      // A warm GPU may still change its clock for a kernel that draws more power than the last.
      const isHopeless = isSlow([...(previous[i] ?? []), ...next], rounds, options);
      steady &&= agree(previous[i] ?? next, next);
      givesUp ||= isHopeless;
      previous[i] = next;
      if (!rounds.timesFlush || isHopeless) continue;
      flushed.clean.push(...next);
      if (flushed.dirty.length === 0 && rounds.gated && mayOverlap(flushed.clean))
        flushed.dirty.push(...(await rounds.take(isShared ? 2 : 3, { startsDirty: true })));
    }
    const warmUpMs = nowMs() - startMs;
    const isOver = steady || givesUp || warmUpMs >= WARM_UP_SHARE_OF_BUDGET * budgetMs;
    if (!isOver || (!isShared && warmUpMs < MIN_WARM_UP_MS)) continue;
    for (const rounds of all) rounds.timesFlush = false;
    return { warmUpMs: Math.round(warmUpMs), steady, flushed };
  }
}

/** Warms up until time and clock are steady, then samples until each median is precise. */
export async function measure(
  { take, takeReference, nowMs, waits }: Sampler,
  options: SamplingOptions,
): Promise<Measurement> {
  const { mode, budgetMs, minimumMs, series, isBrief, isSettled } = options;
  const effort = EFFORTS[isBrief ? 'brief' : 'full'];
  const subjectOf = (source: TakeSamples, isWaiting = false): { rounds: Rounds; samples: Sample[] } => ({
    rounds: new Rounds(source, nowMs, mode, !isWaiting),
    samples: [],
  });
  const own = subjectOf(take, waits?.kernel);
  const other = takeReference && subjectOf(takeReference, waits?.reference);
  const subjects = other ? [own, other] : [own];
  const { flushed, ...warmth } = await warmUp(
    subjects.map(({ rounds }) => rounds),
    nowMs,
    options,
  );
  // The floor is shared only for single gated launches. A batch's depends on its length, and an ungated one
  // on the host.
  const floorSeries = ({ launchesPerSample, gated }: Rounds): Series | undefined =>
    isBrief && launchesPerSample === 1 && gated ? series : undefined;

  const startMs = nowMs();
  for (let elapsedMs = 0; ;) {
    for (const { rounds, samples } of subjects) {
      rounds.samplesPerFloor = floorSeries(rounds)?.samplesPerFloor ?? 1;
      // Rounds grow, so that a long run keeps the GPU busy, yet stay short enough to cancel.
      const taken = await rounds.take(Math.min(Math.max(elapsedMs / 4, 6), 50));
      samples.push(...taken);
      floorSeries(rounds)?.addFloors(floorsOf(taken));
    }
    elapsedMs = (nowMs() - startMs) / subjects.length;
    const counts = subjects.map(({ samples }) => samples.length);
    const count = Math.min(...counts);
    const spent =
      Math.max(...counts) >= MAX_SAMPLES ||
      (count >= LEAST_SAMPLES &&
        (elapsedMs >= Math.max(budgetMs, minimumMs) || isSlow(own.samples, own.rounds, options)));
    const enough = count >= WANTED_SAMPLES || (count >= ENOUGH_SAMPLES && elapsedMs >= effort.enoughMs);
    if (!spent && !(enough && elapsedMs >= minimumMs)) continue;

    const timingOf = ({ rounds, samples }: typeof own): Measured => {
      const { gated, discardedSamples, launchesPerSample } = rounds;
      const summary = summarise(samples, launchesPerSample, floorSeries(rounds)?.floorsUs);
      const stoppedBy = isPrecise(summary, effort) ? 'precision' : 'budget';
      return { mode, ...summary, gated, discardedSamples, ...warmth, stoppedBy };
    };
    const [timing, reference] = [timingOf(own), other && timingOf(other)];
    if (!spent && [timing, reference].some((each) => each?.stoppedBy === 'budget')) continue;
    if (!spent && reference && isSettled?.(timing, reference) === false) continue;
    series?.keepWarm(nowMs());
    const writeBackUs = writeBackOf(flushed, timing.medianUs);
    return {
      timing: { ...timing, ...(writeBackUs !== undefined && { writeBackUs }) },
      reference,
      smClockMhz: Math.round(clockOf(own.samples)),
    };
  }
}
