// Puts the digests of several ranks together into the answer that the terminal and the page show.
import { groupBy, sum } from '../../aggregation';
import { Failure } from '../../result/failure';
import { formatCount } from '../../result/format';
import { median } from '../../statistics/quantiles';
import { isStepNamed } from '../stepNames';
import { explain, placeIn, type Explanation, type Place } from './differences';
import type { TimeSplit } from './digest';
import { judgeLateness, lateRanksOf, lengthOfSteps, totalsOf, type Lateness } from './lateness';
import { cyclesOf, numberRanks, type RankFile, type RankTrace } from './numbering';
import type { RankWait, StepWaits } from './rankWait';
import { measureWaits } from './waiting';
import { warningsOf } from './warnings';

export interface SkippedFile {
  readonly file: string;
  readonly name: string;
  readonly reason: string;
}

/** One rank's GPU in one file. */
export interface RankRow extends Pick<RankTrace, 'rank' | 'rankFrom' | 'file' | 'name' | 'deviceIndices'> {
  readonly host: string | undefined;
  readonly device: string;
  readonly time: TimeSplit;
  /** Absent if none of its communication could be compared with another rank's. */
  readonly waiting: Pick<RankWait, 'waitedUs' | 'collectives' | 'lastArrivals'> | undefined;
  /** Its longest wait, or for a late rank, the step in which it was latest. */
  readonly place: Place | undefined;
  /** What its timeline calls the selected step. */
  readonly stepLabel: string | undefined;
}

export interface StepRow {
  readonly name: string;
  readonly lengthUs: number;
  readonly lateRanks: readonly number[];
  readonly waitedUs: number;
  /** The step on its latest rank. */
  readonly place: Place;
}

export interface Verdict {
  readonly kind:
    | 'straggler'
    /** Several ranks are late together. */
    | 'several'
    /** The late ranks were themselves in communication, with ranks that are missing or over a slow link. */
    | 'passed-on'
    | Exclude<Lateness['kind'], 'late'>
    | 'no-communication'
    | 'unmatched'
    /** Nobody stands out in the communication that could be matched, but most of it could not be. */
    | 'partly-matched'
    | 'one-rank';
  readonly lateRanks: readonly number[];
  /** How much longer a typical rank waited than the late ones. With no late rank, it is all that it waited. */
  readonly waitedUs: number;
  /** The length of the time that was compared, and how many ranks were. */
  readonly comparedUs: number;
  readonly comparedRanks: number;
  /** The share of the communication kernels in that time whose waits count. */
  readonly matchedShare: number;
  /** For the latest of the late ranks. */
  readonly explanation: Explanation | undefined;
}

export interface RanksReport {
  readonly verdict: Verdict;
  readonly ranks: readonly RankRow[];
  /** The steps that were compared. */
  readonly steps: readonly StepRow[];
  /** Every step that can be selected. */
  readonly stepNames: readonly string[];
  readonly worldSize: number | undefined;
  readonly warnings: readonly string[];
  readonly skipped: readonly SkippedFile[];
}

const LISTED_STEPS = 20;
const LEAST_MATCHED_SHARE = 0.5;

function noSuchStep(step: string, names: readonly string[]): Failure {
  const more = names.length > LISTED_STEPS ? `, and ${formatCount(names.length - LISTED_STEPS)} more` : '';
  return new Failure(
    'input',
    `No trace has a step ${step}.`,
    names.length > 0
      ? `Choose from: ${names.slice(0, LISTED_STEPS).join(', ')}${more}.`
      : 'They have no profiler steps.',
  );
}

function verdictOf(traces: readonly RankTrace[], steps: readonly StepWaits[]): Verdict {
  const blockedUs = totalsOf(steps, 'blockedUs');
  const countOf = (key: 'kernels' | 'comparedKernels'): number =>
    sum(steps.map(({ ranks }) => sum(ranks.map((wait) => wait[key]))));
  const matchedShare = countOf('comparedKernels') / (countOf('kernels') || 1);
  const compared = {
    comparedUs: lengthOfSteps(steps),
    comparedRanks: blockedUs.size,
    matchedShare,
    explanation: undefined,
  };
  if (steps.length === 0) {
    const isOne = new Set(traces.map(({ rank }) => rank)).size === 1;
    const communicates = traces.some(({ device }) => device.activity);
    const kind = isOne ? 'one-rank' : communicates ? 'unmatched' : 'no-communication';
    return { kind, lateRanks: [], waitedUs: 0, ...compared };
  }
  const { kind, ranks, waitedUs } = judgeLateness(steps);
  const found = { lateRanks: [...ranks].sort((a, b) => a - b), waitedUs, ...compared };
  if (kind !== 'late')
    return matchedShare < LEAST_MATCHED_SHARE
      ? { ...found, kind: 'partly-matched', lateRanks: [] }
      : { kind, ...found };
  const others = [...blockedUs.keys()].filter((rank) => !ranks.includes(rank));
  const explanation = explain(steps, ranks[0]!, others, waitedUs);
  const ownTimeUs = median(explanation.peers.map((rank) => blockedUs.get(rank)!)) - blockedUs.get(ranks[0]!)!;
  if (ownTimeUs < waitedUs / 2) return { kind: 'passed-on', ...found };
  return { kind: ranks.length === 1 ? 'straggler' : 'several', ...found, explanation };
}

function stepRow(step: StepWaits): StepRow[] {
  const { ranks, waitedUs } = lateRanksOf([step]);
  const { trace, range } = step.ranks.reduce((least, own) => (own.spareUs < least.spareUs ? own : least));
  const lateRanks = [...ranks].sort((a, b) => a - b);
  const { name, lengthUs } = step;
  return name === undefined ? [] : [{ name, lengthUs, lateRanks, waitedUs, place: placeIn(trace, range) }];
}

type Wait = RankWait & { readonly othersWaitedUs: number };

function rankRow(
  trace: RankTrace,
  waits: readonly Wait[],
  isLate: boolean,
  step: string | undefined,
): RankRow {
  const { rank, rankFrom, file, name, deviceIndices, digest, device } = trace;
  const selected = device.steps.find((own) => step !== undefined && isStepNamed(own.name, step));
  const total = (key: 'waitedUs' | 'collectives' | 'lastArrivals'): number =>
    sum(waits.map((wait) => wait[key]));
  const weightOf = (wait: Wait): number => (isLate ? wait.othersWaitedUs : (wait.longestWait?.us ?? 0));
  const [worst] = [...waits].sort((a, b) => weightOf(b) - weightOf(a));
  const range = isLate ? worst?.range : worst?.longestWait;
  return {
    ...{ rank, rankFrom, file, name, deviceIndices, host: digest.hostName, device: device.name },
    time: (selected ?? device).time,
    waiting: worst && {
      waitedUs: total('waitedUs'),
      collectives: total('collectives'),
      lastArrivals: total('lastArrivals'),
    },
    place: range && placeIn(trace, range),
    stepLabel: selected?.label,
  };
}

/** `step` selects one step, by its name or its number. Throws a `Failure` if no file can be used. */
export function reportRanks(
  files: readonly RankFile[],
  unread: readonly SkippedFile[],
  step?: string,
): RanksReport {
  const skip = ({ file, name }: RankFile, reason: string): SkippedFile => ({ file, name, reason });
  const skipped = [
    ...files.flatMap((file) =>
      file.digest.whyNoWork === undefined ? [] : skip(file, file.digest.whyNoWork),
    ),
    ...unread,
  ];
  const all = numberRanks(files.filter(({ digest }) => digest.whyNoWork === undefined));
  if (all.length === 0) {
    const reasons = skipped.slice(0, 3).map(({ name, reason }) => ` ${name}: ${reason}`);
    const more = skipped.length > 3 ? ` So it is with ${formatCount(skipped.length - 3)} more.` : '';
    throw new Failure(
      'input',
      `There is no trace with GPU work among the files.${reasons.join('')}${more}`,
      "Choose the folder that has each rank's trace.",
    );
  }

  const isSelected = (name?: string): boolean => step === undefined || isStepNamed(name ?? '', step);
  const hasStep = ({ device }: RankTrace): boolean =>
    step === undefined || device.steps.some(({ name }) => isSelected(name));
  const stepNames = [...new Set(all.flatMap(({ device }) => device.steps.map(({ name }) => name)))];
  if (!all.some(hasStep)) throw noSuchStep(step ?? '', stepNames);
  for (const trace of all)
    if (!hasStep(trace)) skipped.push(skip(trace, `Rank ${trace.rank} has no step ${step ?? ''} in it.`));

  const cycles = cyclesOf(all.filter(hasStep));
  const traces = cycles.flat();
  const worldSize = Math.max(0, ...traces.map(({ digest }) => digest.worldSize ?? 0)) || undefined;
  const measured = cycles.map((cycle) =>
    measureWaits(cycle, cycle.length >= Math.max(worldSize ?? 0, cycle.at(-1)!.rank + 1)),
  );
  const steps = measured.flatMap((cycle) => cycle.steps).filter(({ name }) => isSelected(name));
  const verdict = verdictOf(traces, steps);

  const waits = steps.flatMap(({ ranks }) => {
    const typicalUs = sum(ranks.map(({ spareUs }) => spareUs)) / ranks.length;
    return ranks.map((wait) => ({ ...wait, othersWaitedUs: typicalUs - wait.spareUs }));
  });
  const waitsOfTrace = groupBy(waits, ({ trace }) => trace);
  const ranks = traces.map((trace) =>
    rankRow(trace, waitsOfTrace.get(trace) ?? [], verdict.lateRanks.includes(trace.rank), step),
  );
  const short = measured.flatMap((cycle) => cycle.short);
  const unmatched =
    steps.length > 0 ? traces.filter((own) => !waitsOfTrace.has(own) && !short.includes(own)) : [];
  const compared = new Set(steps.map(({ name }) => name));
  const leftOutSteps =
    steps.length > 0 ? stepNames.filter((name) => isSelected(name) && !compared.has(name)) : [];
  return {
    ...{ verdict, ranks, stepNames, worldSize, skipped },
    steps: steps.flatMap(stepRow),
    warnings: warningsOf({
      cycles,
      worldSize,
      short,
      unmatched,
      leftOutSteps,
      matchedShare: steps.length > 0 && verdict.kind !== 'partly-matched' ? verdict.matchedShare : 1,
      marginUs: sum(steps.map(({ marginUs }) => marginUs)),
    }),
  };
}
