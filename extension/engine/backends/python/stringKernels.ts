// What is particular to a CUDA kernel in a Python string: the launch by its script, and its compiled code.
import { readResources } from '../../../core/compile/log';
import * as protocol from '../../../core/protocol/runner';
import { Failure, problemOf } from '../../../core/result/failure';
import type { StageRequest } from '../../gpu/services';
import { holdingGpu } from '../../gpu/worker';
import { digestOf } from '../../store/cache';
import { extensionsOf, type StringCode } from '../cuda/extensions';
import { mergeReports, type Preparation } from '../prepared';
import type { PythonBenchmark } from './benchmark';
import { importedModules } from './imports';
import { planOf } from './plan';
import { preparationOf, type FoundCall } from './prepared';
import { runnersOf, whileLoading, type Runner } from './runners';

/**
 * Gives the line at which the file's script launches the kernel, or why it does not. Each run then runs the
 * script up to that line, so only the search is remembered.
 */
export async function findInScript(
  benchmark: PythonBenchmark,
  search: StageRequest,
): Promise<NonNullable<PythonBenchmark['script']> | string> {
  const { source, kernel } = benchmark;
  const { services, folder, signal, settings } = search;
  const runners = runnersOf(services);
  const modules = importedModules(source, folder).map(({ digest }) => digest);
  const key = digestOf([
    source.file,
    kernel.qualifiedName,
    source.kernels.indexOf(kernel),
    source.index.hostCode,
    modules,
  ]);
  const known = runners.scripts.get(key);
  const tokens = source.index.lines.flatMap((line) => line.tokens);
  // An edit to a kernel or a comment moves lines, but leaves the number of tokens before the site as it is.
  const moved = known?.file === source.file ? tokens[known.token] : undefined;
  if (known)
    return { site: { file: known.file, line: moved ? source.lines.lineOf(moved.start) : known.line } };
  search.onProgress?.('Running the script until the launch', 'finding-launch');
  try {
    const { site } = await runners.withCurrentBuilds('time', async () => {
      const { child } = (await runners.openOnGpu(search)).runner;
      const plan = planOf(benchmark, folder);
      return holdingGpu(child, search, settings.lockClockMhz, () =>
        child.call(protocol.findInScript, { plan }, whileLoading(signal)),
      );
    });
    if (!site)
      return 'No annotated call of its file leads to it, and the file does not launch it as a script.';
    const token = tokens.findIndex(({ start }) => source.lines.lineOf(start) >= site.line);
    runners.scripts.set(key, { ...site, token });
    return { site };
  } catch (error) {
    const { kind, code, cause } = problemOf(error);
    if (!(error instanceof Failure) || (kind !== 'launch' && code !== 'protected-file')) throw error;
    return code === 'protected-file' ? cause : `The script fails before the launch. ${cause}`;
  }
}

/** The code that the call launches, if a library compiles the kernel's string. That library reports the errors. */
export async function codeOfString(
  { observation }: FoundCall,
  { services }: StageRequest,
): Promise<StringCode | undefined> {
  const variant = observation?.variant;
  return (
    variant &&
    extensionsOf(services)
      .codeOf(variant)
      .catch(() => undefined)
  );
}

/** Without a GPU, the file runs only until it passes the string on, and the kernel is compiled alone. */
export async function inspectString(
  found: FoundCall,
  { child, worker }: Runner,
  request: StageRequest,
): Promise<Preparation> {
  const { benchmark, folder } = found;
  const extensions = extensionsOf(request.services);
  extensions.forgetLastVariant();
  try {
    await child.call(
      protocol.passStringOn,
      { plan: planOf(benchmark, folder) },
      whileLoading(request.signal),
    );
    const stringCode = extensions.lastVariant && (await extensions.codeOf(extensions.lastVariant));
    const resources = stringCode && readResources(stringCode.assemblerLog, stringCode.symbol);
    const report = mergeReports(found.report, { resources, environment: { compiler: stringCode?.compiler } });
    const failure = new Failure(
      'needs-launch',
      `Only a run shows how \`${benchmark.kernel.name}\` is compiled, since it is a template or its string is passed on later.`,
      'Benchmark it on a GPU.',
    );
    return {
      ...preparationOf({ ...found, report, stringCode }),
      failure: worker ?? (stringCode ? undefined : failure),
    };
  } catch (failure) {
    return { ...preparationOf(found), failure };
  }
}
