import { sum } from '../../aggregation';
import { median } from '../../statistics/quantiles';
import { CLASSES, type WorkClass } from '../kernelNames';
import {
  groupBy,
  isOfStep,
  memoise,
  select,
  touches,
  type Selection,
  type TimeRange,
  type Trace,
} from '../model';
import { HostActivity } from './hostActivity';
import { explainIdle, type IdleTime } from './idle';
import { Intervals } from './intervals';
import { kernelRows, type KernelRow } from './kernelRows';
import { memoryPeakOf, type MemoryPeak } from './memoryPeak';
import { stepWorkOf, type StepWork } from './stepWork';

/** The steps of a whole trace, each from its start to the end of the work that it launched. They may overlap. */
export interface StepsSummary {
  readonly count: number;
  readonly medianUs: number;
  readonly totalUs: number;
  readonly busyUs: number;
  readonly idleUs: number;
  readonly utilization: number;
  /** The idle time before each step's first work. */
  readonly leadingIdleUs: number;
  readonly idle: IdleTime;
}

export interface DeviceSummary extends TimeRange {
  readonly name: string;
  /** The kernels, copies and memsets that touch the range, or that the step launched. */
  readonly events: number;
  /** The time from the first start to the last end. */
  readonly spanUs: number;
  readonly busyUs: number;
  /** Within `startUs` to `endUs`: the step or the selection, or else the span. */
  readonly idleUs: number;
  /** Within a step, the time when only other steps' work ran. It counts as neither busy nor idle. */
  readonly otherWorkUs: number;
  readonly utilization: number;
  readonly denominator: 'span' | 'selection' | 'step';
  /** Present if there is no selection, and some step launched work on the device. */
  readonly inSteps: StepsSummary | undefined;
  /** Busy time over the wall time of the same launches without a profiler. */
  readonly unprofiled: { wallUs: number; utilization: number } | undefined;
  readonly utilizationOverTime: number[];
  readonly matmulConvUs: number;
  /** Each class's time is a union of intervals, so overlapping classes add up to more than the busy time. */
  readonly classes: { class: WorkClass; us: number }[];
  /** Communication while no compute kernel ran. */
  readonly exposedCommunicationUs: number;
  readonly idle: IdleTime;
  /** Present if the trace has PyTorch's memory events for the device. */
  readonly memory: MemoryPeak | undefined;
  readonly kernels: KernelRow[];
}

const TIME_PARTS = 120;

const lengthOf = ({ startUs, endUs }: TimeRange): number => endUs - startUs;

const classNumber = (name: WorkClass): number => 1 + CLASSES.indexOf(name);

/** Says where each device's time went, in the whole trace or a part of it. */
export class Summariser {
  private readonly host: HostActivity;

  constructor(private readonly trace: Trace) {
    this.host = new HostActivity(trace);
  }

  summarise(selection?: Selection): DeviceSummary[] {
    return this.trace.devices.map((_, device) => this.summariseDevice(device, selection));
  }

  private readonly stepWork = memoise((device): StepWork[] =>
    stepWorkOf(this.trace, this.trace.devices[device]!),
  );

  private readonly busy = memoise((device) => Intervals.of(this.trace, this.trace.devices[device]!.work));

  private summariseSteps(index: number, idle: IdleTime): StepsSummary {
    const { trace } = this;
    const steps = this.stepWork(index);
    const [covered, busy] = [Intervals.over(steps), this.busy(index)];
    const totalUs = sum(covered.ranges.map(lengthOf));
    const busyUs = sum(covered.ranges.map((range) => busy.coveredUs(range)));
    const leads = Intervals.over(
      steps.map(({ work, startUs }) => ({ startUs, endUs: trace.startUs[work[0]!]! })),
    );
    return {
      ...{ count: steps.length, medianUs: median(steps.map(lengthOf)), totalUs, busyUs },
      idleUs: Math.max(totalUs - busyUs, 0),
      utilization: totalUs > 0 ? busyUs / totalUs : 0,
      leadingIdleUs: sum(leads.ranges.map((range) => lengthOf(range) - busy.coveredUs(range))),
      idle,
    };
  }

  /** The work that counts, and the range that it is measured in. */
  private selected(index: number, { startUs, endUs, step }: Selection): StepWork {
    const { trace } = this;
    if (step !== undefined) {
      const found = this.stepWork(index).find(({ work }) => isOfStep(trace, work[0]!, step));
      return found ?? { startUs, endUs, work: new Uint32Array(0) };
    }
    const range = { startUs, endUs };
    return { ...range, work: select(trace.devices[index]!.work, (slice) => touches(trace, slice, range)) };
  }

  private summariseDevice(index: number, selection: Selection | undefined): DeviceSummary {
    const { trace } = this;
    const device = trace.devices[index]!;
    const selected = selection && this.selected(index, selection);
    const work = selected?.work ?? device.work;
    const busy = selected ? Intervals.of(trace, work) : this.busy(index);
    const [firstUs, lastUs] = [busy.starts[0] ?? 0, busy.ends.at(-1) ?? 0];
    const range = selected ?? { startUs: firstUs, endUs: lastUs };
    const unionUs = (keep: (workClass: number) => boolean): number =>
      Intervals.of(trace, work, (slice) => keep(trace.workClass[slice]!)).coveredUs(range);

    const busyUs = busy.coveredUs(range);
    const lengthUs = lengthOf(range);
    const otherWorkUs =
      selection?.step === undefined ? 0 : Math.max(this.busy(index).coveredUs(range) - busyUs, 0);
    const classes = groupBy(work, trace.workClass, CLASSES.length + 1)
      .slice(1)
      .map((slices, i) => ({ class: CLASSES[i]!, us: Intervals.of(trace, slices).coveredUs(range) }));
    const [copy, communication] = [classNumber('copy/memset'), classNumber('communication')];
    const hasCommunication = classes[communication - 1]!.us > 0;
    const steps = selection ? [] : this.stepWork(index);
    const rangeSets = (steps.length > 0 ? [[range], steps] : [[range]]).map((each) => Intervals.over(each));
    const [idle, idleInSteps] = explainIdle(trace, this.host, device, rangeSets);
    const ownStep =
      selection?.step === undefined ? undefined : trace.steps[trace.step[work[0] ?? -1] ?? selection.step];
    const wallUs = selection ? undefined : trace.unprofiledWallUs;
    return {
      name: device.name,
      startUs: range.startUs,
      endUs: range.endUs,
      events: work.length,
      spanUs: Math.max(Math.min(lastUs, range.endUs) - Math.max(firstUs, range.startUs), 0),
      busyUs,
      idleUs: Math.max(lengthUs - busyUs - otherWorkUs, 0),
      otherWorkUs,
      utilization: lengthUs > 0 ? busyUs / lengthUs : 0,
      denominator: !selection ? 'span' : selection.step === undefined ? 'selection' : 'step',
      inSteps: idleInSteps && this.summariseSteps(index, idleInSteps),
      unprofiled: wallUs === undefined ? undefined : { wallUs, utilization: busyUs / wallUs },
      utilizationOverTime: busy.shares(range, TIME_PARTS),
      matmulConvUs: classes[0]?.us ?? 0,
      classes: classes.filter(({ us }) => us > 0).sort((a, b) => b.us - a.us),
      exposedCommunicationUs: hasCommunication
        ? unionUs((own) => own !== copy) - unionUs((own) => own !== copy && own !== communication)
        : 0,
      idle: idle!,
      memory: memoryPeakOf(
        trace,
        this.host,
        index,
        ownStep ?? selection ?? { startUs: 0, endUs: trace.endUs },
      ),
      kernels: kernelRows(trace, work, range),
    };
  }
}
