import { readPythonCases } from '../../../core/python/annotation';
import { spellLines, type PythonKernel } from '../../../core/python/kernels';
import type { Settings } from '../../../core/settings';
import { digestOf } from '../../store/cache';
import { importedModules } from './imports';
import type { PythonSource } from './benchmark';

/** Gives each kernel a digest that changes with the file's code, the files that it imports, and its annotation. */
export function pythonFingerprinter(
  source: PythonSource,
  { pythonPath }: Settings,
  folder: string,
): (kernel: Pick<PythonKernel, 'comments'>) => string {
  const imports = importedModules(source, folder).map(({ digest }) => digest);
  const shared = digestOf([spellLines(source.index.lines), imports, pythonPath]);
  return ({ comments }) =>
    digestOf([
      shared,
      readPythonCases(comments).map(({ name, statements }) => [name, statements.map(({ text }) => text)]),
    ]);
}
