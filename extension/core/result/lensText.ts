// A result in the few characters that a lens has beside the panel. Its tooltip has the headline.
import { baselineBrief, changeAmount } from '../compare/baselineWording';
import { shareOf } from '../roofline/wording';
import { formatCount, plural } from './format';
import type { Output } from './output';
import { checksOf, type Baseline, type Result, type Timing } from './result';
import { flawOf, ratioText, timeText, verdictText, wordResult } from './wording';

/** With `Benchmark` and an icon before it, the text then ends within about 60 characters. */
const ROOM_CHARACTERS = 44;

/** The wordings of one fact, longest first. If the last is empty, the fact may be left out. */
type Fact = readonly string[];

const optional = (text: string | false | undefined): Fact => (text ? [text, ''] : []);

/** A baseline is named unless it is the previous run. */
function changeFact(baseline: Baseline): Fact {
  const { kind, verdict, problem, output } = baseline;
  if (problem) return ['not compared'];
  if (kind !== 'previous') return [baselineBrief({ ...baseline, output: withoutPrecision(output) })];
  if (output?.verdict === 'mismatch') return ['output changed'];
  if (verdict === 'same') return ['same speed'];
  if (verdict === 'unclear') return ['change unclear'];
  return [[changeAmount(baseline), verdict].filter(Boolean).join(' ')];
}

const withoutPrecision = (output: Output | undefined): Output | undefined =>
  output && { verdict: output.verdict };

function referenceFact({ reference }: Result): Fact {
  const ratio = reference && ratioText(reference);
  if (!ratio) return [];
  const relation = reference.verdict === 'same' ? 'as fast as' : `${ratio} than`;
  return optional(`${relation} ${reference.name}`);
}

/** An estimate of the work makes the share an estimate too. */
function shareFact({ roofline }: Result): Fact {
  const share = roofline && shareOf(roofline);
  if (!roofline || share === undefined) return [];
  const source = roofline.bound === 'memory' ? roofline.bytesFrom : roofline.flopsFrom;
  const percent = share < 0.01 ? '<1' : `${source === 'estimated' ? '~' : ''}${Math.round(100 * share)}`;
  return optional(`${percent}% of limit`);
}

/** What failed, or could not be decided. None of it is ever left out. */
function troubles(result: Result): string[] {
  const { output, reference, capture, baseline } = result;
  const flaw = flawOf(result);
  const failed = checksOf(result).filter(({ verdict }) => verdict === 'errors');
  if (flaw) return [...(flaw === 'faulty launch' ? [] : [flaw]), ...failed.map(verdictText)];
  const precision = output.precision ?? baseline?.output?.precision;
  const isUnchecked = output.verdict === 'unchecked' && (reference ?? capture) !== undefined;
  return [
    ...(precision ? [`in ${precision}`] : []),
    ...(reference?.problem ? ['reference failed'] : isUnchecked ? ['output unchecked'] : []),
    ...checksOf(result)
      .filter(({ verdict }) => verdict === 'inconclusive')
      .map(verdictText),
  ];
}

/** There is no tick until every check has ended, nor beside a flaw. */
function passedFact(result: Result): Fact {
  const { output } = result;
  const checks = checksOf(result);
  if ([output, ...checks].some(({ verdict }) => verdict === 'pending')) return ['checking…'];
  if (flawOf(result)) return [];
  const passed = [
    ...(output.verdict === 'match' ? [output.checkedTo ? `output to ${output.checkedTo}` : 'output'] : []),
    // A check of a part of the launch gets no tick, since the lens has no room to say which part.
    ...checks
      .filter(({ verdict, blocks, sizes }) => verdict === 'clean' && !(blocks ?? sizes))
      .map(({ tool }) => tool),
  ];
  if (passed.length === 0) return [];
  const counted = passed.length > 1 && !output.checkedTo ? [`✓ ${passed.length} checks`] : [];
  return [`✓ ${passed.join(', ')}`, ...counted];
}

function timedText(result: Result, timing: Timing, room: number): string {
  const { baseline, call, environment, inference, warnings } = result;
  const counts = flawOf(result) === undefined;
  const time = timeText(timing) + (timing.mode === 'cold' ? '' : ` ${timing.mode}`);
  const { lockedClockMhz } = environment;
  const facts = {
    time: lockedClockMhz ? [`${time} at ${formatCount(lockedClockMhz)} MHz`, time] : [time],
    change: counts && baseline ? changeFact(baseline) : [],
    reference: counts ? referenceFact(result) : [],
    share: counts ? shareFact(result) : [],
    host: counts && call?.isHostBound && !call.isLaunch ? ['CPU-bound'] : [],
    troubles: [troubles(result).join(' · ')],
    passed: passedFact(result),
    inferred: inference ? ['inferred launch', 'inferred'] : [],
    warnings: optional(warnings.length > 0 && plural(warnings.length, 'warning')),
  } satisfies Record<string, Fact>;

  // Every fact starts in its shortest wording, and they grow in this order while there is room.
  let chosen = new Map(Object.entries(facts).map(([name, fact]) => [name, fact.at(-1)]));
  const textOf = (wordings: typeof chosen): string => [...wordings.values()].filter(Boolean).join(' · ');
  for (const name of ['passed', 'warnings', 'inferred', 'time', 'reference', 'share'] as const) {
    const longer = facts[name].map((wording) => new Map(chosen).set(name, wording));
    chosen = longer.find((wordings) => textOf(wordings).length <= room) ?? chosen;
  }
  return textOf(chosen);
}

/** The time, the change and the verdicts, and whatever else there is room for. */
export function lensText(result: Result, isStale = false): string {
  const prefix = isStale ? 'stale: ' : '';
  const { timing } = result;
  return (
    prefix + (timing ? timedText(result, timing, ROOM_CHARACTERS - prefix.length) : wordResult(result).brief)
  );
}
