// Chooses the parts of two traces that are compared, and says what it left out.
import { sum } from '../../aggregation';
import { Failure } from '../../result/failure';
import { formatCount, formatTime, formatTimes, plural } from '../../result/format';
import { stepWorkOf, type StepWork } from '../analysis/stepWork';
import { endOf, isOfStep, nameOf, type Device, type Trace } from '../model';
import { pairOf, SIDES, type Basis, type Pair, type Side } from './difference';
import type { Origins } from './origins';
import { repeatsOf } from './repeats';

export interface Subject {
  readonly trace: Trace;
  readonly device: Device;
  readonly origins: Origins;
}

export interface Period extends StepWork {
  readonly label: string;
}

export interface ChosenPeriods extends Pair<readonly Period[]> {
  readonly basis: Basis;
  /** If whole traces repeat equally often, how long each would be at the pace of each of its passes. */
  readonly estimatesUs?: Pair<readonly number[]> | undefined;
  readonly notes: readonly string[];
}

/** For each trace, the index of the only step to compare. */
export type ChosenSteps = Pair<number | undefined>;

/** A warm-up takes this many times as long as every later step, or as the only later one. */
const [WARM_UP_RATIO, LONE_WARM_UP_RATIO] = [1.5, 3];
/** Once one warm-up is found, a smaller one in the other trace must go too, or that trace would look slower. */
const SHARED_WARM_UP_RATIO = 1.2;
const MAX_WARM_UP_STEPS = 3;
/** A last step is incomplete if it has less than this share of every other step's calls. */
const INCOMPLETE_SHARE = 0.25;
/** Steps count as overlapping if the second begins this share of the first before that one's end. */
const OVERLAP_SHARE = 0.1;
/** Two lists of work are passes of the same loop if this share of their calls is the same. */
const ALIKE_SHARE = 0.8;
/** Counts of calls that differ by this ratio may come from different numbers of iterations. */
const UNEQUAL_RATIO = 1.2;
/** The time between steps is mentioned if it changed by this share of a step. */
const BETWEEN_SHARE = 0.02;

/** Where periods overlap, the time belongs to the earlier one, so these add up to the time that all cover. */
export function lengthsOf(periods: readonly StepWork[]): number[] {
  let reachedUs = -Infinity;
  return periods.map(({ startUs, endUs }) => {
    const fromUs = Math.max(startUs, reachedUs);
    reachedUs = Math.max(reachedUs, endUs);
    return reachedUs - fromUs;
  });
}

function spanOf(trace: Trace, work: Uint32Array, label: string): Period {
  const endUs = work.reduce((latestUs, slice) => Math.max(latestUs, endOf(trace, slice)), -Infinity);
  return { label, work, startUs: trace.startUs[work[0]!]!, endUs };
}

function stepsOf({ trace, device }: Subject): Period[] {
  return stepWorkOf(trace, device).map((step) => ({
    ...step,
    label: trace.steps[trace.step[step.work[0]!]!]!.label,
  }));
}

/** How many steps at the start are far longer than all the later ones. */
function warmUpCount(steps: readonly Period[], ratio: number): number {
  const most = steps.length === 2 ? 1 : Math.min(MAX_WARM_UP_STEPS, Math.ceil(steps.length / 2) - 1);
  // A step that overlaps the next one holds that one's work too, which does not make it slow.
  const ownUs = ({ startUs, endUs }: Period, i: number): number =>
    Math.min(endUs, steps[i + 1]!.startUs) - startUs;
  for (let count = most; count > 0; count--) {
    const shortestUs = Math.min(...steps.slice(0, count).map(ownUs));
    if (steps.slice(count).every(({ startUs, endUs }) => shortestUs > ratio * (endUs - startUs)))
      return count;
  }
  return 0;
}

/** Later steps may have begun while the first ones ran. That time goes with the steps that are left out. */
function after(steps: readonly Period[], count: number): readonly Period[] {
  const cutUs = Math.max(...steps.slice(0, count).map(({ endUs }) => endUs));
  return steps
    .slice(count)
    .map((step) => ({ ...step, startUs: Math.max(step.startUs, cutUs), endUs: Math.max(step.endUs, cutUs) }));
}

/** Overlapping steps are timed from one's end to the next one's, and the first has no end before it. */
function atSteadyPace(steps: readonly Period[], side: Side, notes: string[]): readonly Period[] {
  const [first, second] = steps;
  if (!first || !second || steps.length < 3 || second.endUs <= first.endUs) return steps;
  if (first.endUs - second.startUs <= OVERLAP_SHARE * (first.endUs - first.startUs)) return steps;
  notes.push(
    `The ${side} trace's steps overlap, so each is timed from the end of the one before it, and ${first.label} is left out.`,
  );
  return after(steps, 1);
}

/** A slow step in the middle stays in, since a stall that comes now and then is a real cost. */
function withoutWarmUps(steps: Pair<readonly Period[]>, notes: string[]): Pair<readonly Period[]> {
  const hasWarmUp = SIDES.some(
    (side) => warmUpCount(steps[side], steps[side].length > 2 ? WARM_UP_RATIO : LONE_WARM_UP_RATIO) > 0,
  );
  if (!hasWarmUp) return steps;
  return pairOf((side) => {
    const count = warmUpCount(steps[side], SHARED_WARM_UP_RATIO);
    for (const { label, startUs, endUs } of steps[side].slice(0, count))
      notes.push(
        `${label} of the ${side} trace is left out as a warm-up, because it took ${formatTime(endUs - startUs)}.`,
      );
    return after(steps[side], count);
  });
}

/** After a loop's last `step()`, the profiler opens one more step, which holds only what follows the loop. */
function completeSteps(all: readonly Period[], side: Side, notes: string[]): readonly Period[] {
  const [earlier, last] = [all.slice(0, -1), all.at(-1)];
  if (
    !last ||
    earlier.length === 0 ||
    earlier.some(({ work }) => last.work.length >= INCOMPLETE_SHARE * work.length)
  )
    return all;
  notes.push(
    `${last.label} of the ${side} trace is left out as incomplete, because it has only ${plural(last.work.length, 'call')}.`,
  );
  return earlier;
}

function onlyStep({ trace, device }: Subject, steps: readonly Period[], index: number, side: Side): Period {
  const found = steps.find(({ work }) => isOfStep(trace, work[0]!, index));
  if (found) return found;
  throw new Failure(
    'input',
    `${trace.steps[index]?.label ?? 'The step'} of the ${side} trace launched no work on ${device.name}.`,
    'Choose another step.',
  );
}

function noteTimeBetween(steps: Pair<readonly Period[]>, notes: string[]): void {
  if (SIDES.some((side) => steps[side].length < 2)) return;
  const coveredUs = pairOf((side) => sum(lengthsOf(steps[side])));
  const betweenUs = pairOf((side) => {
    const own = steps[side];
    return Math.max(own.at(-1)!.endUs - own[0]!.startUs - coveredUs[side], 0) / (own.length - 1);
  });
  if (Math.abs(betweenUs.new - betweenUs.old) > (BETWEEN_SHARE * coveredUs.old) / steps.old.length)
    notes.push(
      `The time from one step's end to the next one's start went from ${formatTime(betweenUs.old)} to ${formatTime(betweenUs.new)}. It is in no step, so no row has it.`,
    );
}

function areAlike(subjects: Pair<Subject>, work: Pair<Uint32Array>): boolean {
  const byKernel = ({ trace }: Subject, slice: number): string => nameOf(trace, slice);
  const byOperator = (subject: Subject, slice: number): string =>
    subject.origins.of(slice)?.name ?? byKernel(subject, slice);
  return [byKernel, byOperator].some((keyOf) => {
    const unmatched = new Map<string, number>();
    for (const slice of work.old) {
      const key = keyOf(subjects.old, slice);
      unmatched.set(key, (unmatched.get(key) ?? 0) + 1);
    }
    let matched = 0;
    for (const slice of work.new) {
      const key = keyOf(subjects.new, slice);
      const left = unmatched.get(key) ?? 0;
      if (left > 0) matched++;
      unmatched.set(key, left - 1);
    }
    return matched >= ALIKE_SHARE * Math.max(work.old.length, work.new.length);
  });
}

/** Each pass gets the wait that follows the pass before it. The first has no such wait, and is left out. */
function withWaits(passes: readonly Period[]): Period[] {
  return passes.slice(1).map((pass, i) => ({ ...pass, startUs: Math.min(pass.startUs, passes[i]!.endUs) }));
}

function withoutCommonSteps(
  subjects: Pair<Subject>,
  steps: Pair<readonly Period[]>,
  stepNotes: readonly string[],
): ChosenPeriods {
  const passes = pairOf((side) => {
    const { trace, device } = subjects[side];
    const all =
      steps[side].length > 0
        ? steps[side].map(({ work, label }) => spanOf(trace, work, label))
        : repeatsOf(trace, device.work).map((work, i) => spanOf(trace, work, `pass ${formatCount(i + 1)}`));
    return all.sort((a, b) => a.startUs - b.startUs);
  });
  const marked = SIDES.find((side) => steps[side].length > 0);
  const lack = marked ? `Only the ${marked} trace has steps` : 'The traces have no steps';
  const lastWork = pairOf((side) => passes[side].at(-1)!.work);
  if ((marked !== undefined || passes.old.length !== passes.new.length) && areAlike(subjects, lastWork)) {
    const hasWaits = SIDES.every((side) => passes[side].length > 1);
    const found = `${lack}, but the same work runs ${plural(passes.old.length, 'time')} in the old trace and ${plural(passes.new.length, 'time')} in the new one.`;
    const method = hasWaits
      ? 'A pass starts where the one before it ends, so the first is left out.'
      : 'A pass lasts from its first work to its last.';
    const periods = pairOf((side) => (hasWaits ? withWaits(passes[side]) : passes[side]));
    return { ...periods, basis: 'repeat', notes: [`${found} ${method}`, ...stepNotes] };
  }
  const count = passes.new.length;
  const ratio = subjects.new.device.work.length / subjects.old.device.work.length;
  const [more, times] = ratio > 1 ? ['new', ratio] : ['old', 1 / ratio];
  const doubt = `${lack}, and the ${more} one has ${formatTimes(times)} as many calls. If it ran more iterations, record both with the profiler's \`step()\`, so that steps can be compared.`;
  return {
    ...pairOf((side) => [spanOf(subjects[side].trace, subjects[side].device.work, 'all work')]),
    basis: 'whole',
    estimatesUs:
      count > 2 && count === passes.old.length
        ? pairOf((side) => lengthsOf(withWaits(passes[side])).map((us) => count * us))
        : undefined,
    notes: times >= UNEQUAL_RATIO ? [doubt] : marked ? [`${lack}, so they are not used.`] : [],
  };
}

export function choosePeriods(subjects: Pair<Subject>, chosen: ChosenSteps): ChosenPeriods {
  const notes: string[] = [];
  const complete = pairOf((side) => {
    const [all, index] = [stepsOf(subjects[side]), chosen[side]];
    return index === undefined
      ? completeSteps(all, side, notes)
      : [onlyStep(subjects[side], all, index, side)];
  });
  const warm = withoutWarmUps(complete, notes);
  const steps = pairOf((side) =>
    warm[side].length < complete[side].length ? warm[side] : atSteadyPace(warm[side], side, notes),
  );
  if (SIDES.some((side) => steps[side].length === 0)) return withoutCommonSteps(subjects, steps, notes);
  noteTimeBetween(steps, notes);
  return { ...steps, basis: 'step', notes };
}
