import { statSync } from 'node:fs';
import { setFlagsFromString } from 'node:v8';
import { sweepPieces } from '../core/result/document';
import { problemOf } from '../core/result/failure';
import { notesOf } from '../core/sweep/notes';
import { asAxis } from '../core/sweep/suggestions';
import type { Sweep } from '../core/sweep/sweep';
import { pointRows } from '../core/sweep/table';
import { bestRows, wordSweep } from '../core/sweep/wording';
import { cannotWrite, isFile, renderSweep, requireSavable, saveText } from '../engine';
import type { Options } from './commands';
import { BAD_INPUT, INTERRUPTED, lowestOf, statusOfProblem, statusOfResults } from './exitStatus';
import { settingsOf } from './options';
import { printAside, printInTurn, showProgress } from './output';
import { printDiagnostic, table } from './printing';
import { listed, readSources, selectBenchmarks } from './selection';
import { withEngine } from './terminal';

const FILE_FORMATS = ['csv', 'markdown', 'html'] as const;

/** Checks an output path before the sweep starts, so that a bad path wastes no time. */
function requireWritable(path: string): void {
  try {
    const stats = statSync(path, { throwIfNoEntry: false });
    if (stats?.isDirectory() || /(?:^|\/)$/.test(path)) throw new Error('it names no file');
    // This happens when the option's value is left out, and it takes the first source's path.
    if (/\.(?:cuh?|[ch](?:pp)?|py)$/i.test(path)) throw new Error('it is named like a source file');
    requireSavable(path);
  } catch (error) {
    throw cannotWrite(path, error);
  }
}

function printSweep(sweep: Sweep): string {
  const { title, headline } = wordSweep(sweep);
  const tables = [pointRows(sweep), bestRows(sweep)].map(({ header, rows }) =>
    rows.length > 0 ? table([header, ...rows], '  ') : '',
  );
  const notes = notesOf(sweep, printDiagnostic).map((note) => `  ${note}\n`);
  return [`${title}\n`, ...tables, notes.join(''), `${headline}\n`].filter(Boolean).join('\n');
}

export async function sweep(paths: readonly string[], options: Options): Promise<number> {
  const settings = settingsOf(options);
  const files = FILE_FORMATS.flatMap((format) => {
    const path = options[format];
    return typeof path === 'string' ? [{ format, path }] : [];
  });
  for (const { path } of files) requireWritable(path);
  const { sources, unreadable } = readSources(paths);
  const benchmarks = selectBenchmarks(sources, { ...options, set: options.set?.map(asAxis) ?? [] });
  if (
    !benchmarks.some(
      (benchmark) => benchmark.hasAxes() || benchmark.overrides?.some((text) => text.includes('sweep(')),
    )
  ) {
    const [first] = benchmarks.flatMap((each) => each.suggestAxes());
    const hint = first ? ` Add one with --set '${first.name}=${first.values}'.` : '';
    printAside(`There is no axis, so each kernel has one point.${hint}\n`);
  }

  // By default, V8 lets garbage grow to several times the size of the results.
  setFlagsFromString('--heap-growing-percent=20');
  return withEngine(async (engine, signal) => {
    const done = await engine.sweep({
      benchmarks,
      settings,
      signal,
      folder: process.cwd(),
      onUpdate: (_sweep, _changed, progress, code) => showProgress(progress, code),
    });
    for (const piece of options.json ? sweepPieces(done, listed(unreadable)) : [printSweep(done)])
      await printInTurn(piece);
    const statuses = [
      statusOfResults(done.results),
      done.problem ? statusOfProblem(done.problem) : 0,
      signal.aborted ? INTERRUPTED : 0,
      unreadable.length > 0 ? BAD_INPUT : 0,
    ];
    const isTimed = done.results.some(({ timing }) => timing);
    for (const { format, path } of files) {
      try {
        if (isTimed || !isFile(path)) saveText(path, renderSweep(done, format, __dirname));
        else printAside(`No point was timed, so ${path} is left as it was.\n`);
      } catch (error) {
        // The error goes to standard error, because standard output may hold only one document.
        const problem = problemOf(error);
        printAside(`error: ${problem.cause} ${problem.remedy}\n`);
        statuses.push(statusOfProblem(problem));
      }
    }
    return lowestOf(statuses);
  });
}
