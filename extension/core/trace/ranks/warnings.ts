// Says what about a set of traces limits the comparison of their ranks.
import { groupBy } from '../../aggregation';
import { capitalised, formatCount, formatPercent, formatTime, listWords, plural } from '../../result/format';
import type { RankTrace } from './numbering';

export interface Gaps {
  readonly cycles: readonly (readonly RankTrace[])[];
  readonly worldSize: number | undefined;
  readonly short: readonly RankTrace[];
  readonly unmatched: readonly RankTrace[];
  readonly leftOutSteps: readonly string[];
  readonly marginUs: number;
  readonly matchedShare: number;
}

const MAX_LISTED = 6;
const WELL_MATCHED_SHARE = 0.9;

export function someOf(words: readonly string[]): string {
  const more = words.length - MAX_LISTED;
  return listWords(more > 1 ? [...words.slice(0, MAX_LISTED), `${formatCount(more)} more`] : words);
}

/** Such as `rank 3`, or `ranks 0 to 3 and 7`. */
export function listRanks(ranks: readonly number[]): string {
  const sorted = [...new Set(ranks)].sort((a, b) => a - b);
  const runs = [...groupBy(sorted.keys(), (i) => sorted[i]! - i).values()].flatMap((run) =>
    run.length > 2 ? `${sorted[run[0]!]!} to ${sorted[run.at(-1)!]!}` : run.map((i) => String(sorted[i])),
  );
  return `${sorted.length === 1 ? 'rank' : 'ranks'} ${someOf(runs)}`;
}

const filesOf = (traces: readonly RankTrace[]): string =>
  someOf([...new Set(traces.map(({ name }) => name))]);
const ranksOf = (traces: readonly RankTrace[]): string => listRanks(traces.map(({ rank }) => rank));

function missingWarning(traces: readonly RankTrace[], worldSize = 0): string | false {
  const { size } = new Set(traces.map(({ rank }) => rank));
  const expected = traces.reduce((most, { rank }) => Math.max(most, rank + 1), worldSize);
  return (
    size < expected &&
    `Of ${worldSize < expected ? 'at least ' : ''}${plural(expected, 'rank')}, there ${size === 1 ? 'is a trace' : 'are traces'} only of ${ranksOf(traces)}. A late rank among the others cannot be seen.`
  );
}

export function warningsOf(gaps: Gaps): string[] {
  const { cycles, worldSize, short, unmatched, leftOutSteps, marginUs, matchedShare } = gaps;
  const traces = cycles.flat();
  const unnumbered = traces.filter(({ rankFrom }) => rankFrom === 'order');
  const renamed = traces.filter(({ rankFrom, digest }) => rankFrom === 'name' && digest.rank !== undefined);
  const ofFiles = traces.flatMap((trace) => trace.digest.warnings.map((warning) => ({ warning, trace })));
  const isRepeated = new Set(traces.map(({ rank }) => rank)).size < traces.length;
  return [
    missingWarning(traces, worldSize),
    unnumbered.length > 0 &&
      `No rank is given in ${filesOf(unnumbered)}. The GPUs there are called ${ranksOf(unnumbered)}, in order.`,
    renamed.length > 0 &&
      `Every trace calls itself rank ${renamed[0]!.digest.rank!}, so the ranks are taken from the files' names.`,
    cycles.length > 1 &&
      (isRepeated
        ? `The traces are from ${cycles.length} profiler cycles or runs. Ranks are compared within each, and their waits are added up.`
        : `The traces have different steps, so they are compared in ${cycles.length} separate sets.`),
    short.length > 0 &&
      `${capitalised(ranksOf(short))} recorded under a third of the others' collectives in ${filesOf(short)}, which is left out of the comparison.`,
    unmatched.length > 0 &&
      `No collective of ${ranksOf(unmatched)} in ${filesOf(unmatched)} matches those of the other ranks, so it is left out of the comparison.`,
    leftOutSteps.length > 0 &&
      `Waits are not compared in ${someOf(leftOutSteps)}, where not every rank recorded the same collectives.`,
    matchedShare < WELL_MATCHED_SHARE &&
      `Only ${formatPercent(matchedShare)} of the communication kernels match another rank's. Waits in the rest are not counted.`,
    marginUs > 0 &&
      `The ranks form a pipeline and share no profiler step, so a rank that is late by less than ${formatTime(marginUs)} cannot be seen. Call the profiler's \`step()\` after each step.`,
    ...Array.from(
      groupBy(ofFiles, ({ warning }) => warning),
      ([warning, own]) => `${filesOf(own.map(({ trace }) => trace))}: ${warning}`,
    ),
  ].filter((warning) => warning !== false);
}
