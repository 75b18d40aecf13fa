import type { Target } from '../../../core/gpu/architectures';
import { needsRestart } from '../../../core/gpu/driverErrors';
import type { Limits } from '../../../core/gpu/gpu';
import * as protocol from '../../../core/protocol/runner';
import { cancelled, Failure, problemOf } from '../../../core/result/failure';
import type { Dependency, PythonVersions } from '../../../core/result/result';
import type { Settings } from '../../../core/settings';
import { DRIVER_LIMIT } from '../../gpu/limits';
import type { Services } from '../../gpu/services';
import { targetOf } from '../../gpu/target';
import { openGpuIn, OpenWorker, type Contexts } from '../../gpu/worker';
import { codeDependency, hasChanged } from '../../store/dependencies';
import { Child, type CallOptions } from '../../system/child';
import type { Conditions } from '../../system/conditions';
import { isFile, realPathOf } from '../../system/files';
import type { Platform } from '../../system/platform';
import { extensionsOf, type Extensions } from '../cuda/extensions';
import type { PythonBenchmark } from './benchmark';
import { findPython, runnerCommand } from './interpreter';
import type { ProgramInputs } from './programInputs';

const LOAD_MINUTES = 10;

/** Gives the options for a call that imports, sets up, compiles or tunes. */
export function whileLoading(signal: AbortSignal | undefined): CallOptions {
  const failure = new Failure(
    'timeout',
    `Importing, the set-up, compiling and tuning took over ${LOAD_MINUTES} minutes, and were stopped.`,
    'Look for a kernel that never ends, or tune among fewer configurations.',
  );
  return { signal, limit: { ms: LOAD_MINUTES * 60_000, failure } };
}

/** A runner that has imported PyTorch. */
export interface Runner {
  readonly child: Child;
  readonly versions: PythonVersions;
  readonly target: Target;
  /** Its GPU, or why it has none. It is absent if no GPU was wanted. */
  readonly worker: OpenWorker | Failure | undefined;
}

/** A runner that is still importing PyTorch, and can already answer requests that do not need it. */
export interface StartingRunner {
  readonly child: Child;
  readonly python: string;
  /** The limits of the assumed GPU, if the runner starts without a real one. */
  readonly offline: Limits | undefined;
  readonly begin: () => Promise<Runner>;
}

/** Waits for a runner. If the wait is cancelled, the runner goes on starting, for the next run. */
export function awaitRunner({ begin }: StartingRunner, signal: AbortSignal | undefined): Promise<Runner> {
  return new Promise((resolve, reject) => {
    const abort = (): void => reject(cancelled());
    if (signal?.aborted) abort();
    signal?.addEventListener('abort', abort);
    void begin()
      .then(resolve, reject)
      .finally(() => signal?.removeEventListener('abort', abort));
  });
}

function limitsOf({ limits, arch }: Target): Limits {
  if (limits) return limits;
  throw new Failure('input', `The sizes of ${arch} are not known.`, 'Choose another architecture.');
}

/** Is told what the runner that times has compiled, and ends with the runners. */
export interface CompileListener {
  noteCompiled(benchmark: PythonBenchmark, compiled: protocol.Compiled, limits: Limits): void;
  dispose(): Promise<void>;
}

type Role = 'time' | 'profile';

/** Keeps one runner warm for timing, and one for the profiler, which slows its process for good. */
export class Runners {
  /** What was found out about launches, for as long as the runners live. */
  readonly inferred = new Map<string, { found: protocol.Inferred; dependencies: Dependency[] }>();
  readonly scripts = new Map<string, { file: string; line: number; token: number }>();
  readonly failedScripts = new Map<string, { failure: Failure; inputs: ProgramInputs }>();
  private readonly started = new Map<Role, { key: string; child: Child; runner: Promise<StartingRunner> }>();

  private libraries: Dependency[] = [];
  private compileListener: CompileListener | undefined;

  constructor(
    private readonly platform: Platform,
    private readonly contexts: Contexts,
    private readonly extensions: Extensions,
  ) {}

  /** Tells the user if the runner that times has yet to start, which takes seconds. */
  announceStart({ onProgress }: Conditions): void {
    if (!this.started.get('time')?.child.alive) onProgress?.('Starting Python', 'compiling');
  }

  /** It ends the earlier listener, whose sweep is over. */
  setCompileListener(listener: CompileListener): void {
    void this.compileListener?.dispose();
    this.compileListener = listener;
  }

  noteCompiled(benchmark: PythonBenchmark, compiled: protocol.Compiled, { target }: Runner): void {
    this.compileListener?.noteCompiled(benchmark, compiled, limitsOf(target));
  }

  /** The runner that times. It throws if that has no GPU. */
  async openOnGpu(conditions: Conditions): Promise<{ runner: Runner; worker: OpenWorker }> {
    const runner = await awaitRunner(await this.open('time', conditions), conditions.signal);
    const { worker } = runner;
    if (worker instanceof OpenWorker) return { runner, worker };
    throw worker ?? new Error('The runner was started without a GPU.');
  }

  async open(role: Role, conditions: Conditions): Promise<StartingRunner> {
    const { settings, folder, inspectOnly = false } = (this.extensions.conditions = conditions);
    const python = findPython(settings, folder, this.platform.environment);
    const key = JSON.stringify([python, settings.gpu, inspectOnly, settings.arch, settings.assumedGpu]);
    const known = this.started.get(role);
    if (known?.key === key && known.child.alive) return known.runner;
    // What the call prints is in the log already, from its timing.
    const platform = role === 'time' ? this.platform : { ...this.platform, log: () => undefined };
    const child = new Child(platform, {
      ...runnerCommand(platform, python),
      answers: this.extensions.answers(),
    });
    const runner = (async () => {
      await known?.child.kill();
      return this.start(child, python, role, settings, inspectOnly);
    })();
    this.started.set(role, { key, child, runner });
    runner.catch(() => child.kill());
    return runner;
  }

  private async start(
    child: Child,
    python: string,
    role: Role,
    settings: Settings,
    inspectOnly: boolean,
  ): Promise<StartingRunner> {
    const lacks = (error: unknown): Failure => {
      if (error instanceof Failure && error.problem.kind === 'machine' && child.alive) return error;
      throw error;
    };
    const isNamed = inspectOnly && (settings.arch || settings.assumedGpu);
    const opened = isNamed ? undefined : await openGpuIn(child, settings.gpu, this.contexts).catch(lacks);
    const usable = opened instanceof Failure ? undefined : opened;
    const target = targetOf(usable?.gpu, settings.arch && !usable ? [settings.arch] : [], settings);
    const limits = limitsOf(target);
    const beginAs = async (worker: Runner['worker'], as: Role | 'offline'): Promise<Runner> => {
      const versions = await child.call(protocol.begin, { limits, role: as }, whileLoading(undefined));
      if (usable && as !== 'offline') usable.hasContext = true;
      return { child, versions, target, worker };
    };
    const isOffline = inspectOnly || !usable;
    const begin = async (): Promise<Runner> => {
      try {
        if (isOffline) return await beginAs(inspectOnly ? undefined : opened, 'offline');
        // A PyTorch without CUDA can still compile.
        return await beginAs(usable, role).catch((error: unknown) => beginAs(lacks(error), 'offline'));
      } catch (error) {
        if (problemOf(error).kind !== 'cancelled') await child.kill();
        throw error;
      }
    };
    let begun: Promise<Runner> | undefined;
    return { child, python, offline: isOffline ? limits : undefined, begin: () => (begun ??= begin()) };
  }

  /** Gives the user's files that a runner has read, except the `followed` modules. A dead runner has none. */
  async filesReadBy(child: Child, followed: readonly string[]): Promise<Dependency[]> {
    const used = await child.call(protocol.usedFiles, {}, { limit: DRIVER_LIMIT }).catch(() => undefined);
    this.libraries.push(...(used?.libraries ?? []));
    // These modules are imported by a computed name, or lie too many imports away to be followed.
    const known = new Set(followed.map(realPathOf));
    const modules = used?.modules.filter(({ file }) => !known.has(realPathOf(file))) ?? [];
    const sources = this.extensions
      .filesOf(used?.extensions ?? [])
      .map(({ path, text }) => codeDependency(path, text));
    return [...sources, ...(used?.dependencies ?? []), ...modules];
  }

  /** A process cannot load a native library again, so an extension that was rebuilt takes new runners. */
  async discardIfOutdated(): Promise<void> {
    if (this.libraries.some((library) => hasChanged(library) && isFile(library.file))) await this.dispose();
  }

  /** Does something in a runner again, in a new one, if the old one has another build of an extension loaded. */
  async withCurrentBuilds<Value>(role: Role, use: () => Promise<Value>): Promise<Value> {
    try {
      return await use();
    } catch (error) {
      if (!needsRestart(error)) throw error;
      await this.kill(role);
      return use();
    }
  }

  async kill(role: Role): Promise<void> {
    await this.started.get(role)?.child.kill();
  }

  async dispose(): Promise<void> {
    this.libraries = [];
    const children = [...this.started.values()].map(({ child }) => child);
    this.started.clear();
    this.inferred.clear();
    this.scripts.clear();
    this.failedScripts.clear();
    await Promise.all([...children.map((child) => child.kill()), this.compileListener?.dispose()]);
    this.compileListener = undefined;
  }
}

export const runnersOf = (services: Services): Runners =>
  services.scope.get(
    Runners,
    () => new Runners(services.platform, services.contexts, extensionsOf(services)),
  );
