// Finds the user's own modules that a Python file imports, itself or through them.
import { dirname, join } from 'node:path';
import { LRUCache } from 'lru-cache';
import { indexPython, type PythonIndex } from '../../../core/python/kernels';
import { digestOf } from '../../store/cache';
import { isFile, normaliseText, readText, stampOf } from '../../system/files';
import type { PythonSource } from './source';

const MAX_MODULES = 300;

export interface Module {
  readonly path: string;
  readonly text: string;
  readonly digest: string;
  /** The paths that its imports may mean. */
  readonly candidates: readonly string[];
}

const remembered = new LRUCache<string, { stamp: string; module: Module }>({ max: 10 * MAX_MODULES });

/** Gives the paths that a file's imports may mean: beside it, in its package, or in the workspace. */
function candidatesOf(file: string, index: PythonIndex, folder: string): string[] {
  let root = dirname(file);
  while (root !== dirname(root) && isFile(join(root, '__init__.py'))) root = dirname(root);
  return index.lines.flatMap(({ code }) => {
    const [, dots = '', from = '', names] =
      /^(?:from ?(\.*)(\S*?) ?)?import (.*)/.exec(code.replaceAll(/ ?\. ?/g, '.')) ?? [];
    const bases = dots
      ? [join(file, '../'.repeat(dots.length))]
      : [...new Set([root, dirname(file), folder])];
    const modules =
      names === undefined
        ? []
        : [from, ...Array.from(names.matchAll(/[\w.]+/g), ([name]) => `${from}.${name}`)];
    return modules.flatMap((module) =>
      bases
        .map((base) => join(base, ...module.split('.')))
        .flatMap((path) => [`${path}.py`, join(path, '__init__.py')]),
    );
  });
}

function readModule(path: string, buffer: string | undefined, folder: string): Module | undefined {
  try {
    if (buffer === undefined && !isFile(path)) return undefined;
    const stamp = `${folder}\n${buffer ?? stampOf(path)}`;
    const known = remembered.get(path);
    if (known?.stamp === stamp) return known.module;
    const text = buffer === undefined ? readText(path) : normaliseText(buffer, path);
    const module = {
      path,
      text,
      digest: digestOf(text),
      candidates: [...new Set(candidatesOf(path, indexPython(text), folder))],
    };

    remembered.set(path, { stamp, module });
    return module;
  } catch {
    // Python reports an unreadable module if it needs it.
    return undefined;
  }
}

/** Gives the user's modules that a source imports, nearest first. */
export function importedModules({ file, index, unsaved }: PythonSource, folder: string): Module[] {
  const modules: Module[] = [];
  const paths = new Set(candidatesOf(file, index, folder));
  for (const path of paths) {
    const module = path === file ? undefined : readModule(path, unsaved.get(path), folder);
    if (module && modules.push(module) === MAX_MODULES) break;
    for (const next of module?.candidates ?? []) paths.add(next);
  }
  return modules;
}

export function followedFiles(source: PythonSource, folder: string): string[] {
  return [source.file, ...importedModules(source, folder).map(({ path }) => path)];
}
