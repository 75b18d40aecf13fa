// The words of a comparison, which the page and the terminal share.
import { sum } from '../../aggregation';
import { formatCount, formatNumber, formatPercent, formatTime, listWords, plural } from '../../result/format';
import type { Cause } from '../analysis/idle';
import { cutText } from '../viewing/labels';
import { CAUSE_MEANINGS } from '../wording';
import {
  pairOf,
  SIDES,
  type Basis,
  type Change,
  type Compared,
  type Cost,
  type Difference,
  type Part,
  type Row,
} from './difference';

/** A row is given as the reason if it has these shares of the change, and of all the rows that go its way. */
const [MAIN_SHARE, LEADING_SHARE] = [0.5, 1 / 3];
/** If the reason is this many times the change, the sentence says that the other rows went the other way. */
const OFFSET_SHARE = 1.25;
/** A count or a time that changed by less than this share is not mentioned. */
const MENTIONED_SHARE = 0.05;
/** Times are printed no finer than this. */
const LEAST_US = 0.005;
const MAX_NAME_LENGTH = 160;
const LISTED_KERNELS = 2;

export const UNITS: Record<Basis, string> = { step: 'a step', repeat: 'a pass', whole: 'in all' };

/** What the GPU does, in the words that stand before and after the time. */
const IDLE_WORDS: Record<Cause, [verb: string, rest: string]> = {
  'launch-bound': ['waits', 'for the host to launch work'],
  'host synchronisation': ['idles', 'after the host synchronises'],
  'data loading': ['waits', 'for data loading'],
  'waiting on a stream': ['waits', 'for an event or another stream'],
  'between queued kernels': ['pauses', 'between queued kernels'],
  'missing records': ['spends', 'in work whose records may be missing'],
  unknown: ['idles', 'for a reason that the trace does not show'],
};

const TOTAL_WORDS = {
  computeUs: 'compute and copies',
  communicationUs: 'exposed communication',
  idleUs: 'idle time',
} as const;
const TOTALS = Object.keys(TOTAL_WORDS) as (keyof typeof TOTAL_WORDS)[];

export const isChange = (us: number): boolean => Math.abs(us) >= LEAST_US;

export function signedTime(us: number): string {
  return isChange(us) ? `${us > 0 ? '+' : '−'}${formatTime(Math.abs(us))}` : '0';
}

export const oneLine = (text: string): string =>
  cutText(text.slice(0, 1000).replace(/\s+/g, ' '), MAX_NAME_LENGTH);

const code = (name: string): string => `\`${oneLine(name).replaceAll('`', "'")}\``;
const moreOrLess = (us: number): string => `${formatTime(Math.abs(us))} ${us > 0 ? 'more' : 'less'}`;
const differs = (a: number, b: number): boolean => Math.abs(a - b) > MENTIONED_SHARE * Math.max(a, b);
const meanUsOf = ({ calls, gpuUs }: Cost): number => gpuUs / calls;
const hiddenUsOf = ({ us, gpuUs }: Cost): number => gpuUs - us;

/** A mean over steps need not be whole. */
const callCount = (calls: number): string =>
  formatCount(calls >= 100 ? Math.round(calls) : Number(formatNumber(calls, 2)));
const callWords = (calls: number): string => `${callCount(calls)} ${calls === 1 ? 'call' : 'calls'}`;

/** Such as `12 × 20.1 µs`. It is empty for idle time, and where a trace has no such calls. */
export function callsText(cost: Cost): string {
  return cost.calls > 0 ? `${callCount(cost.calls)} × ${formatTime(meanUsOf(cost))}` : '';
}

export const timeText = ({ calls, us }: Cost): string => (calls > 0 || us > 0 ? formatTime(us) : '–');

/** Such as `aten::mm bf16[8, 64]`, or empty. */
export const originText = ({ operator, shapes }: Pick<Part, 'operator' | 'shapes'> | Row): string =>
  oneLine([operator, operator && shapes].filter(Boolean).join(' '));

function kernelsText({ parts }: Row): string {
  const lists = pairOf((side) => {
    const own = parts.filter((part) => part[side].calls > 0).sort((a, b) => b[side].gpuUs - a[side].gpuUs);
    const names = [...new Set(own.map(({ name }) => name))];
    return listWords(names.length > LISTED_KERNELS ? [names[0]!, plural(names.length - 1, 'other')] : names);
  });
  return `${lists.old} → ${lists.new}`;
}

function hiddenText(row: Row): string | false {
  const isHidden = SIDES.some((side) => hiddenUsOf(row[side]) > MENTIONED_SHARE * row[side].gpuUs);
  const shown = pairOf((side) => formatTime(hiddenUsOf(row[side])));
  return isHidden && `hidden by other work: ${shown.old} → ${shown.new}`;
}

function kernelOriginText(row: Row): string {
  if (row.operator !== undefined && row.shapes !== undefined) return `in ${originText(row)}`;
  const operators = new Set(row.parts.flatMap(({ operator }) => operator ?? []));
  if (operators.size > LISTED_KERNELS) return `in ${plural(operators.size, 'operator')}`;
  const shapes = new Set(row.parts.flatMap((part) => part.shapes ?? []));
  const count = shapes.size > 1 ? `, ${plural(shapes.size, 'shape')}` : '';
  return operators.size > 0 ? `in ${oneLine(listWords([...operators]))}${count}` : '';
}

/** The name of a row, with an operator's shapes. */
export function titleOf(row: Row): string {
  if (row.kind === 'idle') return `idle: ${row.name}`;
  return row.kind === 'operator' ? originText(row) : oneLine(row.name);
}

/** What else a reader needs to know of a row: where it ran, what replaced what, and how much was hidden. */
export function remarkOn(row: Row): string {
  if (row.kind === 'idle') return CAUSE_MEANINGS[row.name as Cause];
  if (row.kind === 'other work') return 'It ran while the compared work did not.';
  const presence = row.old.calls === 0 ? 'new' : row.new.calls === 0 && 'gone';
  const what =
    row.kind === 'fusion'
      ? 'fusion by torch.compile'
      : row.fullName === undefined
        ? kernelsText(row)
        : kernelOriginText(row);
  return [presence, what, hiddenText(row)].filter(Boolean).join(' · ');
}

function howText(row: Row): string {
  const { old: older, new: newer } = row;
  const [hiddenUs, ranUs] = [hiddenUsOf(newer) - hiddenUsOf(older), newer.gpuUs - older.gpuUs];
  if (-hiddenUs * Math.sign(row.deltaUs) > ranUs * Math.sign(row.deltaUs))
    return `, as ${hiddenUs > 0 ? 'more' : 'less'} of it is hidden by other work`;
  const hasOtherCount = differs(older.calls, newer.calls);
  if (!hasOtherCount)
    return `, at ${formatTime(meanUsOf(newer))} a call instead of ${formatTime(meanUsOf(older))}`;
  return differs(meanUsOf(older), meanUsOf(newer))
    ? `, in ${callWords(newer.calls)} of ${formatTime(meanUsOf(newer))} instead of ${callCount(older.calls)} of ${formatTime(meanUsOf(older))}`
    : `, in ${callWords(newer.calls)} instead of ${callCount(older.calls)}`;
}

function idleClause(row: Row, sources: readonly Change[]): string {
  const source = sources.find(({ deltaUs }) => deltaUs * row.deltaUs > 0);
  const isMain =
    source &&
    row.name === 'launch-bound' &&
    !source.name.startsWith('(') &&
    source.deltaUs / row.deltaUs >= MAIN_SHARE;
  const where = isMain ? `, above all in ${code(source.name)}` : '';
  const [verb, rest] = IDLE_WORDS[row.name as Cause];
  return `the GPU ${verb} ${formatTime(Math.abs(row.deltaUs))} ${row.deltaUs > 0 ? 'longer' : 'less'} ${rest}${where}`;
}

/** A clause that says what happened in a row. */
function clauseOn(row: Row, { idleSources }: Difference): string {
  const size = formatTime(Math.abs(row.deltaUs));
  if (row.kind === 'idle') return idleClause(row, idleSources);
  if (row.kind === 'other work') return `${row.name} takes ${moreOrLess(row.deltaUs)}`;
  if (row.kind === 'fusion')
    return `a change in fusion (${oneLine(row.name).replace(' → ', ' became ')}) ${row.deltaUs > 0 ? 'adds' : 'saves'} ${size}`;
  if (row.kind === 'class') return `the ${row.name} take ${moreOrLess(row.deltaUs)}${howText(row)}`;
  if (row.kind === 'operator')
    return `${code(originText(row))} takes ${moreOrLess(row.deltaUs)} with other kernels${howText(row)}`;
  const what = `${code(row.name)}${row.operator === undefined ? '' : ` in ${code(originText(row))}`}`;
  if (row.old.calls === 0) return `${what} is new, and adds ${size} in ${callWords(row.new.calls)}`;
  if (row.new.calls === 0) return `${what} is gone, which saves ${size}`;
  return `${what} takes ${moreOrLess(row.deltaUs)}${howText(row)}`;
}

function reasonFor(difference: Difference, row: Row): string {
  const { totalUs, totals, variation, rows } = difference;
  const clause = clauseOn(row, difference);
  const largest = `the largest ${totalUs > 0 ? 'increase' : 'saving'} is that ${clause}`;
  if (variation.verdict === 'within')
    return `, which is within the variation between ${difference.basis === 'step' ? 'steps' : 'passes'}; ${largest}`;
  const share = row.deltaUs / totalUs;
  const alikeUs = sum(rows.map(({ deltaUs }) => (deltaUs * totalUs > 0 ? deltaUs : 0)));
  if (share < MAIN_SHARE || row.deltaUs / alikeUs < LEADING_SHARE) {
    const main = TOTALS.reduce((a, b) => (totals[b] / totalUs > totals[a] / totalUs ? b : a));
    return `, from many changes${totals[main] / totalUs >= MAIN_SHARE ? `, mostly in ${TOTAL_WORDS[main]}` : ''}; ${largest}`;
  }
  const offset = share > OFFSET_SHARE ? `, while the rest takes ${moreOrLess(totalUs - row.deltaUs)}` : '';
  return `, ${share < 1 - MENTIONED_SHARE ? 'mostly ' : ''}because ${clause}${offset}`;
}

/** One sentence that says how the time changed, and why. */
export function headlineOf(difference: Difference): string {
  const { basis, totalUs, rows, old: older, new: newer } = difference;
  const subject = { step: 'A step', repeat: 'A pass', whole: "The GPU's work" }[basis];
  if (!isChange(totalUs)) {
    const offset = rows[0] && isChange(rows[0].deltaUs) ? `, although ${clauseOn(rows[0], difference)}` : '';
    return `${subject} takes the same ${formatTime(newer.us)} in both traces${offset}.`;
  }
  const share =
    older.us > 0 ? `, ${totalUs > 0 ? '+' : '−'}${formatPercent(Math.abs(totalUs) / older.us)}` : '';
  const row = rows.find(({ deltaUs }) => deltaUs * totalUs > 0);
  return `${subject} takes ${formatTime(Math.abs(totalUs))} ${totalUs > 0 ? 'longer' : 'less'} in the new trace (${formatTime(older.us)} → ${formatTime(newer.us)}${share})${row ? reasonFor(difference, row) : ''}.`;
}

/** Such as `GPU 0: 26.1 ms a step, the mean of 3 steps of 25.9 ms to 26.4 ms`. */
export function comparedText({ device, us, periods }: Compared, basis: Basis): string {
  const lead = `${oneLine(device)}: ${formatTime(us)}`;
  if (basis === 'whole') return `${lead} from its first work to its last`;
  if (periods.length === 1) return `${lead} in ${oneLine(periods[0]!.label)}`;
  const lengthsUs = Float64Array.from(periods, (period) => period.us).sort();
  const count = `${formatCount(periods.length)} ${basis === 'step' ? 'steps' : 'passes'}`;
  return `${lead}, the mean of ${count} of ${formatTime(lengthsUs[0]!)} to ${formatTime(lengthsUs.at(-1)!)}`;
}

export function variationText({ basis, variation: { verdict, marginUs } }: Difference): string {
  const periods = basis === 'step' ? 'steps' : 'passes';
  if (marginUs === undefined)
    return 'Whether this is more than the usual variation is unknown, because each trace gives only one time.';
  return `The change is ${verdict === 'larger' ? 'larger than' : 'within'} the ±${formatTime(marginUs)} that the variation between ${periods} could explain.`;
}

/** Such as `compute and copies +1.20 ms, idle time −80.0 µs`. */
export function totalsText({ totals }: Difference): string {
  return TOTALS.filter((key) => isChange(totals[key]))
    .map((key) => `${TOTAL_WORDS[key]} ${signedTime(totals[key])}`)
    .join(', ');
}
