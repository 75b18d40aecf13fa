import { statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { readPythonCases } from '../../core/python/annotation';
import { spellLines, type PythonKernel } from '../../core/python/kernels';
import type { Settings } from '../../core/settings';
import { digestOf } from '../cache';
import { isFile } from '../files';
import type { PythonSource } from './subject';

/** The files beside it, or in its package, that its own imports may mean. */
function importedFiles({ file, index }: PythonSource): string[] {
  let root = dirname(file);
  while (root !== dirname(root) && isFile(join(root, '__init__.py'))) root = dirname(root);
  return index.lines.flatMap(({ code }) => {
    const [, dots = '', from = '', names] =
      /^(?:from ?(\.*)(\S*?) ?)?import (.*)/.exec(code.replaceAll(/ ?\. ?/g, '.')) ?? [];
    const bases = dots ? [join(file, '../'.repeat(dots.length))] : [root, dirname(file)];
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

/** Gives each kernel a digest that changes with the file's code, the files that it imports, and its annotation. */
export function pythonFingerprinter(
  source: PythonSource,
  { pythonPath }: Settings,
): (kernel: Pick<PythonKernel, 'comments'>) => string {
  const imports = [...new Set(importedFiles(source))]
    .filter((path) => path !== source.file && isFile(path))
    .map((path) => source.unsaved.get(path) ?? statSync(path).mtimeMs);
  const shared = digestOf([spellLines(source.index.lines), imports, pythonPath]);
  return ({ comments }) =>
    digestOf([
      shared,
      readPythonCases(comments).map(({ name, statements }) => [name, statements.map(({ text }) => text)]),
    ]);
}
