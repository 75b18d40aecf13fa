import type { Sample } from '../protocol/worker';
import type { Timing } from '../result/result';
import { estimateOnGrid, learnGrid } from './grid';
import { ascending, median, medianInterval, quantile, smoothMedian } from './quantiles';

/** The coarsest step that GPUs' event timers have. */
const COARSEST_STEP_US = 1.024;
/** On Hopper, readings gather in clusters this far apart, however fine the timer's step. */
const CLUSTER_GAP_US = 0.17;
/** Smaller differences are the rounding of a float, not steps of the timer. */
const ROUNDING_US = 0.016;
/** Two empty kernels differ by less than this, so a smaller time is no evidence of work. */
export const LEAST_DETECTABLE_US = 0.1;

export type Summary = Omit<
  Timing,
  'mode' | 'gated' | 'discardedSamples' | 'warmUpMs' | 'steady' | 'stoppedBy' | 'restored'
>;

/** The timer's step, as the smallest difference that it showed. */
function timerStepUs(...series: Float64Array[]): number {
  let step = COARSEST_STEP_US;
  for (const sorted of series) {
    sorted.forEach((value, i) => {
      const gap = value - (sorted[i - 1] ?? value);
      if (gap > ROUNDING_US + value * 2 ** -22) step = Math.min(step, gap);
    });
  }
  return step;
}

const toNanoseconds = (us: number): number => Math.round(us * 1000) / 1000 + 0;

export function floorsOf(samples: readonly Sample[]): number[] {
  return samples.flatMap(({ floorUs }) => floorUs ?? []);
}

/** These times are of a whole sample, not of one launch. */
interface Centre {
  readonly floorUs: number;
  /** The median reading, with the floor still in it. */
  readonly readingUs: number;
  /** How far the median's 95% interval reaches down and up, including the floor's uncertainty. */
  readonly marginsUs: readonly [number, number] | undefined;
  readonly stepUs: number;
}

function centreOnFineTimer(floors: Float64Array, readings: Float64Array): Centre {
  const readingUs = quantile(readings, 0.5);
  // The plain median sits on one of the timer's clusters, and jumps between them from run to run.
  // That error is the timer's and not the kernel's, so it is subtracted with the floor.
  const clusterErrorUs = readingUs - smoothMedian(readings, CLUSTER_GAP_US);
  // Half the 95% interval of a median, for normal readings of this spread.
  const floorMargin = (1.23 * (quantile(floors, 0.84) - quantile(floors, 0.16))) / Math.sqrt(floors.length);
  const stepUs = timerStepUs(floors, readings);
  const marginTo = (bound: number): number =>
    Math.max(Math.hypot(bound - readingUs, floorMargin), stepUs / 2);
  const interval = medianInterval(readings);
  return {
    floorUs: smoothMedian(floors, CLUSTER_GAP_US) + clusterErrorUs,
    marginsUs: interval && [marginTo(interval[0]), marginTo(interval[1])],
    ...{ readingUs, stepUs },
  };
}

function centreOnGrid(floors: Float64Array, readings: Float64Array, stepUs: number): Centre {
  const [floor, reading] = [estimateOnGrid(floors, stepUs), estimateOnGrid(readings, stepUs)];
  const marginUs = Math.hypot(floor.marginUs, reading.marginUs);
  const marginsUs = medianInterval(readings) && ([marginUs, marginUs] as const);
  return { floorUs: floor.us, readingUs: reading.us, marginsUs, stepUs };
}

export function summarise(
  samples: readonly Sample[],
  launchesPerSample: number,
  floorsUs: readonly number[] = floorsOf(samples),
): Summary {
  const floors = ascending(floorsUs);
  const readings = ascending(samples.map(({ deviceUs }) => deviceUs));
  const gridUs = learnGrid(floors, readings);
  const { floorUs, readingUs, marginsUs, stepUs } =
    gridUs === undefined ? centreOnFineTimer(floors, readings) : centreOnGrid(floors, readings, gridUs);
  const perLaunch = (us: number): number => toNanoseconds(us / launchesPerSample);
  const timeOf = (us: number): number => perLaunch(us - floorUs);
  const samplesUs = samples.map(({ deviceUs }) => timeOf(deviceUs));
  const at = (q: number): number => timeOf(quantile(readings, q));
  const middle = timeOf(readingUs);
  const resolutionUs = Math.max(perLaunch(stepUs), 0.001);
  const medianIntervalUs: Timing['medianIntervalUs'] = marginsUs && [
    timeOf(readingUs - marginsUs[0]),
    timeOf(readingUs + marginsUs[1]),
  ];

  // For a time estimated between the steps of a grid, the interval alone sets the resolution.
  const [finestUs, slackUs] =
    gridUs === undefined || !marginsUs ? [resolutionUs, resolutionUs] : [perLaunch(marginsUs[0]), 0];
  const detectableUs = Math.max(finestUs, LEAST_DETECTABLE_US);
  const boundUs = Math.max(detectableUs, (medianIntervalUs?.[1] ?? middle) + slackUs);
  return {
    medianUs: Math.max(middle, 0),
    medianIntervalUs,
    belowUs: middle <= detectableUs ? Math.ceil(10 * boundUs) / 10 : undefined,
    minUs: Math.min(at(0), middle),
    // On a grid, most readings may lie on one side of the estimate, so the quantiles are clamped to it.
    p20Us: Math.min(at(0.2), middle),
    p80Us: Math.max(at(0.8), middle),
    p95Us: Math.max(at(0.95), middle),
    p99Us: Math.max(at(0.99), middle),
    maxUs: Math.max(at(1), middle),
    meanUs: toNanoseconds(samplesUs.reduce((sum, us) => sum + us) / samplesUs.length),
    samplesUs,
    floorUs: perLaunch(floorUs),
    resolutionUs,
    ...(gridUs !== undefined && { isBetweenSteps: true }),
    hostUs: perLaunch(median(samples.map(({ hostUs }) => hostUs))),
    launchesPerSample,
  };
}

/** A time that may be off by more than this share is given only as a bound. */
const MOST_SURPLUS_SHARE = 0.05;

/** For samples that each include up to `surplusUs` that is not the launch's. */
export function boundedBy<Own extends Pick<Summary, 'medianUs' | 'belowUs'>>(
  timing: Own,
  surplusUs = 0,
): Own {
  const isBound = surplusUs > 0 && surplusUs > MOST_SURPLUS_SHARE * timing.medianUs;
  return isBound ? { ...timing, belowUs: timing.belowUs ?? Math.ceil(timing.medianUs) } : timing;
}
