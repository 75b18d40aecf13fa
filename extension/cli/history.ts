import type { Kept, Owner } from '../core/history/record';
import { writeDocument } from '../core/result/document';
import { Failure } from '../core/result/failure';
import { History, ownerOf } from '../engine';
import { BAD_INPUT } from './exitStatus';
import { isCount, numberOf } from './options';
import { print, printAside } from './output';
import { shortPath, table } from './printing';
import { printResult } from './resultText';
import { readSources, selectBenchmarks, type Selection } from './selection';

export interface HistoryOptions extends Selection {
  readonly json?: boolean;
  readonly verbose?: boolean;
  readonly last: string;
  readonly show?: string;
  readonly pin?: string;
  readonly unpin?: boolean;
}

function printRuns({ kernel, case: name, file }: Owner, runs: readonly Kept[]): string {
  const rows = runs.map(({ id, commit = '', brief, isPinned }) => [
    id,
    commit.slice(0, 8),
    isPinned ? 'pinned' : '',
    brief,
  ]);
  return `${kernel}${name === undefined ? '' : ` [${name}]`} (${shortPath(file)})\n${table(rows, '  ') || '  No run is kept.\n'}`;
}

async function ownerWith(history: History, owners: readonly Owner[], id: string): Promise<Owner> {
  for (const owner of owners) if (await history.has(owner, id)) return owner;
  throw new Failure(
    'input',
    `No run of these kernels is ${id}.`,
    'Choose one that `kernel-lens history` lists.',
  );
}

/** Lists the kernels' runs, newest first, or shows or pins one. */
export async function manageHistory(paths: readonly string[], options: HistoryOptions): Promise<number> {
  const count = numberOf('last', options.last, isCount, 'a whole number, from 1');
  const { sources, unreadable } = readSources(paths);
  const history = new History(process.env);
  const owners = selectBenchmarks(sources, options).map(ownerOf);
  if (options.show !== undefined) {
    const { result } = await history.read(await ownerWith(history, owners, options.show), options.show);
    print(
      options.json
        ? writeDocument({ results: [result] })
        : printResult(result, { isVerbose: options.verbose === true }),
    );
    return 0;
  }
  if (options.pin !== undefined)
    await history.pin(await ownerWith(history, owners, options.pin), options.pin);
  if (options.unpin) for (const owner of owners) await history.pin(owner, undefined);

  const listings = await Promise.all(
    owners.map(async (owner) => ({ owner, ...(await history.list(owner, { count })) })),
  );
  const warnings = listings.flatMap(({ notices }) => notices);
  for (const warning of warnings) printAside(`warning: ${warning}\n`);
  print(
    options.json
      ? writeDocument({ runs: listings.flatMap(({ runs }) => runs), warnings })
      : listings.map(({ owner, runs }) => printRuns(owner, runs)).join('\n'),
  );
  return unreadable.length > 0 ? BAD_INPUT : 0;
}
