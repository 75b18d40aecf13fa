import * as vscode from 'vscode';
import { backendOf, decodeText, lineOf } from '../engine';

const MAX_FILES = 5000;
const MAX_FILE_BYTES = 4 << 20;
const EXCLUDED = '**/{node_modules,site-packages,.git,.tools}/**';

export type KernelPlaces = ReadonlyMap<string, readonly { uri: vscode.Uri; line: number }[]>;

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
    const backend = backendOf(uri.path);
    if (!backend.mayHoldKernels(text)) continue;
    const source = backend.read(uri.path, new Map([[uri.path, text]]));
    for (const kernel of source.kernels)
      places.set(kernel.name, [
        ...(places.get(kernel.name) ?? []),
        { uri, line: lineOf({ source, kernel }) },
      ]);
  }
  return places;
}
