import { firstProblemIn } from '../../../../core/compile/log';
import {
  foreignNames,
  hasDeviceCode,
  hostCallCode,
  librariesUsedBy,
  type HostCall,
} from '../../../../core/reference/hostCall';
import { Failure } from '../../../../core/result/failure';
import type { Environment } from '../../../system/environment';
import { remember } from '../../../system/remembering';
import { findLibrary, type Search } from '../../../tools/toolchain';
import { missingLibrary, requireFitLibraries } from './cudaLibraries';
import type { CompileContext, KernelUnit } from './kernelUnit';
import { nvccDriver } from './nvcc';
import { EMPTY_TREE } from './sourceTree';

/** What building host code needs. `search` finds the libraries that go with nvcc. */
export interface HostBuildContext extends CompileContext {
  readonly nvcc: string | undefined;
  readonly search: Search;
  readonly environment: Environment;
}

/** Builds references such as `cublasSgemm(cublas, ...)` with nvcc, each once. */
export class HostCalls {
  private readonly built = new Map<string, Promise<string[]>>();

  constructor(private readonly context: HostBuildContext) {}

  /** Gives the shared libraries to load. The last one holds the call. */
  async build(
    call: HostCall,
    unit: KernelUnit,
    macros: ReadonlyMap<string, string>,
  ): Promise<{ libraries: string[]; hasUserCode: boolean }> {
    // The user's file is left out if possible, so that an edit to the kernel does not run nvcc again.
    const needsSource = foreignNames(call).some((name) => unit.mentions(name));
    const key = JSON.stringify([call, needsSource && [unit.file, [...macros]]]);
    const libraries = await remember(this.built, key, () =>
      this.compile(call, unit, needsSource ? macros : undefined),
    );
    return { libraries, hasUserCode: needsSource };
  }

  private async compile(
    call: HostCall,
    unit: KernelUnit,
    macros: ReadonlyMap<string, string> | undefined,
  ): Promise<string[]> {
    const { nvcc, search, environment, compiler, arch, signal, log } = this.context;
    const { translationUnit } = unit;
    if (nvcc === undefined)
      throw new Failure(
        'machine',
        'A host call needs nvcc, which was not found.',
        'Install it, or use a kernel as the reference.',
      );

    const required = librariesUsedBy(call.text);
    const found = [...new Set([...required, ...(macros ? unit.texts.flatMap(librariesUsedBy) : [])])].flatMap(
      (library) => {
        const place = findLibrary(library, search, environment);
        if (!place && required.includes(library)) throw missingLibrary(library);
        return place ?? [];
      },
    );
    const { text, tree } = macros ? translationUnit.whole(macros) : { text: '', tree: EMPTY_TREE };
    const driver = nvccDriver(nvcc, environment, {
      hasDeviceCode: macros !== undefined || hasDeviceCode(call),
      libraryHeaders: found.flatMap(({ headers }) => headers ?? []),
    });
    const compiled = await compiler.compile(
      {
        file: translationUnit.file.path,
        source: text + hostCallCode(call),
        tree,
        arch,
        flags: translationUnit.flags,
      },
      [driver],
      signal,
    );
    if (compiled.binary) return [...found.map(({ library }) => library), compiled.binary.path];

    log(`${compiled.log.trimEnd()}\n`);
    requireFitLibraries(compiled.log, nvcc, found);
    const first = firstProblemIn(compiled.log);
    const headerless = required.find(({ header }) => first.includes(header));
    if (headerless) throw missingLibrary(headerless);
    throw new Failure(
      'compile',
      `nvcc cannot compile the call: ${first.replace(/\.$/, '')}.`,
      "It may name the annotation's variables, the kernel's parameters, `cublas` and `stream`. The log has the full output.",
    );
  }
}
