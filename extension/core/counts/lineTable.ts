// The counts of each line as a table, and the reasons for the counts that are missing.
import { sum } from '../aggregation';
import type { Table } from '../call/wording';
import { bySourceOrder } from '../profile/lines';
import type { Row } from '../result/details';
import { formatBytes, formatNumber, formatPercent, formatTimes, plural } from '../result/format';
import type { CountedLine, Counts } from './counts';

const MAX_ROWS = 20;

export interface LineTable extends Table {
  /** The line of each row. */
  readonly lines: readonly CountedLine[];
}

const overFewest = (actual = 0, fewest = 0): string => (fewest > 0 ? formatTimes(actual / fewest) : '');

const COLUMNS: readonly (readonly [label: string, cell: (line: CountedLine) => string])[] = [
  ['Line', ({ file, line }) => `${file.split('/').at(-1) ?? ''}:${line}`],
  ['Instructions', ({ instructionShare }) => formatPercent(instructionShare)],
  ['Idle lanes', ({ idleLaneShare }) => (idleLaneShare >= 0.005 ? formatPercent(idleLaneShare) : '')],
  [
    'Sectors per request',
    ({ sectors, idealSectors, requests }) =>
      sectors && idealSectors && requests
        ? `${formatNumber(sectors / requests, 1)} (${overFewest(sectors, idealSectors)})`
        : overFewest(sectors, idealSectors),
  ],
  ['Shared passes', ({ wavefronts, idealWavefronts }) => overFewest(wavefronts, idealWavefronts)],
  ['Local memory', ({ localBytes }) => (localBytes ? formatBytes(localBytes) : '')],
];

/** Of a long kernel, it has the lines with the largest share of the instructions or of some kind of access. */
export function lineTable(counts: Counts): LineTable | undefined {
  const { lines: all = [], isPartOfCall } = counts;
  if (all.length === 0) return undefined;
  const shareOf = (part = 0, whole = 0): number => (whole > 0 ? part / whole : 0);
  const localBytes = sum(all.map((line) => line.localBytes ?? 0));
  const weightOf = (line: CountedLine): number =>
    Math.max(
      line.instructionShare,
      shareOf(line.sectors, counts.sectors),
      shareOf(line.wavefronts, counts.wavefronts),
      shareOf(line.localBytes, localBytes),
    );
  const lines = all
    .toSorted((a, b) => weightOf(b) - weightOf(a))
    .slice(0, MAX_ROWS)
    .sort(bySourceOrder);
  const columns = COLUMNS.filter(([, cell]) => lines.some(cell));
  const notes = [
    lines.some((line) => overFewest(line.sectors, line.idealSectors) || line.idealWavefronts) &&
      'A ratio is to the fewest possible.',
    all.length > lines.length && `It leaves out ${plural(all.length - lines.length, 'cheaper line')}.`,
    isPartOfCall && 'The call runs more than this kernel, which only its time includes.',
  ];
  return {
    header: columns.map(([label]) => label),
    rows: lines.map((line) => columns.map(([, cell]) => cell(line))),
    note: notes.filter(Boolean).join(' '),
    lines,
  };
}

export function gapRows({ gaps = [], problem, isOutputUnchecked }: Counts): Row[] {
  const reasons = [...gaps, ...(problem ? [problem.cause, problem.remedy] : [])].filter(Boolean);
  const rows: Row[] = [
    ['Not counted', reasons.join(' ')],
    [
      'Unconfirmed',
      isOutputUnchecked
        ? "The kernel's output varies between launches, so the copy's could not be checked."
        : '',
    ],
  ];
  return rows.filter(([, text]) => text !== '');
}
