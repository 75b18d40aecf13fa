// The kernels that can be picked, to sweep or to compare with.
import * as vscode from 'vscode';
import { Failure } from '../core/result/failure';
import { PYTHON_GLOB, SOURCE_GLOB } from '../core/source/fileKinds';
import { subjectsIn } from '../engine/backends/anySubject';
import { readText } from '../engine/system/files';
import { hasKernels, plainLabel, sourceWithBuffers } from './documents';
import type { Entrant } from './sweeps';

const MAX_FILES = 2000;

export function entrantsIn(document: vscode.TextDocument): Entrant[] {
  return subjectsIn(sourceWithBuffers(document)).map((subject) => ({ document, subject }));
}

/** The active file comes first. */
async function annotatedDocuments(): Promise<vscode.TextDocument[]> {
  const { activeTextEditor } = vscode.window;
  const open = [...(activeTextEditor ? [activeTextEditor.document] : []), ...vscode.workspace.textDocuments];
  const found = await Promise.all([
    vscode.workspace.findFiles(SOURCE_GLOB, undefined, MAX_FILES),
    vscode.workspace.findFiles(PYTHON_GLOB, '**/site-packages/**', MAX_FILES),
  ]);
  const annotated = found.flat().filter(({ fsPath }) => {
    try {
      return readText(fsPath).includes('@bench');
    } catch {
      // It holds no kernel that could be run.
      return false;
    }
  });
  const others = await Promise.all(annotated.map((uri) => vscode.workspace.openTextDocument(uri)));
  return [
    ...new Set([...open.filter(hasKernels), ...others.sort((a, b) => (a.fileName < b.fileName ? -1 : 1))]),
  ];
}

/** Those of the open and the annotated files: by default, those that have a launch. */
export async function workspaceKernels(
  isWanted = ({ subject }: Entrant): boolean => subject.case.launch !== undefined,
): Promise<(vscode.QuickPickItem & { entrant: Entrant })[]> {
  const items = (await annotatedDocuments())
    .flatMap(entrantsIn)
    .filter(isWanted)
    .map((entrant) => {
      const { kernel, case: target } = entrant.subject;
      return {
        label: plainLabel(kernel.qualifiedName + (target.name === undefined ? '' : ` [${target.name}]`)),
        description: plainLabel(vscode.workspace.asRelativePath(entrant.document.uri)),
        entrant,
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
