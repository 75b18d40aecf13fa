// The kernels that can be picked, to sweep or to compare with.
import * as vscode from 'vscode';
import { Failure } from '../core/result/failure';
import { BACKENDS, benchmarksIn, readText } from '../engine';
import { globOf, hasKernels, plainLabel, sourceWithBuffers, type OpenBenchmark } from './documents';

const MAX_FILES = 2000;

export function openBenchmarksIn(document: vscode.TextDocument): OpenBenchmark[] {
  return benchmarksIn(sourceWithBuffers(document)).map((benchmark) => ({ document, benchmark }));
}

/** The active file comes first. */
async function annotatedDocuments(): Promise<vscode.TextDocument[]> {
  const { activeTextEditor } = vscode.window;
  const open = [...(activeTextEditor ? [activeTextEditor.document] : []), ...vscode.workspace.textDocuments];
  const found = await Promise.all(
    BACKENDS.map(async ({ fileTypes, needsInterpreter }) =>
      vscode.workspace.findFiles(
        globOf(fileTypes),
        needsInterpreter ? '**/site-packages/**' : undefined,
        MAX_FILES,
      ),
    ),
  );
  const annotated = found.flat().filter(({ fsPath }) => {
    try {
      return readText(fsPath).includes('@bench');
    } catch {
      // A file that cannot be read has no kernel that could be run.
      return false;
    }
  });
  const others = await Promise.all(annotated.map((uri) => vscode.workspace.openTextDocument(uri)));
  return [
    ...new Set([...open.filter(hasKernels), ...others.sort((a, b) => (a.fileName < b.fileName ? -1 : 1))]),
  ];
}

/** Lists the kernels of the open and the annotated files. By default it lists those with a launch. */
export async function workspaceKernels(
  isWanted = ({ benchmark }: OpenBenchmark): boolean => benchmark.case.launch !== undefined,
): Promise<(vscode.QuickPickItem & { opened: OpenBenchmark })[]> {
  const items = (await annotatedDocuments())
    .flatMap(openBenchmarksIn)
    .filter(isWanted)
    .map((opened) => {
      const { kernel, case: target } = opened.benchmark;
      return {
        label: plainLabel(kernel.qualifiedName + (target.name === undefined ? '' : ` [${target.name}]`)),
        description: plainLabel(vscode.workspace.asRelativePath(opened.document.uri)),
        opened,
      };
    });
  if (items.length === 0)
    throw new Failure(
      'input',
      'No kernel of the workspace can be chosen.',
      'Write a @bench comment above each one.',
    );
  return items;
}
