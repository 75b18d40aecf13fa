// The few rows that the terminal prints for a result without `--verbose`.
import { configurationText } from '../core/call/wording';
import { changeText } from '../core/compare/baselineWording';
import { launchText, resourceRows, type Row } from '../core/result/details';
import { formatBytes, formatPercent, formatPreciseTime, plural } from '../core/result/format';
import type { Baseline, Result, Timing } from '../core/result/result';
import { flawOf, statementsOf } from '../core/result/wording';
import { briefLimitText } from '../core/roofline/wording';

const MAX_LAUNCH_LENGTH = 160;

/** A label with a row for each of its lines. It is left out if it has none. */
function labelled(label: string, ...lines: (string | false | undefined)[]): Row[] {
  return lines.flatMap((line) => line || []).map((line, i) => [i === 0 ? label : '', line]);
}

/** A row leads with its news, since the label already gives its subject. */
const withoutSubject = (sentence: string): string => sentence.replace(/^(?:It is|Its profile shows) /, '');

function spreadText({ belowUs, medianUs, p20Us, p80Us, samplesUs }: Timing): string {
  const samples = plural(samplesUs.length, 'sample');
  if (belowUs !== undefined) return samples;
  const [low = ''] = formatPreciseTime(p20Us, medianUs).split(' ');
  return `p20–p80: ${low}–${formatPreciseTime(p80Us, medianUs)}, ${samples}`;
}

/** An output that differs gets no ratio, so that wrong code does not look like a speed-up. */
function changeRows({ ratio, ratioInterval, changes, output }: Baseline): Row[] {
  const interval = ratioInterval ? ` (95%: ${ratioInterval.map(changeText).join(' to ')})` : '';
  return labelled(
    'Changes',
    [
      ...(ratio === undefined || output?.verdict === 'mismatch'
        ? []
        : [`time ${changeText(ratio)}${interval}`]),
      ...changes.map((change) => `${change.name} ${change.old} → ${change.new}`),
    ].join(', '),
  );
}

function resourcesText({ resources, launch }: Result): string | undefined {
  if (!resources) return undefined;
  const { registers, staticSharedBytes = 0, spillStoreBytes = 0, occupancy } = resources;
  const sharedBytes = staticSharedBytes + (launch?.sharedBytes ?? 0);
  return [
    plural(registers, 'register'),
    ...(sharedBytes > 0 ? [`${formatBytes(sharedBytes)} of shared memory`] : []),
    ...(spillStoreBytes > 0 ? [`${formatBytes(spillStoreBytes)} spilled`] : []),
    ...(occupancy ? [`${formatPercent(occupancy.fraction)} occupancy at most`] : []),
  ].join(', ');
}

function launchRows(result: Result): Row[] {
  const text = launchText(result);
  return labelled(
    'Launch',
    text.length > MAX_LAUNCH_LENGTH ? `${text.slice(0, MAX_LAUNCH_LENGTH - 1)}…` : text,
    result.call?.configuration && configurationText(result.call),
  );
}

function timedRows(result: Result, timing: Timing): Row[] {
  const said = statementsOf(result, timing);
  const flaw = flawOf(result);
  const { roofline, baseline }: Partial<Result> = flaw ? {} : result;
  return [
    ...labelled(
      'Time',
      `${said.time} (${flaw ?? spreadText(timing)})`,
      said.caller !== undefined && `That is all of ${said.caller}, which launches ${result.kernel}.`,
      ...said.scope,
      ...said.cautions,
    ),
    ...labelled('Rate', said.rates.replace(', and is ', ', ')),
    ...labelled('Limit', roofline && briefLimitText(roofline)),
    ...labelled('Baseline', ...said.baseline.map(withoutSubject)),
    ...(baseline ? changeRows(baseline) : []),
    ...labelled(result.reference ? 'Reference' : 'Output', ...said.reference.map(withoutSubject)),
    ...labelled('Checks', said.checks.join(' ')),
    ...labelled('Profile', ...said.profile.map(withoutSubject)),
    ...launchRows(result),
    ...labelled('Resources', resourcesText(result)),
  ];
}

/** Without a time the resources are the answer, so each has its own row. */
export function briefRows(result: Result): Row[] {
  return result.timing ? timedRows(result, result.timing) : [...launchRows(result), ...resourceRows(result)];
}
