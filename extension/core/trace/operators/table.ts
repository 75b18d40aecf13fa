// A device's table of operators by shape, each against its limit.
import { sum } from '../../aggregation';
import type { PeakName } from '../../roofline/peaks';
import { CLASSES } from '../kernelNames';
import { endOf, isOfStep, memoise, nameOf, touches, type Selection, type Trace } from '../model';
import { shownNames } from '../shownNames';
import { Attribution } from './attribution';
import { planOf, type BenchmarkPlan } from './benchmark/plan';
import { callsOf, type Group } from './calls';
import { layoutText, shapesText } from './inputs';
import { hardwareOf, limitOf, type NoLimit } from './limit';
import type { Work } from './operatorCall';

/** The figures are totals of the calls. One that is unknown is undefined. */
export interface OperatorRow {
  readonly name: string;
  readonly shapes: string;
  /** Says which of the tensors are not contiguous. */
  readonly layout: string | undefined;
  /** An index into the devices. */
  readonly device: number;
  readonly calls: number;
  readonly gpuUs: number;
  readonly flops: number | undefined;
  readonly bytes: number | undefined;
  readonly peak: PeakName | undefined;
  readonly limitUs?: number | undefined;
  /** The time that could be won back: `gpuUs` less `limitUs`. */
  readonly gainUs?: number;
  readonly bound?: 'memory' | 'compute';
  readonly noLimit?: NoLimit | undefined;
  readonly caveat: Work['caveat'];
  /** The shown names of its first few kernels, copies and memsets. */
  readonly kernels: readonly string[];
  /** Identifies the row on its device, in any selection. */
  readonly group: number;
}

export type RowAddress = Pick<OperatorRow, 'device' | 'group'>;

export interface OperatorTable {
  /** Those with a limit by the time that could be won back, and then the others by their time. */
  readonly rows: readonly OperatorRow[];
  /** The GPU as the trace names it, and as the catalogue does if it is known. */
  readonly gpu: string | undefined;
  readonly knownGpu: string | undefined;
  /** The time of all the work that is not communication, in operators or outside them. */
  readonly workUs: number;
  /** Of that, the work whose launch no operator made, and the work whose launch the trace lacks. */
  readonly outsideUs: number;
  readonly unlaunchedUs: number;
  readonly limitedUs: number;
  readonly gainUs: number;
  /** Whether the operators were recorded without shapes. */
  readonly lacksShapes: boolean;
}

interface Tally {
  calls: number;
  gpuUs: number;
  /** The number of calls, where one that the range cuts counts by its share of time inside. */
  wholeCalls: number;
}

const COMMUNICATION = 1 + CLASSES.indexOf('communication');
const ROUNDING_US = 1e-4;
const MAX_LISTED_KERNELS = 8;

export function byGain(a: OperatorRow, b: OperatorRow): number {
  return (b.gainUs ?? -1) - (a.gainUs ?? -1) || b.gpuUs - a.gpuUs;
}

export class OperatorTables {
  private readonly attribution: Attribution;

  constructor(private readonly trace: Trace) {
    this.attribution = new Attribution(trace);
  }

  private readonly calls = memoise((device) =>
    callsOf(this.trace, this.attribution, this.trace.devices[device]!),
  );

  groupOf({ device, group }: RowAddress): Group {
    return this.calls(device).groups[group]!;
  }

  /** The row that a kernel, a copy or a memset counts towards. */
  addressOf(work: number): RowAddress | undefined {
    for (const [device, own] of this.trace.devices.entries()) {
      const i = own.work.indexOf(work);
      const group = i < 0 ? undefined : this.calls(device).groupOfCall[this.calls(device).callOfWork[i]!];
      if (group !== undefined) return { device, group };
    }
    return undefined;
  }

  planOf(row: OperatorRow): BenchmarkPlan {
    return planOf(this.trace, this.groupOf(row), row);
  }

  /** The time of the device's `i`th work within a selection, or -1 if it is not selected. */
  private selectedUs(device: number, i: number, selection: Selection | undefined): number {
    const { trace } = this;
    const slice = trace.devices[device]!.work[i]!;
    const range = selection?.step === undefined ? selection : undefined;
    if (range && !touches(trace, slice, range)) return -1;
    if (selection?.step !== undefined && !isOfStep(trace, slice, selection.step)) return -1;
    const fromUs = Math.max(this.calls(device).fromUs[i]!, range?.startUs ?? 0);
    return Math.max(Math.min(endOf(trace, slice), range?.endUs ?? Infinity) - fromUs, 0);
  }

  private tallies(device: number, selection: Selection | undefined): Tally[] {
    const { callOfWork, wholeUs, groupOfCall, groups } = this.calls(device);
    const insideUs = selection ? new Float64Array(wholeUs.length).fill(-1) : wholeUs;
    for (let i = 0; selection && i < callOfWork.length; i++) {
      const [call, us] = [callOfWork[i]!, this.selectedUs(device, i, selection)];
      if (call >= 0 && us >= 0) insideUs[call] = Math.max(insideUs[call]!, 0) + us;
    }
    const tallies = groups.map((): Tally => ({ calls: 0, gpuUs: 0, wholeCalls: 0 }));
    for (let call = 0; call < insideUs.length; call++) {
      const us = insideUs[call]!;
      if (us < 0) continue;
      const tally = tallies[groupOfCall[call]!]!;
      tally.calls++;
      tally.gpuUs += us;
      tally.wholeCalls += us < wholeUs[call]! - ROUNDING_US ? us / wholeUs[call]! : 1;
    }
    return tallies;
  }

  private outside(device: number, selection?: Selection): Pick<OperatorTable, 'outsideUs' | 'unlaunchedUs'> {
    const { devices, workClass, launch } = this.trace;
    const times = { outsideUs: 0, unlaunchedUs: 0 };
    for (const i of this.calls(device).outside) {
      const slice = devices[device]!.work[i]!;
      if (workClass[slice] === COMMUNICATION) continue;
      times[launch[slice]! < 0 ? 'unlaunchedUs' : 'outsideUs'] += Math.max(
        this.selectedUs(device, i, selection),
        0,
      );
    }
    return times;
  }

  of(device: number, selection?: Selection): OperatorTable {
    const { trace } = this;
    const { gpu } = trace.devices[device]!;
    const [hardware, shownName] = [hardwareOf(gpu), shownNames(trace)];
    const { groups } = this.calls(device);
    const { outsideUs, unlaunchedUs } = this.outside(device, selection);
    const rows = this.tallies(device, selection).flatMap(
      ({ calls, gpuUs, wholeCalls }, group): OperatorRow | [] => {
        if (wholeCalls === 0) return [];
        const { operator, cost, work } = groups[group]!;
        const limit = limitOf(cost, hardware, gpuUs / wholeCalls);
        const total = (each: number | undefined): number | undefined => each && Math.round(each * wholeCalls);
        const limitUs = limit.limitUs && Math.min(limit.limitUs * wholeCalls, gpuUs);
        return {
          name: nameOf(trace, operator),
          shapes: shapesText(cost.inputs),
          layout: layoutText(cost.inputs),
          device,
          calls,
          gpuUs,
          flops: total(cost.work?.flops),
          bytes: total(cost.work?.bytes),
          peak: cost.peak,
          ...limit,
          ...(limitUs !== undefined && { limitUs, gainUs: gpuUs - limitUs }),
          caveat: cost.work?.caveat,
          kernels: [...work.keys()].slice(0, MAX_LISTED_KERNELS).map(shownName),
          group,
        };
      },
    );
    const timeOf = (keep: (row: OperatorRow) => boolean): number =>
      sum(rows.filter(keep).map(({ gpuUs }) => gpuUs));
    return {
      rows: rows.sort(byGain),
      gpu: gpu?.name,
      knownGpu: hardware?.name,
      workUs: outsideUs + unlaunchedUs + timeOf(({ noLimit }) => noLimit !== 'communication'),
      outsideUs,
      unlaunchedUs,
      limitedUs: timeOf(({ limitUs }) => limitUs !== undefined),
      gainUs: sum(rows.map(({ gainUs }) => gainUs ?? 0)),
      lacksShapes: groups.length > 0 && groups.every(({ cost }) => cost.inputs.length === 0),
    };
  }
}
