import { Failure } from '../../result/failure';
import { HostActivity } from '../analysis/hostActivity';
import { stepWorkOf } from '../analysis/stepWork';
import { isOfStep, workNames, type Trace } from '../model';
import { distinctNames } from '../shownNames';
import { compareDevices, type DeviceDifference } from './deviceDifference';
import { pairDevices, type DevicePair } from './devicePairs';
import { otherSide, pairOf, SIDES, type Difference, type Pair, type Side } from './difference';
import { hasShapes, Origins } from './origins';
import type { ChosenSteps } from './periods';

export interface Comparison {
  /** The first is the device that best explains the change. */
  readonly devices: readonly [DeviceDifference, ...DeviceDifference[]];
  /** What is true of the traces as wholes. */
  readonly warnings: readonly string[];
}

const ALL_STEPS: ChosenSteps = { old: undefined, new: undefined };
/** Devices whose change is at least this share of the largest are taken to have changed together. */
const TOGETHER_SHARE = 0.8;

/** Names are told apart among the kernels of both traces, so that each reads the same on both sides. */
function shownNamesOf(traces: Pair<Trace>): (kernel: string) => string {
  const kernelsOf = (trace: Trace): string[] => {
    const isWork = workNames(trace);
    return trace.names.filter((_, i) => isWork[i] === 1);
  };
  const kernels = [...new Set(SIDES.flatMap((side) => kernelsOf(traces[side])))];
  const shown = new Map(distinctNames(kernels).map((name, i) => [kernels[i]!, name]));
  return (kernel) => shown.get(kernel)!;
}

/** Recording more slows the host, which would look like a change in the program. */
function recordingWarnings(traces: Pair<Trace>, shapes: Pair<boolean>): string[] {
  const stacks = pairOf((side) => traces[side].names.includes('python_function'));
  const only = (has: Pair<boolean>, words: (side: Side) => string): string[] =>
    SIDES.filter((side) => has[side] && !has[otherSide(side)]).map(words);
  return [
    ...only(
      stacks,
      (side) =>
        `Only the ${side} trace has Python stacks. Recording them slows the host, which adds idle time.`,
    ),
    ...only(
      shapes,
      (side) => `Only the ${side} trace has shapes, so operators are matched by their names alone.`,
    ),
  ];
}

/**
 * When one device holds the others up, they all change alike, and the others show only communication or idle
 * time. So the lead goes to the one whose own work changed most.
 */
function leaderOf(devices: readonly DeviceDifference[]): DeviceDifference {
  const best = (
    among: readonly DeviceDifference[],
    scoreOf: (difference: Difference) => number,
  ): DeviceDifference => among.reduce((a, b) => (scoreOf(b.difference) > scoreOf(a.difference) ? b : a));
  const largestUs = best(devices, ({ totalUs }) => Math.abs(totalUs)).difference.totalUs;
  const together = devices.filter(
    ({ difference }) => difference.totalUs * largestUs >= TOGETHER_SHARE * largestUs ** 2,
  );
  return best(
    together,
    ({ totalUs, totals }) => Math.sign(largestUs) * (totalUs - totals.communicationUs + totals.computeUs),
  );
}

function hasWorkIn(steps: ChosenSteps, traces: Pair<Trace>, pair: DevicePair): boolean {
  return SIDES.every((side) => {
    const [trace, step] = [traces[side], steps[side]];
    return (
      step === undefined || stepWorkOf(trace, pair[side]).some(({ work }) => isOfStep(trace, work[0]!, step))
    );
  });
}

/** Says why the new trace's steps take more or less time than the old one's. */
export function compare(traces: Pair<Trace>, steps: ChosenSteps = ALL_STEPS): Comparison {
  for (const side of SIDES) {
    const { whyNoWork } = traces[side];
    if (whyNoWork !== undefined)
      throw new Failure(
        'input',
        `The ${side} trace cannot be compared. ${whyNoWork}`,
        'Choose two traces with GPU work.',
      );
  }
  const shapes = pairOf((side) => hasShapes(traces[side]));
  const shared = pairOf((side) => {
    const trace = traces[side];
    return { trace, host: new HostActivity(trace), origins: new Origins(trace, shapes.old && shapes.new) };
  });
  const { pairs, notes } = pairDevices(traces);
  const working = pairs.filter((pair) => hasWorkIn(steps, traces, pair));
  // If no pair has work in the steps, comparing the first one fails with the reason.
  const compared = working.length > 0 ? working : pairs;
  const shownName = shownNamesOf(traces);
  const devices = compared.map((pair) =>
    compareDevices(
      pairOf((side) => ({ ...shared[side], device: pair[side] })),
      steps,
      shownName,
    ),
  );
  const used = devices.filter((_, i) => compared[i]!.isUsed);
  const leader = leaderOf(used.length > 0 ? used : devices);
  return {
    devices: [leader, ...devices.filter((device) => device !== leader)],
    warnings: [
      ...SIDES.flatMap((side) => traces[side].warnings.map((warning) => `In the ${side} trace: ${warning}`)),
      ...recordingWarnings(traces, shapes),
      ...notes,
    ],
  };
}
