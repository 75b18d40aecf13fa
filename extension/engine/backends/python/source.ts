// The back end for Triton kernels and PyTorch calls, and its source files.
import { caseOfText, parsePythonOverride, settingsOf } from '../../../core/python/annotation';
import { casesOf } from '../../../core/python/borrowing';
import { checkPythonAnnotations, strayPythonAnnotations } from '../../../core/python/checking';
import {
  indexPython,
  mayHoldPythonKernels,
  spellLines,
  type PythonIndex,
  type PythonKernel,
} from '../../../core/python/kernels';
import type { Launch } from '../../../core/result/result';
import { LineIndex } from '../../../core/source/positions';
import { digestOf } from '../../store/cache';
import { normaliseText, readText, type Unsaved } from '../../system/files';
import type { Backend, Source } from '../backend';
import { pythonBenchmark, type PythonBenchmark } from './benchmark';
import { importedModules } from './imports';

export interface PythonSource extends Source {
  readonly kernels: readonly PythonKernel[];
  readonly index: PythonIndex;
  benchmarksOf(
    kernel: PythonKernel,
    overrides?: readonly string[],
    origin?: Launch['origin'],
  ): PythonBenchmark[];
}

export function readPythonSource(file: string, unsaved: Unsaved = new Map()): PythonSource {
  const buffer = unsaved.get(file);
  // An untitled buffer's name does not say that it is Python.
  const text = buffer === undefined ? readText(file) : normaliseText(buffer, file, true);
  const lines = new LineIndex(text);
  const index = indexPython(text);
  return {
    ...{ backend: python, file, text, lines, unsaved, index },
    kernels: index.kernels,
    hostCode: index.hostCode,
    benchmarksOf(kernel, overrides = [], origin) {
      const isAnnotated = origin === undefined || origin === 'annotation';
      const cases = isAnnotated ? casesOf(index, kernel) : [caseOfText('')];
      return cases.map((target) => ({ ...pythonBenchmark(this, kernel, target), overrides, origin }));
    },
    // The digest covers the file's code, the modules that it imports, and the kernel's annotation.
    fingerprinter({ pythonPath }, folder) {
      const imports = importedModules(this, folder).map(({ digest }) => digest);
      const shared = digestOf([spellLines(index.lines), imports, pythonPath]);
      return (kernel) => {
        const cases = casesOf(index, kernel as PythonKernel);
        return digestOf([
          shared,
          cases.map(({ name, statements }) => [name, statements.map((each) => each.text)]),
        ]);
      };
    },
    checkAnnotations: () => checkPythonAnnotations(index, file, lines),
    strayAnnotations: () => strayPythonAnnotations(index, file, lines),
  };
}

export const python: Backend<PythonSource> = {
  title: 'Python',
  fileTypes: [{ languageIds: ['python'], extensions: ['py'] }],
  needsInterpreter: true,
  compilesAtLaunch: true,
  lineComment: '#',
  mayHoldKernels: mayHoldPythonKernels,
  read: readPythonSource,
  overriddenName: (text) => parsePythonOverride(text).name,
  placeholdersIn: (annotation) => settingsOf(caseOfText(annotation)),
};
