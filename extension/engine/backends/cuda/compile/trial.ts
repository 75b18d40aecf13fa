// Tells a compiler that cannot be used from a mistake in a kernel or its annotation.
import type { SortedFlags } from '../../../../core/compile/flags';
import { firstProblemIn, readMessages } from '../../../../core/compile/log';
import { isProbeFile } from '../../../../core/compile/probe';
import { TRIAL_FILE, trialSource } from '../../../../core/compile/trial';
import { Failure } from '../../../../core/result/failure';
import type { Compiled } from './compiler';
import type { CompilerDriver } from './driver';
import { explainFailure } from './failures';
import type { CompileContext } from './kernelUnit';
import { EMPTY_TREE } from './sourceTree';

export function failsInProbe(log: string): boolean {
  return readMessages(log).some(
    ({ severity, place, instantiatedAt }) =>
      severity === 'error' && [place, ...instantiatedAt].some((step) => step && isProbeFile(step.file)),
  );
}

/** Compiles a kernel that is known to be right, and throws if that fails. `isFresh` bypasses the cache. */
export async function tryCompiler(
  driver: CompilerDriver,
  flags: SortedFlags,
  { compiler, arch, signal, log }: Omit<CompileContext, 'drivers'>,
  isFresh = false,
): Promise<NonNullable<Compiled['binary']>> {
  const tree = { ...EMPTY_TREE, complete: !isFresh };
  const compiled = await compiler.compile(
    { file: TRIAL_FILE, source: trialSource(), tree, arch, flags },
    [driver],
    signal,
  );
  if (compiled.binary) return compiled.binary;
  log(`${compiled.log.trimEnd()}\n`);
  const failure = explainFailure({ ...compiled, missing: [] }, []);
  if (failure.problem.kind !== 'compile') throw failure;
  const { name, version } = compiled.compiler;
  throw new Failure(
    'machine',
    `${name} ${version} cannot compile the code that Kernel Lens adds to every kernel: ${firstProblemIn(compiled.log).replace(/\.$/, '')}.`,
    'Your kernel and its annotation are not the cause. Try without your flags, or with another toolkit. The log has the full output.',
    'see-log',
  );
}
