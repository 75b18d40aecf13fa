import { documentPieces } from '../core/result/document';
import { Failure } from '../core/result/failure';
import type { Difference } from '../core/trace/ranks/differences';
import type { TimeSplit } from '../core/trace/ranks/digest';
import type { RankRow, RanksReport } from '../core/trace/ranks/report';
import {
  barParts,
  differenceCells,
  differenceColumns,
  differenceNote,
  differencesTitle,
  progressText,
  RANK_COLUMNS,
  rankCells,
  ranksHeadline,
  skippedLines,
  STEP_COLUMNS,
  stepCells,
} from '../core/trace/ranks/wording';
import { RankFiles } from '../engine';
import { print, printInTurn, showProgress } from './output';
import type { TraceOptions } from './trace';
import { cutTable, inOneLine, rounded, topOf } from './traceText';

const BAR_LENGTH = 24;
const BAR_MARKS = ['█', '▓', '▒', '+', '·'];
/** How deep a rank's devices lie in the JSON: `ranks[].devices`. */
const DEVICES_LEVEL = 3;

function bar(time: TimeSplit, longestUs: number): string {
  let [text, reachedUs] = ['', 0];
  barParts(time).forEach(({ us }, i) => {
    reachedUs += us;
    text = text.padEnd(Math.round((BAR_LENGTH * reachedUs) / (longestUs || 1)), BAR_MARKS[i]);
  });
  return text;
}

/** If not all fit, those that waited least are listed, since the late ranks are among them. */
function ranksBlock({ ranks }: RanksReport, top: number): string {
  const waitedUs = ({ waiting }: RankRow): number => waiting?.waitedUs ?? Number.MAX_VALUE;
  const listed = new Set([...ranks].sort((a, b) => waitedUs(a) - waitedUs(b)).slice(0, top));
  const longestUs = ranks.reduce((most, { time }) => Math.max(most, time.totalUs), 0);
  const rows = ranks
    .filter((row) => listed.has(row))
    .map((row) => [String(row.rank), bar(row.time, longestUs), ...rankCells(row), row.name]);
  const key = ranks.slice(0, 1).flatMap(({ time }) => barParts(time));
  return `${cutTable(['Rank', 'Time', ...RANK_COLUMNS, 'File'], rows, ranks.length)}  ${key.map(({ label }, i) => `${BAR_MARKS[i] ?? ''} ${label}`).join('   ')}\n`;
}

function differenceBlocks({ verdict: { explanation } }: RanksReport, top: number): string[] {
  if (!explanation) return [];
  const { differences } = explanation;
  const listOf = (title: string, rows: readonly Difference[]): string =>
    cutTable(
      [...differenceColumns(explanation), title],
      rows.slice(0, top).map((row) => {
        const note = differenceNote(row);
        return [...differenceCells(row), note ? `${row.name} (${note})` : row.name];
      }),
      rows.length,
    );
  const own = differences.filter(({ kind }) => kind !== 'host');
  const onHost = differences.filter(({ kind }) => kind === 'host');
  return [
    own.length > 0 ? `${differencesTitle(explanation)}:\n${listOf('On the GPU', own)}` : '',
    listOf('Idle while the host was in', onHost),
  ];
}

function textOf(report: RanksReport, top: number): string {
  const { steps, warnings, skipped } = report;
  const notes = [
    ...warnings.map((warning) => `warning: ${warning}`),
    ...skippedLines(skipped).map((line) => `left out: ${line}`),
  ];
  const longest = new Set([...steps].sort((a, b) => b.waitedUs - a.waitedUs).slice(0, top));
  return [
    [ranksHeadline(report), ...notes].map((line) => `${inOneLine(line)}\n`).join(''),
    ranksBlock(report, top),
    ...differenceBlocks(report, top),
    steps.length > 1 &&
      cutTable(STEP_COLUMNS, steps.filter((step) => longest.has(step)).map(stepCells), steps.length),
  ]
    .filter(Boolean)
    .join('\n');
}

function contentOf(report: RanksReport, files: RankFiles): object {
  const { verdict, ranks, steps, worldSize, warnings, skipped } = rounded(report);
  const { kind, explanation, ...figures } = verdict;
  return {
    headline: ranksHeadline(report),
    verdict: kind,
    ...figures,
    straggler: kind === 'straggler' ? { ...explanation, waitedUs: verdict.waitedUs } : undefined,
    ...{ worldSize, warnings, skipped: skipped.map(({ file, reason }) => ({ file, reason })), steps },
    ranks: ranks.map((row) => ({
      ...{ rank: row.rank, rankFrom: row.rankFrom, file: row.file, host: row.host },
      ...{ ...row.time, ...row.waiting, place: row.place },
      // The summaries are unpacked one rank at a time, as they are printed.
      get devices() {
        return rounded(files.devicesOf(row));
      },
    })),
  };
}

export async function summariseRanks(paths: readonly string[], options: TraceOptions): Promise<number> {
  const top = topOf(options);
  if (options.range !== undefined)
    throw new Failure(
      'input',
      '--range needs a single trace, because each rank has its own clock.',
      'Use --step, or give one file.',
    );
  const { step, json } = options;
  const summarise = json ? { step } : undefined;
  const files = new RankFiles({ distFolder: __dirname, paths, isTrusted: true, summarise });
  const report = await files
    .report(step, new AbortController().signal, (progress) => showProgress(progressText(progress)))
    .finally(() => showProgress(''));
  if (!json) print(textOf(report, top));
  else for (const piece of documentPieces(contentOf(report, files), DEVICES_LEVEL)) await printInTurn(piece);
  return 0;
}
