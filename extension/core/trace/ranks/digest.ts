// Reduces a trace to the little that a comparison of ranks needs, so that the trace itself can be freed.
import { sum } from '../../aggregation';
import { HostActivity } from '../analysis/hostActivity';
import { Intervals } from '../analysis/intervals';
import { stepWorkOf } from '../analysis/stepWork';
import { endOf, type Device, type Step, type TimeRange, type Trace } from '../model';
import { isStepNamed } from '../stepNames';
import { logActivity, type ActivityLog } from './activity';
import { communicationOf, COPY, isCompute, type Communication } from './communication';

/** `computeUs`, `exposedCommunicationUs`, `copyUs` and `idleUs` add up to `totalUs`. */
export interface TimeSplit {
  readonly totalUs: number;
  readonly computeUs: number;
  /** Communication while compute ran. It is a part of `computeUs`. */
  readonly hiddenCommunicationUs: number;
  readonly exposedCommunicationUs: number;
  /** Copies and memsets while no kernel ran. */
  readonly copyUs: number;
  readonly idleUs: number;
}

export interface StepDigest {
  /** The same on every rank. */
  readonly name: string;
  /** What the trace's own timeline calls it. */
  readonly label: string;
  readonly time: TimeSplit;
}

export interface DeviceDigest {
  readonly name: string;
  /** When the recording of this device began. */
  readonly startUs: number;
  /** Within the steps, or else from the first work to the last. */
  readonly time: TimeSplit;
  readonly steps: readonly (StepDigest & TimeRange)[];
  readonly communication: Communication;
  /** Absent without communication, since no other rank can then be seen to wait. */
  readonly activity: ActivityLog | undefined;
}

export interface TraceDigest extends Pick<
  Trace,
  'rank' | 'worldSize' | 'hostName' | 'originUs' | 'warnings' | 'whyNoWork'
> {
  readonly devices: readonly DeviceDigest[];
}

const sharedName = ({ name, turn }: Step): string => (turn === 0 ? name : `${name} (${turn + 1})`);

/** The index of the trace's step that a name means, or -1. */
export const findStep = ({ steps }: Trace, wanted: string): number =>
  steps.findIndex((step) => isStepNamed(sharedName(step), wanted));

/** A difference below the trace's nanosecond is an error of rounding. */
const excess = (us: number, partUs: number): number => (us - partUs < 0.001 ? 0 : us - partUs);

function splitter(trace: Trace, { work }: Device): (ranges: readonly TimeRange[]) => TimeSplit {
  const unionOf = (keep: (slice: number) => boolean): Intervals => Intervals.of(trace, work, keep);
  const busy = unionOf(() => true);
  const kernels = unionOf((slice) => trace.workClass[slice] !== COPY);
  const compute = unionOf((slice) => isCompute(trace, slice));
  const communication = unionOf((slice) => trace.workClass[slice] !== COPY && !isCompute(trace, slice));
  return (ranges) => {
    const usOf = (union: Intervals): number => sum(ranges.map((range) => union.coveredUs(range)));
    const totalUs = sum(ranges.map(({ startUs, endUs }) => endUs - startUs));
    const [busyUs, kernelsUs, computeUs] = [usOf(busy), usOf(kernels), usOf(compute)];
    const exposedCommunicationUs = excess(kernelsUs, computeUs);
    return {
      ...{ totalUs, computeUs, exposedCommunicationUs },
      hiddenCommunicationUs: excess(usOf(communication), exposedCommunicationUs),
      copyUs: excess(busyUs, kernelsUs),
      idleUs: excess(totalUs, busyUs),
    };
  };
}

/** When the thread that launches the device's work was first seen. A file's first event may be far earlier. */
function recordingStartUs(trace: Trace, { work }: Device): number {
  const launched = work.find((slice) => trace.launch[slice]! >= 0);
  if (launched === undefined) return trace.devices.length === 1 ? 0 : trace.startUs[work[0]!]!;
  const { slices } = trace.tracks[trace.track[trace.launch[launched]!]!]!;
  return Math.min(trace.startUs[slices[0]!]!, trace.startUs[work[0]!]!);
}

function digestDevice(trace: Trace, host: HostActivity, device: Device): DeviceDigest {
  const split = splitter(trace, device);
  const stepWork = stepWorkOf(trace, device);
  const indexOfStep = new Map(stepWork.map(({ work }, i) => [trace.step[work[0]!]!, i]));
  const steps = stepWork.map(({ work, startUs, endUs }) => {
    const step = trace.steps[trace.step[work[0]!]!]!;
    return { name: sharedName(step), label: step.label, startUs, endUs, time: split([{ startUs, endUs }]) };
  });
  const span = {
    startUs: trace.startUs[device.work[0]!]!,
    endUs: device.work.reduce((lastUs, slice) => Math.max(lastUs, endOf(trace, slice)), 0),
  };
  const startUs = steps[0]?.startUs ?? recordingStartUs(trace, device);
  const found = communicationOf(trace, host, device, (slice) => indexOfStep.get(trace.step[slice]!) ?? -1);
  const { communication } = found;
  return {
    ...{ name: device.name, startUs, steps, communication },
    time: split(steps.length > 0 ? Intervals.over(steps).ranges : [span]),
    activity: communication.kind.length > 0 ? logActivity(trace, host, device, found, startUs) : undefined,
  };
}

export function digestOf(trace: Trace): TraceDigest {
  const { rank, worldSize, hostName, originUs, warnings, whyNoWork } = trace;
  const host = new HostActivity(trace);
  const devices = trace.devices.map((device) => digestDevice(trace, host, device));
  return { rank, worldSize, hostName, originUs, warnings, whyNoWork, devices };
}
