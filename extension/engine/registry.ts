import { extname } from 'node:path';
import type { Backend, FileType, Source } from './backends/backend';
import { cuda } from './backends/cuda/source';
import { python } from './backends/python/source';
import type { Unsaved } from './system/files';

/** Every back end. The first also reads the files that no back end claims. */
export const BACKENDS: [Backend, ...Backend[]] = [cuda, python];

/** The back end that claims a file's extension, and the type under which it does. */
export function fileTypeOf(file: string): (FileType & { readonly backend: Backend }) | undefined {
  const extension = extname(file).slice(1).toLowerCase();
  for (const backend of BACKENDS) {
    const type = backend.fileTypes.find(({ extensions }) => extensions.includes(extension));
    if (type) return { ...type, backend };
  }
  return undefined;
}

export const backendOf = (file: string): Backend => fileTypeOf(file)?.backend ?? BACKENDS[0];

export function readSource(file: string, unsaved: Unsaved = new Map()): Source {
  return backendOf(file).read(file, unsaved);
}
