import type * as vscode from 'vscode';
import { lineOf } from '../engine';
import { findKernelFiles } from './kernelFiles';

export type KernelPlaces = ReadonlyMap<string, readonly { uri: vscode.Uri; line: number }[]>;

/** Where the workspace defines its CUDA, HIP and Triton kernels, by name. It only reads. */
export async function findKernelSources(): Promise<KernelPlaces> {
  const places = new Map<string, { uri: vscode.Uri; line: number }[]>();
  const { files } = await findKernelFiles(['**/*.{cu,cuh,hip}', '**/*.py', '**/*.{h,hpp}']);
  for (const { uri, source } of files) {
    for (const kernel of source.kernels)
      places.set(kernel.name, [
        ...(places.get(kernel.name) ?? []),
        { uri, line: lineOf({ source, kernel }) },
      ]);
  }
  return places;
}
