import { resolve } from 'node:path';
import { compareResults, gapIn, isRegression } from '../core/compare/comparison';
import { pairResults } from '../core/compare/pairing';
import { comparisonSummary, comparisonTable } from '../core/compare/wording';
import {
  MAX_DOCUMENT_BYTES,
  readDocument,
  writeDocument,
  type ResultsDocument,
} from '../core/result/document';
import { plural } from '../core/result/format';
import { markdownTable } from '../core/result/markdown';
import { readText } from '../engine';
import { BAD_INPUT, FINDING } from './exitStatus';
import { percentOf } from './options';
import { print } from './output';
import { table } from './printing';

export interface CompareOptions {
  readonly json?: boolean;
  readonly markdown?: boolean;
  readonly failOnSlower?: string;
}

export function compare(oldPath: string, newPath: string, options: CompareOptions): number {
  const percent = options.failOnSlower === undefined ? undefined : percentOf(options.failOnSlower);
  const read = (path: string): ResultsDocument =>
    readDocument(readText(resolve(path), undefined, MAX_DOCUMENT_BYTES), path);
  const [older, newer] = [read(oldPath), read(newPath)];
  const [oldGap, newGap] = [older, newer].map(gapIn);
  const comparisons = pairResults(older.results, newer.results).map((pair) => compareResults(pair, oldGap));
  const has = (...statuses: string[]): boolean => comparisons.some(({ status }) => statuses.includes(status));
  const regressions = percent === undefined ? [] : comparisons.filter((each) => isRegression(each, percent));
  // The gate fails if anything could not be compared.
  const isBlind =
    percent !== undefined && (has('incomparable') || !has('compared') || (oldGap ?? newGap) !== undefined);

  const summary = [
    comparisonSummary(comparisons),
    ...(regressions.length > 0
      ? [`${plural(regressions.length, 'regression')} of over ${percent ?? 0}%.`]
      : []),
    ...(oldGap === undefined ? [] : [`The old run ${oldGap}.`]),
    ...(newGap === undefined ? [] : [`The new run ${newGap}.`]),
    ...(isBlind
      ? [`The gate cannot pass, since ${has('compared') ? 'not everything' : 'nothing'} could be compared.`]
      : []),
  ].join(' ');
  const text = comparisonTable(comparisons);
  print(
    options.json
      ? writeDocument({ comparisons, message: summary })
      : options.markdown
        ? `${summary}\n\n${markdownTable(text, [false, false, true, true, true, true])}\n`
        : `${table([text.header, ...text.rows])}\n${summary}\n`,
  );
  return regressions.length > 0 || has('vanished', 'fails') ? FINDING : isBlind ? BAD_INPUT : 0;
}
