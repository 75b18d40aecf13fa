import { chmodSync } from 'node:fs';
import { basename, dirname } from 'node:path';
import { firstError, firstProblemIn } from '../../../../core/compile/log';
import { librariesUsedBy } from '../../../../core/reference/hostCall';
import { Failure } from '../../../../core/result/failure';
import { findLibrary } from '../../../tools/toolchain';
import { requireFitLibraries } from './cudaLibraries';
import type { CompilerDriver } from './driver';
import type { HostBuildContext } from './hostCalls';
import { nvccDriver } from './nvcc';
import { tidyPath } from './sourceTree';
import type { TranslationUnit } from './translationUnit';

/** A project that is only ever built for release may have assertions that no longer compile. */
export function failsInAssertion(log: string, { file, tree }: TranslationUnit): boolean {
  const { file: path = '', line = 0 } = firstError(log)?.place ?? {};
  const text = path === file.path ? file.text : (tree.headers.get(tidyPath(path))?.text ?? '');
  return /\bassert\s*\([^;]*$/.test(
    text
      .split('\n', line)
      .join('\n')
      .replace(/;[^\n]*$/, ''),
  );
}

/** Builds a file that has a `main`, as the editor has it, with the CUDA libraries that it calls. */
export async function buildExecutable(
  translationUnit: TranslationUnit,
  context: HostBuildContext,
): Promise<{ path: string; libraryFolders: string[] }> {
  const { nvcc, search, environment, compiler, arch, signal, log } = context;
  const OWN_BUILD = 'Build it yourself, and capture with its command.';
  if (nvcc === undefined)
    throw new Failure('machine', 'Building a program needs nvcc, which was not found.', OWN_BUILD);
  const files = [translationUnit.file, ...translationUnit.tree.headers.values()];
  const texts = files.map(({ text }) => text.replace(/@bench.*/g, ''));
  const found = [...new Set(texts.flatMap(librariesUsedBy))].flatMap(
    (library) => findLibrary(library, search, environment) ?? [],
  );
  const uses = (pattern: RegExp): boolean => texts.some((text) => pattern.test(text));
  const driverWith = (...flags: string[]): CompilerDriver =>
    nvccDriver(nvcc, environment, {
      hasDeviceCode: true,
      libraryHeaders: found.flatMap(({ headers }) => headers ?? []),
      program: {
        libraries: found.map(({ library }) => library),
        flags: [
          ...flags,
          // The linker may not find what a library needs itself, as cuBLAS needs cuBLASLt. The loader does.
          '-Xlinker=--allow-shlib-undefined',
          ...(uses(/\bcu(?:Init|Ctx|Mem|Module|Launch|TensorMap|Device)\w*\s*\(/) ? ['-lcuda'] : []),
          ...(uses(/\]\s*__(?:host__\s+__)?device__/) ? ['--extended-lambda'] : []),
          ...(uses(/<omp\.h>/) ? ['-Xcompiler=-fopenmp'] : []),
        ],
      },
    });
  const { text, tree } = translationUnit.whole(new Map());
  const request = {
    file: translationUnit.file.path,
    source: text,
    tree,
    arch,
    flags: translationUnit.flags,
  };
  let compiled = await compiler.compile(request, [driverWith()], signal);
  if (!compiled.binary && failsInAssertion(compiled.log, translationUnit)) {
    log(`An assertion of ${basename(request.file)} does not compile, so it is built with -DNDEBUG.\n`);
    compiled = await compiler.compile(request, [driverWith('-DNDEBUG')], signal);
  }
  if (compiled.binary) {
    chmodSync(compiled.binary.path, 0o700);
    return { path: compiled.binary.path, libraryFolders: found.map(({ library }) => dirname(library)) };
  }
  log(`${compiled.log.trimEnd()}\n`);
  requireFitLibraries(compiled.log, nvcc, found);
  const first = /undefined reference to .*/.exec(compiled.log)?.[0] ?? firstProblemIn(compiled.log);
  throw new Failure(
    'compile',
    `nvcc cannot build ${basename(translationUnit.file.path)} alone: ${first.replace(/\.$/, '')}.`,
    `${OWN_BUILD} The log has the full output.`,
  );
}
