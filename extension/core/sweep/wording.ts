import { groupBy } from '../aggregation';
import { environmentRows, type Row } from '../result/details';
import { formatCount, formatNumber, listWords, plural } from '../result/format';
import type { Check, Result } from '../result/result';
import { precisionText } from '../result/output';
import { doubtsOf, flawOf, ratioText, timeText, type Wording } from '../result/wording';
import { briefRateText } from '../roofline/wording';
import { wordTuning } from '../tuning/wording';
import {
  configurationText,
  hasRates,
  isSound,
  kernelKey,
  kernelsOf,
  placeText,
  problemText,
  rankOf,
  sweptValue,
  timeUs,
  type Kernels,
} from './points';
import { isOneProblem, tasksOf } from './problems';
import { eligiblePointsOf, groupByProblem, isTie } from './ranking';
import { resourcesOf, resourcesSentence } from './resources';
import type { Sweep } from './sweep';

const MAX_NAMED = 3;

export interface TextTable {
  header: string[];
  rows: string[][];
}

/** The point that leads a problem, and those within noise of it. */
export interface Lead {
  readonly leader: Result;
  readonly ties: readonly Result[];
}

export function leadsOf({ results }: Sweep): Lead[] {
  const ranked = results.filter((result) => rankOf(result) !== undefined);
  return [...groupBy(ranked, ({ point }) => point?.group)]
    .sort(([a = 0], [b = 0]) => a - b)
    .flatMap(([, group]) => {
      const withRank = (rank: string): Result[] => group.filter((result) => rankOf(result) === rank);
      const [leader] = [...withRank('best'), ...withRank('fastest')];
      return leader ? [{ leader, ties: withRank('tie') }] : [];
    });
}

/**
 * The shortest time of each problem among a cancelled sweep's points. Its axes may not be classified yet, so
 * each group is checked to be one problem.
 */
function provisionalLeadsOf({ results, axes, state }: Sweep): Lead[] {
  if (state !== 'cancelled') return [];
  const tasks = tasksOf(results);
  return groupByProblem(results, axes).flatMap((indices) => {
    const group = indices.flatMap((i) => results[i] ?? []).filter(isSound);
    const [leader, ...others] = eligiblePointsOf(group);
    if (!leader || group.length < 2 || !isOneProblem(group.flatMap((each) => tasks.get(each) ?? [])))
      return [];
    return [{ leader, ties: others.filter((other) => isTie(other, leader)) }];
  });
}

const longestOf = (leads: readonly Lead[]): Lead =>
  leads.reduce((a, b) => ((timeUs(b.leader) ?? 0) > (timeUs(a.leader) ?? 0) ? b : a));

function listSome(words: readonly string[]): string {
  return words.length <= MAX_NAMED + 1
    ? listWords(words)
    : listWords([...words.slice(0, MAX_NAMED), `${formatCount(words.length - MAX_NAMED)} more`]);
}

/** Lists the ties. If they differ from the leader in only one axis, that axis's values are enough. */
function tiesText({ leader, ties }: Lead, { axes }: Sweep, kernels: Kernels): string {
  const [only, ...others] = axes.filter(
    ({ name, setsProblem }) => !setsProblem && sweptValue(leader, name) !== undefined,
  );
  const isOneKernel = ties.every((tie) => kernelKey(tie) === kernelKey(leader));
  return listSome(
    ties.map((tie) => {
      if (only && others.length === 0 && isOneKernel) return String(sweptValue(tie, only.name));
      const text = configurationText(tie, axes, kernels);
      return text.includes(', ') ? `(${text})` : text;
    }),
  );
}

const timeOf = ({ timing }: Result): string => (timing ? timeText(timing) : '');

export function speedupOf(result: Result): number | undefined {
  return hasRates(result) ? result.reference?.speedup : undefined;
}

export function speedupText(result: Result): string {
  const speedup = speedupOf(result);
  if (speedup === undefined) return '';
  const notes = [result.reference?.verdict === 'same' && 'same', result.output.precision].filter(Boolean);
  return `${formatNumber(speedup)}×${notes.length > 0 ? ` (${notes.join(', ')})` : ''}`;
}

function referenceSentence(result: Result): string {
  const { reference } = result;
  const ratio = reference && hasRates(result) && ratioText(reference);
  if (!ratio) return '';
  return `That is ${reference.verdict === 'same' ? 'as fast as' : `${ratio} than`} ${[reference.name, precisionText(result.output)].filter(Boolean).join(', ')}.`;
}

const NOT_BEST: Record<Check['verdict'], string> = {
  pending: 'It is not called best until memcheck has passed it.',
  skipped: 'It is not called best, since memcheck was skipped.',
  inconclusive: 'It is not called best, since memcheck was inconclusive.',
  errors: '',
  clean: '',
};

const NONE_COMPARABLE = 'None is ranked, since no two have the same inputs and work.';

interface Answer {
  readonly sentences: readonly string[];
  readonly brief: string;
  readonly tone: Wording['tone'];
  /** The points whose times the answer quotes. */
  readonly quoted: readonly Result[];
}

/** Describes the problem that takes longest, where the choice matters most. */
function rankedAnswer(leads: readonly Lead[], sweep: Sweep, kernels: Kernels): Answer {
  const lead = longestOf(leads);
  const { leader, ties } = lead;
  const nameOf = (result: Result): string =>
    configurationText(result, sweep.axes, kernels) || kernels.titleOf(result);
  const name = nameOf(leader);
  const problem = problemText(leader, sweep.axes);
  const isBest = rankOf(leader) === 'best';
  const rank = isBest ? 'best' : 'fastest';
  const tied = ties.length > 0 ? `, tied with ${tiesText(lead, sweep, kernels)}` : '';
  const shared = leads.filter((any) => [any.leader, ...any.ties].some((one) => nameOf(one) === name));
  const share =
    shared.length === leads.length ? 'every problem' : `${shared.length} of the ${leads.length} problems`;
  const group = sweep.results.filter(
    (result) => isSound(result) && result.point?.group === leader.point?.group,
  );
  const eligible = new Set(eligiblePointsOf(group));
  const passedOver = group.filter(
    (result) => !eligible.has(result) && (timeUs(result) ?? 0) < (timeUs(leader) ?? 0),
  ).length;
  return {
    sentences: [
      `${problem && `At ${problem}, `}${name} is ${rank}: ${timeOf(leader)}${tied}.`,
      referenceSentence(leader),
      isBest ? '' : NOT_BEST[leader.memcheck.verdict],
      passedOver > 0
        ? `It stands before ${plural(passedOver, 'faster point')} whose output is in doubt.`
        : '',
      leads.length > 1 ? `It leads or ties in ${share}.` : '',
    ],
    brief: `${name} is ${rank}, ${timeOf(leader)}${problem && ` at ${problem}`}`,
    tone: leader.memcheck.verdict === 'inconclusive' ? 'doubtful' : isBest ? 'good' : 'neutral',
    quoted: [leader],
  };
}

function provisionalAnswer(leads: readonly Lead[], sweep: Sweep, kernels: Kernels): Answer {
  const lead = longestOf(leads);
  const { leader, ties } = lead;
  const name = configurationText(leader, sweep.axes, kernels) || kernels.titleOf(leader);
  const problem = problemText(leader, sweep.axes);
  const tied = ties.length > 0 ? `, tied with ${tiesText(lead, sweep, kernels)}` : '';
  return {
    sentences: [
      `Of the finished points${problem && ` at ${problem}`}, ${name} leads: ${timeOf(leader)}${tied}.`,
      referenceSentence(leader),
      'It is not called best, since the sweep ended before that was confirmed.',
    ],
    brief: `${name} leads, ${timeOf(leader)}${problem && ` at ${problem}`}`,
    tone: 'neutral',
    quoted: [leader],
  };
}

function compiledAnswer({ results }: Sweep): Answer {
  const compiled = results.filter(({ status, resources }) => status === 'not-timed' && resources);
  const problem = compiled[0]?.problem;
  return {
    sentences: [
      resourcesSentence(compiled),
      'Nothing was timed.',
      problem ? `${problem.cause} ${problem.remedy}` : '',
    ],
    brief: 'not timed',
    tone: 'neutral',
    quoted: [],
  };
}

function answerOf(sweep: Sweep, kernels: Kernels): Answer {
  const leads = leadsOf(sweep);
  if (leads.length > 0) return rankedAnswer(leads, sweep, kernels);
  const provisional = provisionalLeadsOf(sweep);
  if (provisional.length > 0) return provisionalAnswer(provisional, sweep, kernels);
  return resourcesOf(sweep).length > 0 ? compiledAnswer(sweep) : unrankedAnswer(sweep, kernels);
}

function unrankedAnswer(sweep: Sweep, kernels: Kernels): Answer {
  const sound = sweep.results.filter(isSound).sort((a, b) => (timeUs(a) ?? 0) - (timeUs(b) ?? 0));
  const [shortest, longest] = [sound[0], sound.at(-1)];
  if (!shortest || !longest) {
    const reason = sweep.results.find(({ status }) => status !== 'ok')?.message ?? '';
    return { sentences: [reason], brief: '', tone: 'neutral', quoted: [] };
  }
  const placed = (result: Result): string => {
    const place = [kernels.titles.length > 1 && kernels.titleOf(result), placeText(result, sweep.axes)];
    const text = place.filter(Boolean).join(', ');
    return timeOf(result) + (text && ` (${text})`);
  };
  if (shortest === longest)
    return {
      sentences: [`The time is ${placed(shortest)}.`],
      brief: timeOf(shortest),
      tone: 'neutral',
      quoted: [shortest],
    };
  const isNoneComparable =
    sweep.state === 'finished' &&
    groupBy(sound, ({ point }) => point?.group).size === sound.length &&
    sound.every(({ point }) => point?.group !== undefined);
  return {
    sentences: [
      `Times run from ${placed(shortest)} to ${placed(longest)}.`,
      isNoneComparable ? NONE_COMPARABLE : '',
    ],
    brief: `${timeOf(shortest)} to ${timeOf(longest)}`,
    tone: 'neutral',
    quoted: [shortest, longest],
  };
}

/** Such as `2 failed` and `1 with wrong output`, with the same as sentences. */
function troubles(sweep: Sweep): { brief: string; sentence: string }[] {
  const { results } = sweep;
  // The answer of a sweep that was only compiled already says that nothing was timed.
  const isSaid = resourcesOf(sweep).length > 0;
  const unsound = results.filter((result) => !isSound(result) && !(isSaid && result.status === 'not-timed'));
  const kinds = groupBy(unsound, (result) =>
    result.status === 'ok' ? (flawOf(result) ?? 'not-timed') : result.status,
  );
  const { length: unchecked } = results.filter(({ reference }) => reference?.problem);
  const flaws = [...kinds].map(([kind, { length }]) => {
    const [count, points, is] = [formatCount(length), plural(length, 'point'), length === 1 ? 'is' : 'are'];
    if (kind === 'failed') return { brief: `${count} failed`, sentence: `${points} failed.` };
    if (kind === 'not-timed') return { brief: `${count} not timed`, sentence: `${points} ${is} not timed.` };
    if (kind === 'needs-launch')
      return { brief: `${count} without a launch`, sentence: `${points} ${is} without a launch.` };
    return { brief: `${count} with ${kind}`, sentence: `${points} ${is} set apart: ${kind}.` };
  });
  const sentence = `The reference did not run at ${plural(unchecked, 'point')}, whose output is unchecked.`;
  return unchecked > 0 ? [...flaws, { brief: 'reference failed', sentence }] : flaws;
}

export function wordSweep(sweep: Sweep): Wording {
  if (sweep.tuning) return wordTuning(sweep, sweep.tuning);
  const { results, planned, state, axes, problem, notes = [] } = sweep;
  const kernels = kernelsOf(sweep);
  const answer = answerOf(sweep, kernels);
  const done = `${formatCount(results.length)} of ${plural(planned, 'point')}`;
  const [progress, briefProgress] = {
    measuring: [`Measured ${done} so far.`, done],
    checking: ['The fastest points are being checked.', 'checking…'],
    cancelled: [`Cancelled after ${done}.`, `cancelled after ${done}`],
    finished: [results.length === 0 ? 'There are no points.' : '', plural(results.length, 'point')],
  }[state];
  const trouble = troubles(sweep);
  const doubts = [...new Set(answer.quoted.flatMap(doubtsOf))];
  const caution = doubts.length > 0 && `Take care: ${listWords(doubts)}.`;
  const hasFindings = results.some((result) => result.status === 'failed' || flawOf(result) !== undefined);
  const subject =
    kernels.titles.length > MAX_NAMED ? plural(kernels.titles.length, 'kernel') : listWords(kernels.titles);
  return {
    title: (subject || 'Sweep') + (axes.length > 0 ? ` over ${listWords(axes.map(({ name }) => name))}` : ''),
    headline: [
      ...answer.sentences,
      answer.quoted.some(({ inference }) => inference) && 'The launch is inferred.',
      caution,
      ...trouble.map(({ sentence }) => sentence),
      progress,
      problem && `${problem.cause} ${problem.remedy}`,
      ...notes,
    ]
      .filter(Boolean)
      .join(' '),
    brief: [answer.brief, briefProgress, ...trouble.map(({ brief }) => brief)].filter(Boolean).join(' · '),
    tone: hasFindings
      ? results.some((result) => isSound(result) || result.status === 'not-timed')
        ? 'doubtful'
        : 'bad'
      : caution || problem || results.some(({ reference }) => reference?.problem)
        ? 'doubtful'
        : answer.tone,
  };
}

/** A row for each of `leadsOf`. Columns that would be empty are left out. */
export function bestRows(sweep: Sweep): TextTable {
  const kernels = kernelsOf(sweep);
  const leads = leadsOf(sweep);
  const allBest = leads.every(({ leader }) => rankOf(leader) === 'best');
  const columns: [string, (lead: Lead) => string][] = [
    ['Problem', ({ leader }) => problemText(leader, sweep.axes)],
    [allBest ? 'Best' : 'Fastest', ({ leader }) => configurationText(leader, sweep.axes, kernels)],
    ['Time', ({ leader }) => timeOf(leader)],
    ['Rate', ({ leader }) => (leader.roofline && briefRateText(leader.roofline)) ?? ''],
    ['vs reference', ({ leader }) => speedupText(leader)],
    ['Tied with', (lead) => tiesText(lead, sweep, kernels)],
    ['Memcheck', ({ leader }) => leader.memcheck.verdict],
  ];
  const shown = columns.filter(([, cell]) => leads.some(cell));
  return {
    header: shown.map(([label]) => label),
    rows: leads.map((lead) => shown.map(([, cell]) => cell(lead))),
  };
}

/** What the points were measured on and compiled with. Flags are each point's own. */
export function machineRows({ results }: Sweep): Row[] {
  const kinds = new Map(
    results.map((result) => {
      const { gpu, compiler } = result.environment;
      return [`${gpu?.uuid ?? ''} ${compiler?.name ?? ''} ${compiler?.arch ?? ''}`, result];
    }),
  );
  const modes = new Set(results.flatMap(({ timing }) => timing?.mode ?? []));
  const count = new Set(results.flatMap(({ timing, environment }) => (timing && environment.gpu?.uuid) ?? []))
    .size;
  const spread: Row[] =
    count > 1 ? [['Spread over', `${count} of them, with each problem's fastest points ranked on one`]] : [];
  const span = (label: string, unit: string, key: 'smClockMhz' | 'temperatureC' | 'powerW'): Row[] => {
    const values = results.flatMap(({ environment }) => environment[key] ?? []);
    const ends = new Set([Math.min(...values), Math.max(...values)].map(formatCount));
    return values.length > 0 ? [[label, `${[...ends].join(' to ')} ${unit}`]] : [];
  };
  const rows = [
    ...[...kinds.values()]
      .flatMap(environmentRows)
      .filter(([label]) => !/^(?:Temperature|Power)$/.test(label)),
    ...spread,
    ...span('SM clock', 'MHz', 'smClockMhz'),
    ...span('Temperature', '°C', 'temperatureC'),
    ...span('Power', 'W', 'powerW'),
    ...[...modes].map((mode): Row => ['Mode', mode]),
  ];
  return [
    'GPU',
    'Spread over',
    'Node',
    'Driver',
    'SM clock',
    'Temperature',
    'Power',
    'Compiler',
    'Mode',
  ].flatMap((label): Row[] => {
    const values = new Set(rows.filter(([any]) => any === label).map(([, value]) => value));
    return values.size > 0 ? [[label, [...values].join('; ')]] : [];
  });
}
