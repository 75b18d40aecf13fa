import * as vscode from 'vscode';
import { indexPython, mayHoldPythonKernels } from '../core/python/kernels';
import { mayHoldKernels } from '../core/source/fileKinds';
import { indexSource } from '../core/source/kernels';
import { LineIndex } from '../core/source/positions';
import { decodeText } from '../engine/system/files';

const MAX_FILES = 5000;
const MAX_FILE_BYTES = 4 << 20;
const EXCLUDED = '**/{node_modules,site-packages,.git,.tools}/**';

export type KernelPlaces = ReadonlyMap<string, readonly { uri: vscode.Uri; line: number }[]>;

function kernelsIn(text: string, isPython: boolean): { name: string; offset: number }[] {
  const mayHold = isPython ? mayHoldPythonKernels : mayHoldKernels;
  const { kernels } = !mayHold(text) ? { kernels: [] } : isPython ? indexPython(text) : indexSource(text);
  return kernels.map(({ name, nameSpan }) => ({ name, offset: nameSpan.start }));
}

/** Where the workspace defines its CUDA, HIP and Triton kernels, by name. It only reads. */
export async function findKernelSources(): Promise<KernelPlaces> {
  const places = new Map<string, { uri: vscode.Uri; line: number }[]>();
  const patterns = ['**/*.{cu,cuh,hip}', '**/*.py', '**/*.{h,hpp}'];
  const files = await Promise.all(
    patterns.map(async (pattern) => vscode.workspace.findFiles(pattern, EXCLUDED, MAX_FILES)),
  );
  for (const uri of files.flat()) {
    const bytes = await Promise.resolve(vscode.workspace.fs.readFile(uri)).catch(() => undefined);
    if (!bytes || bytes.length > MAX_FILE_BYTES) continue;
    const text = decodeText(bytes);
    let lines: LineIndex | undefined;
    for (const { name, offset } of kernelsIn(text, uri.path.endsWith('.py'))) {
      places.set(name, [
        ...(places.get(name) ?? []),
        { uri, line: (lines ??= new LineIndex(text)).lineOf(offset) },
      ]);
    }
  }
  return places;
}
