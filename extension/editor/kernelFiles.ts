// Finds the workspace's files that define kernels. It reads them, and opens none.
import * as vscode from 'vscode';
import { backendOf, BACKENDS, decodeText, fileTypeOf, type Source } from '../engine';
import { globOf, hasKernels, sourceOf } from './documents';

const MAX_FILES = 5000;
const MAX_FILE_BYTES = 4 << 20;
const EXCLUDED_FOLDERS = ['node_modules', 'site-packages', '.git', '.tools'];

export interface KernelFile {
  readonly uri: vscode.Uri;
  readonly source: Source;
}

async function readKernelFile(uri: vscode.Uri): Promise<KernelFile | undefined> {
  const bytes = await Promise.resolve(vscode.workspace.fs.readFile(uri)).catch(() => undefined);
  if (!bytes || bytes.length > MAX_FILE_BYTES) return undefined;
  const text = decodeText(bytes);
  const backend = backendOf(uri.path);
  if (!backend.mayHoldKernels(text)) return undefined;
  const source = backend.read(uri.fsPath, new Map([[uri.fsPath, text]]));
  return source.kernels.length > 0 ? { uri, source } : undefined;
}

/** Each pattern has a limit of its own, so that a project's headers cannot crowd out its kernels. */
export async function findKernelFiles(
  patterns: readonly string[],
): Promise<{ files: KernelFile[]; isCutShort: boolean }> {
  const excluded = `**/{${EXCLUDED_FOLDERS.join(',')}}/**`;
  const found = await Promise.all(
    patterns.map(async (pattern) => vscode.workspace.findFiles(pattern, excluded, MAX_FILES)),
  );
  const files: KernelFile[] = [];
  for (const uri of found.flat()) {
    const file = await readKernelFile(uri);
    if (file) files.push(file);
  }
  return { files, isCutShort: found.some(({ length }) => length >= MAX_FILES) };
}

function isSearched(uri: vscode.Uri): boolean {
  const names = vscode.workspace.asRelativePath(uri, false).split('/');
  return fileTypeOf(uri.path) !== undefined && !names.some((name) => EXCLUDED_FOLDERS.includes(name));
}

/** Searches the workspace when it is first asked, and follows its files from then on. */
export class KernelFiles implements vscode.Disposable {
  isCutShort = false;
  /** By URI. Each change waits for the one before it. */
  private saved: Promise<Map<string, KernelFile>> | undefined;
  private readonly changed = new vscode.EventEmitter<void>();
  readonly onDidChange = this.changed.event;
  private readonly listener = vscode.Disposable.from(
    vscode.workspace.onDidChangeWorkspaceFolders(() => this.forget()),
    // The watchers report none of the files in a folder that is renamed.
    vscode.workspace.onDidRenameFiles(() => this.forget()),
  );

  /** `onFound` is told of each file when it joins the list. */
  constructor(private readonly onFound: (file: KernelFile) => void) {}

  /** In the order of their paths. An open file is as it is in its editor. */
  async list(): Promise<KernelFile[]> {
    const files = new Map(await (this.saved ??= this.search()));
    const { textDocuments, workspaceFolders, getWorkspaceFolder } = vscode.workspace;
    for (const document of textDocuments.filter(hasKernels)) {
      const { uri, isUntitled, isDirty } = document;
      const isGainingKernels = isDirty && getWorkspaceFolder(uri) !== undefined && isSearched(uri);
      if (files.has(uri.toString()) || isGainingKernels || isUntitled || !workspaceFolders)
        files.set(uri.toString(), { uri, source: sourceOf(document) });
    }
    return [...files.values()]
      .filter(({ source }) => source.kernels.length > 0)
      .sort((a, b) => a.uri.path.localeCompare(b.uri.path));
  }

  /** Takes note of a file or a folder that has changed on the disk. */
  notice(uri: vscode.Uri, isDeleted: boolean): void {
    if (!isDeleted && !isSearched(uri)) return;
    const key = uri.toString();
    this.saved = this.saved?.then(async (files) => {
      const file = isDeleted ? undefined : await readKernelFile(uri);
      const outdated = [...files.keys()].filter((each) => each === key || each.startsWith(`${key}/`));
      for (const each of outdated) files.delete(each);
      if (file) files.set(key, file);
      if (file && outdated.length === 0) this.onFound(file);
      if (file ?? outdated.length > 0) this.changed.fire();
      return files;
    });
  }

  /** The next listing searches again. */
  forget(): void {
    this.saved = undefined;
    this.changed.fire();
  }

  dispose(): void {
    this.listener.dispose();
    this.changed.dispose();
  }

  private async search(): Promise<Map<string, KernelFile>> {
    const patterns = BACKENDS.flatMap(({ fileTypes }) => fileTypes.map((type) => globOf([type])));
    const { files, isCutShort } = await findKernelFiles(patterns);
    this.isCutShort = isCutShort;
    for (const file of files) this.onFound(file);
    return new Map(files.map((file) => [file.uri.toString(), file]));
  }
}
