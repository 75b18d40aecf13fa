// Compiles one kernel of an extension or a string alone.
import { AnnotationError } from '../../../../core/expression/errors';
import type { FirstLaunch, KernelChoice } from '../../../../core/protocol/extensions';
import { withPlaces } from '../../../../core/python/stringPlaces';
import { PlacedFailure, problemOf } from '../../../../core/result/failure';
import type { CompilerRecord, Diagnostic } from '../../../../core/result/result';
import type { Kernel } from '../../../../core/source/kernels';
import type { StageRequest } from '../../../gpu/services';
import { CudaBuildContext } from '../buildContext';
import type { CompilerDriver } from '../compile/driver';
import { KernelUnit } from '../compile/kernelUnit';
import { templateArgumentsIn, usesSharedVariable } from '../hostFunction/swapping';
import type { CudaSource } from '../source';
import type { ExtensionSource, Revision } from './revision';

/** A kernel's definition, as one of the extension's sources sees it. */
export interface Definition {
  readonly owner: ExtensionSource;
  readonly source: CudaSource;
  /** Absent if a macro writes it. */
  readonly kernel: Kernel | undefined;
}

export function isAt({ owner, source, kernel }: Definition, { file, line }: FirstLaunch['target']): boolean {
  const places = source.file === owner.unit.file.path ? owner.places : undefined;
  const place = kernel && places?.[source.lines.lineOf(kernel.nameSpan.start) - 1];
  return place?.file === file && place.line === line;
}

/** A compiler that gives a string's lines their places in the Python file. */
function placing(driver: CompilerDriver, { unit, places }: ExtensionSource): CompilerDriver {
  if (!places) return driver;
  return {
    ...driver,
    identity: [driver.identity, places],
    compile: (task) => driver.compile({ ...task, source: withPlaces(task.source, unit.file.path, places) }),
  };
}

type Compiled = { code: NonNullable<KernelChoice['code']>; usesVariable: boolean };

/** PyTorch's headers declare no such names outside their namespaces, unlike its macros and the toolkit's types. */
const OWN_MISTAKE = /^expected |^identifier "(?!half\d?"|nv_|\w+_t")[a-z][a-z\d_]*" is undefined/;

function placed(error: unknown, errors: readonly Diagnostic[], { unit, places }: ExtensionSource): unknown {
  const own = errors.flatMap(({ file, line, column }) =>
    file === unit.file.path && places ? (places[line - 1] ?? []) : { file, line, column },
  );
  return own.length > 0 ? new PlacedFailure(problemOf(error), own) : error;
}

/**
 * Gives undefined if a macro names the kernel's header, or its template arguments cannot be named. It throws on errors.
 * PyTorch's headers take nvcc many seconds, so the kernel is first tried without them.
 */
export async function compileAlone(
  { owner, source, kernel }: Definition,
  signature: string,
  revision: Revision,
  request: StageRequest,
): Promise<Compiled | undefined> {
  if (!kernel || owner.unit.computedHeaders.has(source.file)) return undefined;
  const settings = { ...request.settings, arch: revision.arch };
  const { tools } = await CudaBuildContext.open({ ...request, settings, inspectOnly: true });
  let errors: Diagnostic[] = [];
  const compile = async (drivers: readonly CompilerDriver[], isQuick: boolean): Promise<Compiled> => {
    const log = isQuick ? (): void => undefined : tools.log;
    const context = { ...tools, log, drivers: drivers.map((driver) => placing(driver, owner)) };
    const unit = new KernelUnit(source, kernel, context, owner.around(isQuick));
    unit.translationUnit = owner.unit;
    let compiler: CompilerRecord | undefined;
    const { binary, symbol } = await unit.compileAlone(templateArgumentsIn({ name: signature }), (said) => {
      [compiler, errors] = [said.compiler, said.diagnostics.filter(({ severity }) => severity === 'error')];
    });
    if (!compiler) throw new Error('The compile was not reported.');
    const { ptx, path: binaryPath, log: assemblerLog, digest: hash } = binary;
    const code = { symbol, hash, ptx, binaryPath, assemblerLog, compiler };
    return { code, usesVariable: usesSharedVariable({ binary, symbol }, owner.split) };
  };
  const opensPackages = /\busing\s+namespace\s+(?:at|torch|c10)\b/.test(source.text);
  try {
    return await compile(tools.drivers.slice(0, 1), true).catch((error: unknown) => {
      const isOwnMistake =
        !opensPackages && errors.length > 0 && errors.every(({ message }) => OWN_MISTAKE.test(message));
      if (isOwnMistake || problemOf(error).kind === 'cancelled') throw error;
      return compile(tools.drivers, false);
    });
  } catch (error) {
    if (error instanceof AnnotationError) return undefined;
    throw placed(error, errors, owner);
  }
}
