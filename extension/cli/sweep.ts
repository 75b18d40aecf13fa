import { accessSync, constants, statSync, writeFileSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { sweepPieces } from '../core/result/document';
import { Failure } from '../core/result/failure';
import { notesOf } from '../core/sweep/notes';
import { asAxis } from '../core/sweep/suggestions';
import type { Sweep } from '../core/sweep/sweep';
import { pointRows } from '../core/sweep/table';
import { bestRows, wordSweep } from '../core/sweep/wording';
import { hasAnyAxes, suggestAnyAxes } from '../engine/anySubject';
import { reasonOf } from '../engine/files';
import { renderSweep } from '../engine/report';
import type { Options } from './commands';
import { BAD_INPUT, INTERRUPTED, statusOfProblem, statusOfResults } from './exitStatus';
import { settingsOf } from './options';
import { printable, printDiagnostic, table } from './printing';
import { readSources, selectSubjects } from './selection';
import { printInTurn, showProgress, withEngine } from './terminal';

const FILE_FORMATS = ['csv', 'markdown', 'html'] as const;

function cannotWrite(path: string, reason: string): Failure {
  return new Failure('input', `Cannot write ${path}: ${reason}.`, 'Check the path.');
}

/** Before the sweep, whose time a bad path would waste. */
function requireWritable(path: string): void {
  try {
    const stats = statSync(path, { throwIfNoEntry: false });
    if (stats?.isDirectory() || /(?:^|\/)$/.test(path)) throw new Error('it names no file');
    // As when the option's own value was left out, and it took the first source's path.
    if (/\.(?:cuh?|[ch](?:pp)?|py)$/i.test(path)) throw new Error('it is named like a source file');
    accessSync(stats ? path : dirname(resolve(path)), constants.W_OK);
  } catch (error) {
    throw cannotWrite(path, reasonOf(error));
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
  const subjects = selectSubjects(readSources(paths), { ...options, set: options.set?.map(asAxis) ?? [] });
  if (
    !subjects.some(
      (subject) => hasAnyAxes(subject) || subject.overrides?.some((text) => text.includes('sweep(')),
    )
  ) {
    const [first] = subjects.flatMap(suggestAnyAxes);
    const hint = first ? ` Add one with --set '${first.name}=${first.values}'.` : '';
    process.stderr.write(printable(`There is no axis, so each kernel has one point.${hint}\n`));
  }

  return withEngine(async (engine, signal) => {
    const done = await engine.sweep({
      subjects,
      settings,
      signal,
      folder: process.cwd(),
      onUpdate: (_sweep, _changed, progress) => showProgress(progress),
    });
    for (const piece of options.json ? sweepPieces(done) : [printSweep(done)]) await printInTurn(piece);
    const statuses = [
      statusOfResults(done.results),
      done.problem ? statusOfProblem(done.problem) : 0,
      signal.aborted ? INTERRUPTED : 0,
    ];
    for (const { format, path } of files) {
      try {
        writeFileSync(path, renderSweep(done, format, __dirname));
      } catch (error) {
        // Standard output has its one document already.
        process.stderr.write(printable(`error: ${cannotWrite(path, reasonOf(error)).message}\n`));
        statuses.push(BAD_INPUT);
      }
    }
    return statuses.some(Boolean) ? Math.min(...statuses.filter(Boolean)) : 0;
  });
}
