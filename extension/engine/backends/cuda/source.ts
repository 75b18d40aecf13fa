// The CUDA back end, and its source files.
import { completionsAt } from '../../../core/editing/completion';
import { hoverAt } from '../../../core/editing/hover';
import { applyOverrides, parseOverride, readCases } from '../../../core/launch/annotation';
import { settingsIn } from '../../../core/launch/annotationText';
import { checkAnnotations, strayAnnotations } from '../../../core/launch/checking';
import type { Launch } from '../../../core/result/result';
import { CPP_EXTENSIONS, CUDA_EXTENSIONS, fileKindOf, mayHoldKernels } from '../../../core/source/fileKinds';
import { indexSource, type Kernel } from '../../../core/source/kernels';
import { LineIndex } from '../../../core/source/positions';
import type { Token } from '../../../core/source/tokens';
import { readText, type Unsaved } from '../../system/files';
import type { Backend, KernelOutline, Source } from '../backend';
import { cudaBenchmark, type CudaBenchmark } from './benchmark';
import { readSourceTree } from './compile/sourceTree';
import { fingerprinter } from './fingerprint';

export interface CudaSource extends Source {
  readonly backend: Backend<CudaSource>;
  readonly kernels: readonly Kernel[];
  readonly comments: readonly Token[];
  benchmarksOf(kernel: Kernel, overrides?: readonly string[], origin?: Launch['origin']): CudaBenchmark[];
}

export function readCudaSource(file: string, unsaved: Unsaved = new Map()): CudaSource {
  const text = readText(file, unsaved);
  const lines = new LineIndex(text);
  const index = indexSource(text);
  return {
    ...{ backend: cuda, file, text, lines, unsaved },
    ...index,
    benchmarksOf(own, overrides = [], origin) {
      const kernel = origin === undefined || origin === 'annotation' ? own : { ...own, comments: [] };
      return readCases(kernel).map((target) => ({
        ...cudaBenchmark(this, kernel, applyOverrides(target, overrides)),
        overrides,
        origin,
      }));
    },
    fingerprinter(settings, folder) {
      return fingerprinter(this, settings, folder) as (kernel: KernelOutline) => string;
    },
    checkAnnotations: () => checkAnnotations(index, file, lines),
    strayAnnotations: () => strayAnnotations(index, file, lines),
    // A run's `code` leaves out the headers of a large program, and those that a macro names.
    filesBehind({ environment, dependencies = [] }, { sources }) {
      const folders = environment.compiler?.flags.flatMap((flag) => /^-I(.+)/.exec(flag)?.[1] ?? []) ?? [];
      const { headers } = readSourceTree(file, sources[file] ?? '', folders, this.unsaved);
      const others = dependencies.map((each) => each.file).filter(fileKindOf);
      return [...new Set([...Object.keys(sources), ...headers.keys(), ...others])];
    },
    completionsAt: (offset) => completionsAt(index, offset),
    hoverAt: (offset, findResult) => hoverAt(index, offset, findResult),
  };
}

export const cuda: Backend<CudaSource> = {
  title: 'a CUDA kernel',
  fileTypes: [
    { languageIds: ['cuda-cpp', 'cuda'], extensions: CUDA_EXTENSIONS, isDedicated: true },
    { languageIds: ['cpp', 'c'], extensions: CPP_EXTENSIONS },
  ],
  lineComment: '//',
  mayHoldKernels,
  read: readCudaSource,
  overriddenName: (text) => parseOverride(text).name,
  placeholdersIn(annotation) {
    const geometry = /(?<=<<<).*(?=>>>)/.exec(annotation);
    const spans = geometry ? [{ start: geometry.index, end: geometry.index + geometry[0].length }] : [];
    return [...settingsIn(annotation), ...spans];
  },
};
