// Measures the waits of a pipeline. Its stages wait for each other by design and work at different times, and
// a trace seldom says which send belongs to which receive. So no kernels are matched. A stage is judged by how
// much of a step it needs for itself, which its own clock shows.
import { groupBy, sum } from '../../aggregation';
import { median } from '../../statistics/quantiles';
import { stepOfKernel, type Group } from './collectives';
import type { RankTrace } from './numbering';
import { rangeOfKernels, type RankWait, type StepWaits } from './rankWait';

/** Sends without arguments are taken for an all-to-all if all ranks do everything together. */
export function hasStages(traces: readonly RankTrace[], groups: readonly Group[]): boolean {
  const kinds = groups.map(({ members }) => members[0]!.series.pointToPoint);
  const count = traces.filter(({ device }) => device.activity).length;
  const isSplit = groups.some(
    ({ members }, i) => members.length < count && (members.length > 1 || kinds[i] === 'maybe'),
  );
  return kinds.includes('yes') || (kinds.includes('maybe') && isSplit);
}

/** By signature, the shortest kernel on any rank, which is taken for a transfer that did not wait. */
function transfersOf(traces: readonly RankTrace[]): Map<string, number> {
  const shortestUs = new Map<string, number>();
  for (const { kinds, kind, startUs, endUs } of traces.map(({ device }) => device.communication)) {
    kind.forEach((id, i) => {
      const { signature } = kinds[id]!;
      shortestUs.set(signature, Math.min(shortestUs.get(signature) ?? Infinity, endUs[i]! - startUs[i]!));
    });
  }
  return shortestUs;
}

/** A rank's kernels by step. A last step with fewer kernels than any other was cut off. */
function wholeSteps({ device }: RankTrace): Map<string | undefined, number[]> {
  const steps = groupBy(device.communication.kind.keys(), (i) => stepOfKernel(device, i));
  steps.delete(undefined);
  const counts = Array.from(steps.values(), ({ length }) => length);
  const lastCount = counts.pop() ?? 0;
  if (counts.length > 0 && counts.every((count) => count > lastCount)) steps.delete([...steps.keys()].at(-1));
  return steps;
}

function stepWaits(
  name: string | undefined,
  parts: readonly { trace: RankTrace; kernels: readonly number[] }[],
  transfersUs: ReadonlyMap<string, number>,
): StepWaits {
  const ranges = parts.map(({ trace, kernels }) => rangeOfKernels(trace, kernels));
  const lengthUs = median(ranges.map(({ startUs, endUs }) => endUs - startUs));
  const ranks = parts.map(({ trace, kernels }, index): RankWait => {
    const { kinds, kind, startUs, endUs, blockedUs } = trace.device.communication;
    const waits = kernels.map((i) => ({
      ...{ startUs: startUs[i]!, endUs: endUs[i]! },
      us: Math.max(blockedUs[i]! - transfersUs.get(kinds[kind[i]!]!.signature)!, 0),
    }));
    const range = ranges[index]!;
    const scale = name === undefined ? lengthUs / (range.endUs - range.startUs || 1) : 1;
    const spareUs = lengthUs - scale * (range.endUs - range.startUs - sum(kernels.map((i) => blockedUs[i]!)));
    return {
      ...{ trace, range, scale, spareUs, earlyUs: spareUs, blockedUs: spareUs },
      waitedUs: sum(waits.map(({ us }) => us)),
      kernels: kernels.length,
      comparedKernels: kernels.length,
      quartersUs: [],
      collectives: 0,
      lastArrivals: 0,
      longestWait: waits.reduce((longest, wait) => (wait.us > longest.us ? wait : longest)),
    };
  });
  // Without steps, each trace starts and ends at another point of the schedule, with or without a long wait.
  const marginUs = name === undefined ? Math.max(...ranks.map(({ longestWait }) => longestWait!.us)) : 0;
  return { name, lengthUs, marginUs, isPipeline: true, ranks };
}

export function measureStages(all: readonly RankTrace[]): StepWaits[] {
  const traces = all.filter(({ device }) => device.communication.kind.length > 1);
  if (traces.length < 2) return [];
  const transfersUs = transfersOf(traces);
  const steps = traces.map(wholeSteps);
  const shared = [...steps[0]!.keys()].filter((name) => steps.every((own) => own.has(name)));
  if (shared.length > 0)
    return shared.map((name) =>
      stepWaits(
        name,
        traces.map((trace, i) => ({ trace, kernels: steps[i]!.get(name)! })),
        transfersUs,
      ),
    );
  // A rank's first kernel may have waited for another's profiler to start.
  const parts = traces.map((trace) => ({
    trace,
    kernels: [...trace.device.communication.kind.keys()].slice(1),
  }));
  return [stepWaits(undefined, parts, transfersUs)];
}
