// The sentences about ranks, which the page and the terminal both show.
import { groupBy } from '../../aggregation';
import { capitalised, formatCount, formatPercent, formatTime, plural } from '../../result/format';
import { shareOf } from '../wording';
import type { Difference, Explanation } from './differences';
import type { TimeSplit } from './digest';
import { LEAST_SHARE } from './lateness';
import type { RanksProgress } from './protocol';
import type { RanksReport, RankRow, SkippedFile, StepRow } from './report';
import { listRanks, someOf } from './warnings';

/** The parts of a rank's bar, which add up to its time. */
export function barParts(time: TimeSplit): { key: string; label: string; us: number }[] {
  return [
    { key: 'compute', label: 'Compute', us: Math.max(time.computeUs - time.hiddenCommunicationUs, 0) },
    { key: 'hidden', label: 'Compute that hides communication', us: time.hiddenCommunicationUs },
    { key: 'exposed', label: 'Communication not hidden', us: time.exposedCommunicationUs },
    { key: 'copy', label: 'Copies', us: time.copyUs },
    { key: 'idle', label: 'Idle', us: time.idleUs },
  ];
}

export const RANK_COLUMNS = ['Compute', 'Comm. hidden', 'Not hidden', 'Idle', 'Waited', 'Arrived last'];

/** The cells below `RANK_COLUMNS`. */
export function rankCells({ time, waiting }: RankRow): string[] {
  return [
    ...[time.computeUs, time.hiddenCommunicationUs, time.exposedCommunicationUs, time.idleUs].map(formatTime),
    waiting ? formatTime(waiting.waitedUs) : '–',
    waiting?.collectives
      ? `${formatCount(waiting.lastArrivals)} of ${formatCount(waiting.collectives)}`
      : '–',
  ];
}

export const STEP_COLUMNS = ['Step', 'Length', 'Late', 'Others waited'];

export function stepCells({ name, lengthUs, lateRanks, waitedUs }: StepRow): string[] {
  const late = lateRanks.length > 0 ? [listRanks(lateRanks), formatTime(waitedUs)] : ['none', '–'];
  return [name, formatTime(lengthUs), ...late];
}

export const differenceColumns = ({ rank }: Explanation): string[] => ['More by', `Rank ${rank}`, 'Others'];

export const differenceCells = ({ deltaUs, ownUs, othersUs }: Difference): string[] => [
  `+${formatTime(deltaUs)}`,
  formatTime(ownUs),
  formatTime(othersUs),
];

/** What a row is about, beside its name. */
export function differenceNote({ kind, name, kernel, ownCalls, othersCalls }: Difference): string {
  if (kind !== 'work') return kind === 'idle' ? 'GPU idle' : '';
  const calls =
    ownCalls === othersCalls ? '' : `${plural(ownCalls, 'kernel')} against ${formatCount(othersCalls)}`;
  return [kernel !== name && kernel, calls].filter(Boolean).join(', ');
}

const quoted = (name: string): string => `\`${name.replaceAll('`', "'")}\``;

function becauseOf({ cause, differences, workUs, othersWorkUs }: Explanation, its: string): string {
  const [work, idle, host] = ['work', 'idle', 'host'].map((kind) =>
    differences.find((row) => row.kind === kind),
  );
  if (cause === 'all kernels') {
    const moreUs = workUs - othersWorkUs;
    const standsOut = work && work.deltaUs * othersWorkUs > 2 * moreUs * work.othersUs;
    const where = standsOut ? `most of all in ${quoted(work.name)}` : 'across many of them';
    return `${its} kernels take ${shareOf(moreUs, othersWorkUs)} longer, ${where}`;
  }
  if (cause === 'kernel' && work) {
    const name = quoted(work.name);
    return work.othersCalls === 0
      ? `${its} GPU spends ${formatTime(work.deltaUs)} on ${name}, which theirs do not run`
      : `${its} GPU spends ${formatTime(work.deltaUs)} more on ${name}`;
  }
  if (cause === 'unknown' || !idle) return '';
  const more = `${its} GPU is idle for ${formatTime(idle.deltaUs)} more`;
  const isInRange = host && host.deltaUs >= idle.deltaUs / 2 && !host.name.startsWith('(');
  const inRange = isInRange ? ` in ${quoted(host.name)}` : '';
  switch (cause) {
    case 'data loading':
      return `${more}, due to data loading`;
    case 'host synchronisation':
      return `${more}, due to host synchronisation${inRange}`;
    case 'launch-bound':
      return `${more}, due to launch-bound code${inRange}`;
    case 'missing records':
      return `${its} trace lacks the kernels of ${formatTime(idle.deltaUs)} more`;
    default:
      return `${more}, ${cause}`;
  }
}

/** One sentence that says which rank holds the others up, or why none is named. Names are in backticks. */
export function ranksHeadline({ verdict, steps, ranks, worldSize }: RanksReport): string {
  const { kind, lateRanks, waitedUs, comparedUs, comparedRanks, explanation } = verdict;
  const late = listRanks(lateRanks);
  const whole =
    steps.length === 0 ? 'the time' : steps.length === 1 ? 'the step' : plural(steps.length, 'step');
  const lateSteps = steps.filter((step) => step.lateRanks.some((rank) => lateRanks.includes(rank))).length;
  const how = explanation && lateSteps < steps.length ? `, late in ${formatCount(lateSteps)} of them` : '';
  const time = `${formatTime(waitedUs)} (${shareOf(waitedUs, comparedUs)} of ${whole}${how})`;
  const others = comparedRanks - lateRanks.length;
  const theOthers = others === 1 ? 'the other rank' : `the other ${formatCount(others)} ranks`;
  const isOne = lateRanks.length === 1;
  switch (kind) {
    case 'straggler':
    case 'several': {
      const because = explanation && becauseOf(explanation, isOne ? 'its' : `rank ${explanation.rank}'s`);
      const why = because ? `, because ${because}` : ', for a reason that the traces do not show';
      return isOne
        ? `${capitalised(late)} is the straggler: it keeps ${theOthers} waiting for ${time}${why}.`
        : `No single rank is the straggler: ${late} together keep ${theOthers} waiting for ${time}${why}.`;
    }
    case 'passed-on':
      return `No straggler can be named: ${theOthers} waited ${time} for ${late}, which spent that time in other communication, with a rank that is missing here or over a slow link.`;
    case 'changing':
      return `No single rank is the straggler: the late rank changes ${steps.length > 1 ? 'from step to step' : 'over time'}, and a typical rank waits for ${time}.`;
    case 'uncertain':
      return `No straggler can be named from so few steps: ${theOthers} waited ${time} for ${late}, but the ranks vary so much that this may be chance.`;
    case 'hidden':
      return `No rank holds the others up: ${late} ${isOne ? 'arrives' : 'arrive'} last at collectives, but other work hides the wait.`;
    case 'balanced': {
      const isMissing = comparedRanks < (worldSize ?? 0);
      const among = isMissing
        ? `these ${formatCount(comparedRanks)} of ${plural(worldSize ?? 0, 'rank')}`
        : `the ${plural(comparedRanks, 'rank')}`;
      const mostUs = ranks.reduce((us, { waiting }) => Math.max(us, waiting?.waitedUs ?? 0), 0);
      const most =
        mostUs - waitedUs > LEAST_SHARE * comparedUs ? `, and some for up to ${formatTime(mostUs)}` : '';
      return `No rank stands out among ${among}: a typical one waits for the others for ${time}${most}.`;
    }
    case 'partly-matched':
      return `No straggler can be named, because only ${formatPercent(verdict.matchedShare)} of the communication kernels match another rank's, and those do not show one.`;
    case 'no-communication':
      return 'No straggler can be named, because the traces have no communication kernels to judge by.';
    case 'unmatched':
      return 'No straggler can be named, because no two ranks recorded the same collectives.';
    case 'one-rank':
      return `No straggler can be named, because there is only a trace of rank ${ranks[0]?.rank ?? 0}.`;
  }
}

export function progressText(progress: RanksProgress | undefined): string {
  if (!progress) return 'Reading the traces…';
  const { files, filesRead, fraction } = progress;
  return filesRead === files
    ? 'Comparing the ranks…'
    : `Reading the traces… ${formatCount(filesRead)} of ${formatCount(files)}, ${Math.round(100 * fraction)}%`;
}

/** The files that were left out for one reason share a line. */
export function skippedLines(skipped: readonly SkippedFile[]): string[] {
  return Array.from(
    groupBy(skipped, ({ reason }) => reason),
    ([reason, files]) => `${someOf(files.map(({ name }) => name))}: ${reason}`,
  );
}

export const differencesTitle = ({ rank, peers }: Explanation): string =>
  `Where rank ${rank} spent more time than ${peers.length > 1 ? 'the median of ' : ''}${listRanks(peers)}`;
