import { isSupported } from '../../../core/compile/releases';
import type { Target } from '../../../core/gpu/architectures';
import type { Gpu } from '../../../core/gpu/gpu';
import { Failure } from '../../../core/result/failure';
import type { Settings } from '../../../core/settings';
import type { Kernel } from '../../../core/source/kernels';
import type { Services, StageRequest } from '../../gpu/services';
import { targetOf } from '../../gpu/target';
import { missingAddon } from '../../system/platform';
import { remember } from '../../system/remembering';
import { findCompilers, missingCompiler, type Search } from '../../tools/toolchain';
import type { PrepareRequest } from '../prepared';
import { chooseCompilers, listCompilers, whyPassedOver } from './compile/choosing';
import { Compiler } from './compile/compiler';
import { HostCalls, type HostBuildContext } from './compile/hostCalls';
import { KernelUnit } from './compile/kernelUnit';
import { flagsOf, TranslationUnits } from './compile/translationUnits';
import type { observe } from './hostFunction/observing';
import type { CudaSource } from './source';

/** The compiler serves all the GPUs of an engine, and always runs on this machine. */
export const compilerOf = ({ shared: { scope, platform, cache } }: Services): Compiler =>
  scope.get(Compiler, () => new Compiler(platform, cache));

/** The tools, the target and the compiled code of one benchmark, or of all the points of a sweep. */
export class CudaBuildContext {
  readonly hostCalls: HostCalls;
  /** The work on host functions that is under way, which the points of a sweep wait for and share. */
  readonly hostBuilds = new Map<string, Promise<unknown>>();
  readonly observations = new Map<string, ReturnType<typeof observe>>();
  private turn: Promise<unknown> = Promise.resolve();

  private readonly units = new Map<Kernel, KernelUnit>();
  private readonly translationUnits = new Map<CudaSource, TranslationUnits>();
  private readonly sources = new Map<string, CudaSource>();

  private constructor(
    /** Finds the other parts of CUDA, starting with the compiler's installation. */
    readonly search: Search,
    readonly target: Target,
    /** The GPU, or why there is none. It is absent if none was looked for. */
    readonly gpu: Gpu | Failure | undefined,
    readonly tools: HostBuildContext,
    readonly conditions: StageRequest & Partial<Pick<PrepareRequest, 'role'>>,
  ) {
    this.hostCalls = new HostCalls(tools);
  }

  /** Gives the context that a run, or all the points of a sweep, share. */
  static of(request: PrepareRequest): Promise<CudaBuildContext> {
    return request.scope.get(CudaBuildContext, () => CudaBuildContext.open(request));
  }

  /** Starts the compiler and the GPU side by side. A machine without a GPU still gets its report. */
  static async open(conditions: StageRequest): Promise<CudaBuildContext> {
    const { platform } = conditions.services;
    const compiler = compilerOf(conditions.services);
    const { settings, folder, inspectOnly, signal } = conditions;
    const search = { ...settings, folder };
    const installed = findCompilers(search, platform.environment);
    if (installed.nvrtcs.length + installed.nvccs.length === 0) throw missingCompiler(settings);
    const likeliest = installed.nvrtcs.find(({ release }) => isSupported(release));
    if (likeliest) compiler.anticipate(likeliest.library);

    const archs = archsOf(settings, folder);
    const needsGpu = !(inspectOnly && (archs.length === 1 || settings.assumedGpu));
    const [gpu, found] = await Promise.all([
      needsGpu ? openGpu(conditions) : undefined,
      listCompilers(installed, platform.environment, signal),
    ]);
    const opened = gpu instanceof Failure ? undefined : gpu;
    const target = targetOf(opened, archs, settings);
    const need = { arch: target.arch, driverCudaVersion: opened?.driverCudaVersion };
    const { nvrtc, nvcc } = chooseCompilers(found, need);
    const drivers = compiler.drivers({ nvrtc, nvcc });
    if (drivers.length === 0)
      throw (nvrtc ? missingAddon(platform) : whyPassedOver(found, need)) ?? missingCompiler(settings);

    const { environment, log } = platform;
    const tools = {
      compiler,
      drivers,
      arch: target.arch,
      signal,
      log,
      nvcc,
      environment,
      search: { ...search, beside: nvcc },
    };
    return new CudaBuildContext(
      { ...search, beside: nvrtc?.library ?? nvcc },
      target,
      gpu,
      tools,
      conditions,
    );
  }

  /** Runs one task at a time. */
  inTurn<Value>(task: () => Promise<Value>): Promise<Value> {
    const done = this.turn.then(task);
    this.turn = done.catch(() => undefined);
    return done;
  }

  unitOf(source: CudaSource, kernel: Kernel): KernelUnit {
    const around = this.translationUnitsAround(source);
    return remember(this.units, kernel, () => new KernelUnit(source, kernel, this.tools, around));
  }

  translationUnitsAround(source: CudaSource): TranslationUnits {
    const { settings, folder } = this.conditions;
    return remember(this.translationUnits, source, () => new TranslationUnits(source, settings, folder));
  }

  /** Reads another file, with the unsaved buffers that `from` was read with. */
  sourceAt(file: string, from: CudaSource): CudaSource {
    return file === from.file
      ? from
      : remember(this.sources, file, () => from.backend.read(file, from.unsaved));
  }
}

/** The architectures that the user has named. */
export function archsOf(settings: Settings, folder: string): string[] {
  return settings.arch ? [settings.arch] : flagsOf(settings, folder).archs;
}

async function openGpu({
  services: { worker },
  settings,
  signal,
  inspectOnly,
}: StageRequest): Promise<Gpu | Failure> {
  try {
    const opened = await worker.open(settings.gpu, signal);
    if (!inspectOnly) worker.warm(opened);
    return opened.gpu;
  } catch (error) {
    if (error instanceof Failure && error.problem.kind === 'machine') return error;
    throw error;
  }
}
