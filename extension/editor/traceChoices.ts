// Asks which two traces to compare.
import * as vscode from 'vscode';
import { Failure } from '../core/result/failure';
import type { Pair } from '../core/trace/difference/difference';
import { activeTrace } from './traceEditor';

const TITLE = 'Compare Traces';
const IN_WORKSPACE = '**/*.{trace.json,json.gz,chrome_trace,nsys-rep}';
/** Beside a trace, a file with a less telling name may be a trace too. */
const BESIDE = '*.{json,gz,sqlite,chrome_trace,nsys-rep}';
const MAX_LISTED_FILES = 200;

interface DatedFile {
  readonly uri: vscode.Uri;
  readonly writtenMs: number;
}

async function dated(uri: vscode.Uri): Promise<DatedFile> {
  // Reading the file reports why it is missing.
  const writtenMs = await vscode.workspace.fs.stat(uri).then(
    ({ mtime }) => mtime,
    () => 0,
  );
  return { uri, writtenMs };
}

/** Files of the same date, as in a fresh checkout, go by their names, so that `run10` is newer than `run9`. */
const newestFirst = (a: DatedFile, b: DatedFile): number =>
  b.writtenMs - a.writtenMs || b.uri.path.localeCompare(a.uri.path, 'en', { numeric: true });

async function pickTrace(first?: vscode.Uri): Promise<vscode.Uri | undefined> {
  const folder = first && vscode.Uri.joinPath(first, '..');
  const patterns = [...(folder ? [new vscode.RelativePattern(folder, BESIDE)] : []), IN_WORKSPACE];
  const lists = await Promise.all(
    patterns.map(async (pattern) => {
      const uris = await vscode.workspace.findFiles(pattern, undefined, MAX_LISTED_FILES);
      return (await Promise.all(uris.map(dated))).sort(newestFirst);
    }),
  );
  const files = new Map(lists.flat().map((file) => [file.uri.path, file]));
  if (first) files.delete(first.path);
  const items: (vscode.QuickPickItem & { uri?: vscode.Uri })[] = Array.from(
    files.values(),
    ({ uri, writtenMs }) => ({
      label: vscode.workspace.asRelativePath(uri),
      description: new Date(writtenMs).toLocaleString(),
      uri,
    }),
  );
  const picked = await vscode.window.showQuickPick([...items, { label: 'Another file…', alwaysShow: true }], {
    title: TITLE,
    placeHolder: first
      ? `Choose the trace to compare with ${vscode.workspace.asRelativePath(first)}`
      : 'Choose the first of two traces',
    ignoreFocusOut: true,
  });
  if (!picked) return undefined;
  return (
    picked.uri ??
    (await vscode.window.showOpenDialog({ title: TITLE, ...(folder && { defaultUri: folder }) }))?.[0]
  );
}

/** Starts from the explorer's selection, or else the trace in the active tab. The file written last is the new one. */
export async function chooseTraces(
  clicked: unknown,
  selected: unknown,
): Promise<Pair<vscode.Uri> | undefined> {
  const given = (Array.isArray(selected) && selected.length > 0 ? selected : [clicked]).filter(
    (each): each is vscode.Uri => each instanceof vscode.Uri,
  );
  if (given.length > 2)
    throw new Failure(
      'input',
      `${given.length} files are selected, and a comparison takes two.`,
      'Select one or two traces.',
    );
  const first = given[0] ?? activeTrace() ?? (await pickTrace());
  const second = first && (given[1] ?? (await pickTrace(first)));
  if (!first || !second) return undefined;
  const isFirstNewer = newestFirst(await dated(first), await dated(second)) <= 0;
  return isFirstNewer ? { old: second, new: first } : { old: first, new: second };
}
