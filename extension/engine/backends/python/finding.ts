// Finds the launch of a Python kernel that has no annotation: by its command, its script, or inference.
import * as protocol from '../../../core/protocol/runner';
import { caseOfText, parsePythonOverride, settingsOf } from '../../../core/python/annotation';
import { Failure, problemOf } from '../../../core/result/failure';
import type { Dependency, Inference } from '../../../core/result/result';
import type { StageRequest } from '../../gpu/services';
import { digestOf } from '../../store/cache';
import { recallCommand, rememberCommand } from '../../store/commands';
import { hasChanged } from '../../store/dependencies';
import type { PythonBenchmark } from './benchmark';
import { captureLaunch, type TritonCapture } from './captures';
import { followedFiles, importedModules } from './imports';
import { CHOOSE_PYTHON } from './interpreter';
import { findCallers } from './offers';
import { hasOwnLaunch, planOf } from './plan';
import { awaitRunner, runnersOf, whileLoading, type StartingRunner } from './runners';
import { findInScript } from './stringKernels';

const MAX_WRAPPER_FILES = 6;

export function wantsPythonLaunch(benchmark: PythonBenchmark): boolean {
  const { case: target, capture, inference, origin } = benchmark;
  return (
    !hasOwnLaunch(benchmark) &&
    target.errors.length === 0 &&
    !capture &&
    !benchmark.script &&
    !inference &&
    origin !== 'annotation'
  );
}

/** A script's failure is returned and not thrown, because inference can still find a launch. */
async function findCapture(
  runner: StartingRunner,
  benchmark: PythonBenchmark,
  search: StageRequest,
): Promise<{ capture?: TritonCapture | Failure; dependencies?: Dependency[] }> {
  const { services, folder, signal, onProgress } = search;
  const { platform } = services;
  const plan = planOf(benchmark, folder);
  const given = benchmark.command ?? recallCommand(benchmark, platform.environment);
  if (!given && !(await runner.child.call(protocol.isScript, { plan }, { signal }))) return {};
  const command = given ?? { words: [], folder, launch: 1 };
  // The runner imports PyTorch while the program does.
  const begun = awaitRunner(runner, signal);
  begun.catch(() => undefined);
  let dependencies: Dependency[] = [];
  try {
    const { python, offline } = runner;
    const request = { python, offline, plan, command, signal, isApproved: given !== undefined };
    const found = await captureLaunch(services, benchmark, request, () =>
      onProgress?.(
        `Running the ${command.words.length > 0 ? 'command' : 'script'} until the launch`,
        'finding-launch',
      ),
    );
    const { capture } = found;
    dependencies = found.dependencies;
    if (capture instanceof Failure) throw capture;
    const { version } = (await begun).versions;
    if (!version.startsWith(`${capture.python}.`))
      throw new Failure(
        'input',
        `The command uses Python ${capture.python}, and the benchmark ${version}.`,
        CHOOSE_PYTHON,
      );
    if (benchmark.command) rememberCommand(benchmark, command, platform.environment);
    return found;
  } catch (error) {
    await begun;
    const isFinal = given !== undefined || ['cancelled', 'compile'].includes(problemOf(error).kind);
    if (isFinal || !(error instanceof Failure)) throw error;
    return { capture: error, dependencies };
  }
}

function withValues(
  annotation: string,
  overrides: readonly string[],
): Pick<Inference, 'annotation' | 'variables'> {
  const values = new Map(overrides.map(parsePythonOverride).map(({ name, value }) => [name, value]));
  const settings = settingsOf(caseOfText(annotation));
  return {
    annotation: settings.reduceRight(
      (text, { name, start, end }) =>
        text.slice(0, start) +
        (values.get(name)?.replaceAll('\n', ' ') ?? text.slice(start, end)) +
        text.slice(end),
      annotation,
    ),
    variables: settings.map(({ name, text }) => ({
      name,
      text: values.get(name) ?? text,
      isChanged: values.has(name),
    })),
  };
}

async function infer(
  runner: StartingRunner,
  benchmark: PythonBenchmark,
  search: StageRequest,
): Promise<Inference> {
  const { source, kernel, overrides = [] } = benchmark;
  const runners = runnersOf(search.services);
  const { child } = await awaitRunner(runner, search.signal);
  const modules = importedModules(source, search.folder).map(({ digest }) => digest);
  const plan = planOf(benchmark, search.folder);
  const uses = await child.call(protocol.pointerUses, { plan }, { signal: search.signal });
  // A wrapper's file is a dependency once it is saved, and until then is among the unsaved ones.
  const key = digestOf([
    source.file,
    kernel.qualifiedName,
    source.index.hostCode,
    modules,
    uses,
    plan.source.unsaved,
  ]);
  search.onProgress?.('Finding the launch', 'finding-launch');
  let known = runners.inferred.get(key);
  if (!known || known.dependencies.some((dependency) => hasChanged(dependency))) {
    const callers = (await findCallers(benchmark, search)).wrapperFiles.slice(0, MAX_WRAPPER_FILES);
    const found = await child
      .call(protocol.infer, { plan, callers }, whileLoading(search.signal))
      .catch((error: unknown): protocol.Inferred => {
        if (problemOf(error).code !== 'protected-file') throw error;
        return { reason: problemOf(error).cause };
      });
    known = { found, dependencies: await runners.filesReadBy(child, followedFiles(source, search.folder)) };
    // The key does not cover the kernel's body, which gave a launch without a site, or did not compile.
    if (found.site && found.compiles) runners.inferred.set(key, known);
  }
  const { annotation, reason, site, assumptions = [] } = known.found;
  if (annotation === undefined) return { reason, assumptions: [], variables: [] };
  return { site, assumptions, ...withValues(annotation, overrides) };
}

function whyNotCaptured({ problem: { kind, code, cause } }: Failure): string {
  if (code === 'protected-file') return `${cause} Capture runs it with your consent.`;
  return kind === 'needs-launch' ? cause : `The script fails before the launch. ${cause}`;
}

const unfound = (reason: string): Inference => ({ reason, assumptions: [], variables: [] });

/** The trials of a kernel in a string run its extension's kernels, and guessed arguments can make those fault. */
async function findForString(given: PythonBenchmark, search: StageRequest): Promise<PythonBenchmark> {
  const script = given.origin === 'inferred' ? undefined : await findInScript(given, search);
  if (typeof script === 'object') return { ...given, script };
  const runners = runnersOf(search.services);
  const inference = await runners
    .withCurrentBuilds('time', async () => infer(await runners.open('time', search), given, search))
    .catch(async (error: unknown) => {
      if (problemOf(error).kind !== 'fault') throw error;
      await runners.kill('time');
      return unfound('It faults on guessed arguments.');
    });
  const { reason } = inference;
  return {
    ...given,
    inference: reason === undefined ? inference : unfound([script, reason].filter(Boolean).join(' ')),
  };
}

async function find(given: PythonBenchmark, search: StageRequest): Promise<PythonBenchmark> {
  if (given.kernel.language === 'cuda') return findForString(given, search);
  if (given.kernel.language !== 'triton')
    return { ...given, inference: unfound('Its annotation has no call.') };
  const runner = await runnersOf(search.services).open('time', search);
  const { capture, dependencies } =
    given.origin === 'inferred' ? {} : await findCapture(runner, given, search);
  const benchmark = { ...given, dependencies };
  if (capture && !(capture instanceof Failure)) return { ...benchmark, capture };
  const why = capture && whyNotCaptured(capture);
  if (benchmark.origin === 'captured')
    return { ...benchmark, inference: unfound(why ?? 'Its file is no script that launches it.') };
  const inference = await infer(runner, benchmark, search);
  if (inference.reason !== undefined)
    return { ...benchmark, inference: unfound([why, inference.reason].filter(Boolean).join(' ')) };
  return {
    ...benchmark,
    inference: { ...inference, assumptions: [...(why ? [why] : []), ...inference.assumptions] },
  };
}

/** Gives the benchmark with a captured or inferred launch, or with the reason why it has none. */
export async function withPythonLaunch(
  given: PythonBenchmark,
  search: StageRequest,
): Promise<PythonBenchmark> {
  if (!wantsPythonLaunch(given)) return given;
  const benchmark = await find(given, search);
  const names = (benchmark.overrides ?? []).map((text) => parsePythonOverride(text).name);
  const unknown = names.find((name) => !benchmark.takesOverride(name));
  if (unknown === undefined || benchmark.inference?.reason !== undefined) return benchmark;
  const variables = [...benchmark.variables().keys()];
  throw new Failure(
    'input',
    `The launch that was found for \`${benchmark.kernel.name}\` has no variable ${unknown}.`,
    variables.length > 0
      ? `Choose from: ${variables.join(', ')}.`
      : 'A captured launch takes only `meta.NAME`.',
  );
}
