import { formatTime, listWords, plural } from '../result/format';
import type { TextTable } from '../sweep/wording';
import { changeText } from './baselineWording';
import type { Comparison } from './comparison';

const outcomeOf = ({ status, verdict }: Comparison): string => (status === 'compared' ? verdict : status);

function titleOf({ kernel, case: name, at = {} }: Comparison): string {
  const values = Object.entries(at).map(([axis, value]) => `${axis} = ${String(value)}`);
  return [kernel, name !== undefined && `[${name}]`, values.join(', ')].filter(Boolean).join(' ');
}

export function comparisonTable(comparisons: readonly Comparison[]): TextTable {
  return {
    header: ['Kernel', 'File', 'Old', 'New', 'Change', '95% interval', 'Verdict', 'Notes'],
    rows: comparisons.map((each) => [
      titleOf(each),
      each.file.split('/').at(-1) ?? '',
      ...[each.oldUs, each.newUs].map((us) => (us === undefined ? '' : formatTime(us))),
      each.ratio === undefined ? '' : changeText(each.ratio),
      each.ratioInterval?.map(changeText).join(' to ') ?? '',
      outcomeOf(each),
      each.notes.join('; '),
    ]),
  };
}

/** Such as `3 results: 1 slower and 2 same.` */
export function comparisonSummary(comparisons: readonly Comparison[]): string {
  const outcomes = comparisons.map(outcomeOf);
  const counts = [
    'fails',
    'vanished',
    'slower',
    'incomparable',
    'unclear',
    'faster',
    'same',
    'added',
    'untimed',
  ].flatMap((outcome) => {
    const count = outcomes.filter((each) => each === outcome).length;
    return count > 0 ? [`${count} ${outcome === 'fails' ? 'failing' : outcome}`] : [];
  });
  return `${plural(comparisons.length, 'result')}: ${listWords(counts)}.`;
}
