import { existsSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import { ARCH_PATTERN } from '../../../../../core/gpu/architectures';
import { isFile } from '../../../../system/files';

/** A compiler's arguments, as a file of the workspace gives them. */
export interface Invocation {
  readonly from: string;
  /** The options files that it names. */
  readonly optionsFiles?: readonly string[];
  /** Where relative paths start. */
  readonly folder: string;
  readonly words: readonly string[];
  /** nvcc takes `-DA,B` and `-Ia,b` for lists. */
  readonly splitsAtCommas: boolean;
}

const SHORT_NAMES = new Map([
  ['include-path', 'I'],
  ['iquote', 'I'],
  ['system-include', 'isystem'],
  ['pre-include', 'include'],
  ['define-macro', 'D'],
  ['undefine-macro', 'U'],
  ['ptxas-options', 'Xptxas'],
  ...['gpu-architecture', 'gencode', 'generate-code', 'cuda-gpu-arch', 'offload-arch'].map(
    (name) => [name, 'arch'] as const,
  ),
]);
/** The flags that take a value. Options for other tools are included, since their values look like flags. */
const TAKES_VALUE =
  /^(?:[IDU]|isystem|include|arch|std|maxrregcount|ftz|prec-div|prec-sqrt|fmad|X\w+|\w+-options|ccbin|compiler-bindir|o|M[FTQ])$/;
const PLAIN_FLAGS =
  /^--(?:use_fast_math|(?:ftz|prec-div|prec-sqrt|fmad)=(?:true|false)|maxrregcount=\d+|extra-device-vectorization|restrict|expt-relaxed-constexpr|(?:expt-)?extended-lambda)$/;
const PTXAS_OPTIONS =
  /^--?(?:O[0-3]|opt-level=[0-3]|(?:dlcm|dscm|def-(?:load|store)-cache)=(?:c[agsv]|lu|w[bt])|(?:maxrregcount|register-usage-level)=\d+|(?:allow-expensive-optimizations|fmad)=(?:true|false))$/;
/** Editors are given these to mimic nvcc, which defines them itself. */
const COMPILER_MACROS =
  /^(?:__(?:CUDACC|CUDA_ARCH|NVCC|INTELLISENSE)\w*|__(?:global|device|host|shared|constant|forceinline|restrict|launch_bounds)__)$/;
/** nvcc hands its arguments to a shell in double quotes, and a macro or a path also becomes a directive. */
const UNSAFE = /[`$\\\p{Cc}]/u;

/** Yields each flag's short name and its value. */
function* optionsIn(words: readonly string[]): Generator<[name: string, value: string | undefined]> {
  for (let i = 0; i < words.length; i++) {
    const word = words[i] ?? '';
    const [, written, attached] =
      /^-([IDU]|isystem|iquote)=?(.+)$/s.exec(word) ?? /^--?([\w-]+)(?:=(.*))?$/s.exec(word) ?? [];
    if (written === undefined) continue;
    const name = SHORT_NAMES.get(written) ?? written;
    yield [name, attached ?? (TAKES_VALUE.test(name) ? words[++i] : undefined)];
  }
}

function splitList(value: string): string[] {
  const items = value.match(/(?:"[^"]*"|\\,|[^,])+/g) ?? [];
  return items.map((item) => item.replaceAll('\\,', ','));
}

/** Whether a folder has a CUDA toolkit's headers, which would clash with those of the toolkit in use. */
function isToolkits(folder: string): boolean {
  const top = basename(folder) === 'cccl' ? dirname(folder) : folder;
  return ['cuda_runtime_api.h', 'driver_types.h'].every((name) => isFile(join(top, name)));
}

/**
 * Keeps only the flags that change device code and cannot start a program. Paths and macros are separate
 * items, because `sortFlags` would split `-DA=1 -ccbin=x` into two flags.
 */
export function allowedFlags(
  { from, folder, words, splitsAtCommas }: Invocation,
  problems: string[],
): string[] {
  const paths = { I: [] as string[], isystem: [] as string[], include: [] as string[] };
  const macros = new Map<string, string[]>();
  const others: string[] = [];
  const isSafe = (text: string, what: string, alsoUnsafe = false): boolean => {
    if (!UNSAFE.test(text) && !alsoUnsafe) return true;
    problems.push(`${from} has ${what} with characters that are unsafe in a command, which is left out.`);
    return false;
  };

  for (const [name, given] of optionsIn(words)) {
    const value = given ?? '';
    const items = splitsAtCommas ? splitList(value) : [value];
    if (name === 'I' || name === 'isystem' || name === 'include') {
      paths[name].push(...(existsSync(resolve(folder, value)) ? [value] : items).filter(Boolean));
    } else if (name === 'D' || name === 'U') {
      for (const item of items) {
        const macro = (name === 'D' ? /^[A-Za-z_]\w*(?=$|[=(])/ : /^[A-Za-z_]\w*$/).exec(item)?.[0];
        if (macro === undefined && item !== '')
          problems.push(
            `${from} has the macro ${JSON.stringify(item.replace(/=.*/s, '').slice(0, 80))}, which is left out: its name is not of ASCII letters and digits.`,
          );
        if (macro !== undefined && !COMPILER_MACROS.test(macro) && isSafe(item, `the macro ${macro}`))
          macros.set(macro, [`-${name}`, item]);
      }
    } else if (name === 'arch') {
      const archs = Array.from(
        value.matchAll(/(?:sm|compute)_(\d+[af]?)/g),
        ([, number = '']) => `sm_${number}`,
      );
      others.push(...archs.filter((arch) => ARCH_PATTERN.test(arch)).map((arch) => `-arch=${arch}`));
    } else if (name === 'std') {
      // No toolkit's NVRTC goes beyond C++20.
      const year = /^(?:c|gnu)\+\+(17|2\w)$/.exec(value)?.[1];
      if (year !== undefined) others.push(`-std=c++${year === '17' ? 17 : 20}`);
    } else if (name === 'Xptxas') {
      const options = value.replace(/[ ,]+(?=[^- ,])/g, '=').split(/[ ,]+/);
      others.push(
        ...options.filter((option) => PTXAS_OPTIONS.test(option)).map((option) => `-Xptxas=${option}`),
      );
    } else {
      const flag = given === undefined ? `--${name}` : `--${name}=${given}`;
      if (PLAIN_FLAGS.test(flag)) others.push(flag);
    }
  }

  const isSafePath = (path: string): boolean => isSafe(path, 'a path', path.includes('"'));
  const folders = [...new Set([...paths.I, ...paths.isystem].map((path) => resolve(folder, path)))].filter(
    (path) => existsSync(`${path}/.`) && !isToolkits(path) && isSafePath(path),
  );
  const forced = paths.include
    .flatMap((name) => [folder, ...folders].map((start) => resolve(start, name)).find(isFile) ?? [])
    .filter((path) => !isToolkits(dirname(path)) && isSafePath(path));
  return [
    ...folders.flatMap((path) => ['-I', path]),
    ...forced.flatMap((path) => ['-include', path]),
    ...[...macros.values()].flat(),

    ...new Set(others),
  ];
}
