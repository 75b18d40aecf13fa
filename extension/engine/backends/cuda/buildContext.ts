import { isSupported } from '../../../core/compile/releases';
import {
  DEFAULT_ARCH,
  targetOfArch,
  targetOfGpu,
  targetOfName,
  type Target,
} from '../../../core/gpu/architectures';
import type { Gpu } from '../../../core/gpu/gpu';
import { Failure } from '../../../core/result/failure';
import type { Settings } from '../../../core/settings';
import type { Kernel } from '../../../core/source/kernels';
import type { Services, StageRequest } from '../../gpu/services';
import type { Conditions } from '../../system/conditions';
import { missingAddon, type Platform } from '../../system/platform';
import { findCompilers, missingCompiler, type Search } from '../../tools/toolchain';
import type { PrepareRequest } from '../prepared';
import { chooseCompilers, listCompilers, whyPassedOver } from './compile/choosing';
import { Compiler } from './compile/compiler';
import { Executables } from './compile/executables';
import { HostCalls } from './compile/hostCalls';
import { KernelUnit, type CompileContext } from './compile/kernelUnit';
import { flagsOf, TranslationUnits } from './compile/translationUnits';
import type { CudaSource } from './source';

/** The compiler serves all the GPUs of an engine, and always runs on this machine. */
export const compilerOf = ({ shared: { scope, platform, cache } }: Services): Compiler =>
  scope.get(Compiler, () => new Compiler(platform, cache));

/** The tools, the target and the compiled code of one benchmark, or of all the points of a sweep. */
export class CudaBuildContext {
  readonly hostCalls: HostCalls;
  readonly executables: Executables;
  private readonly units = new Map<Kernel, KernelUnit>();
  private readonly translationUnits = new Map<CudaSource, TranslationUnits>();
  private readonly sources = new Map<string, CudaSource>();

  private constructor(
    nvcc: string | undefined,
    /** For the other parts of CUDA, which should go with the compiler. */
    readonly search: Search,
    readonly target: Target,
    /** Or why there is none. Absent when none was looked for. */
    readonly gpu: Gpu | Failure | undefined,
    private readonly context: CompileContext,
    private readonly conditions: Conditions,
    platform: Platform,
  ) {
    this.hostCalls = new HostCalls(nvcc, { ...search, beside: nvcc }, platform.environment, context);
    this.executables = new Executables(nvcc, { ...search, beside: nvcc }, platform.environment, context);
  }

  /** The one that a run, or all the points of a sweep, share. */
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

    const context = { compiler, drivers, arch: target.arch, signal, log: platform.log };
    return new CudaBuildContext(
      nvcc,
      { ...search, beside: nvrtc?.library ?? nvcc },
      target,
      gpu,
      context,
      conditions,
      platform,
    );
  }

  unitOf(source: CudaSource, kernel: Kernel): KernelUnit {
    const unit =
      this.units.get(kernel) ??
      new KernelUnit(source, kernel, this.context, this.translationUnitsAround(source));
    this.units.set(kernel, unit);
    return unit;
  }

  translationUnitsAround(source: CudaSource): TranslationUnits {
    const { settings, folder } = this.conditions;
    const translationUnits =
      this.translationUnits.get(source) ?? new TranslationUnits(source, settings, folder);
    this.translationUnits.set(source, translationUnits);
    return translationUnits;
  }

  /** Another file, as it was when `from` was read. */
  sourceAt(file: string, from: CudaSource): CudaSource {
    const source =
      file === from.file ? from : (this.sources.get(file) ?? from.backend.read(file, from.unsaved));
    this.sources.set(file, source);
    return source;
  }
}

/** The architectures that the user has named. */
export function archsOf(settings: Settings, folder: string): string[] {
  return settings.arch ? [settings.arch] : flagsOf(settings, folder).archs;
}

export function targetOf(gpu: Gpu | undefined, archs: readonly string[], { assumedGpu }: Settings): Target {
  if (gpu) return targetOfGpu(gpu, archs);
  return assumedGpu ? targetOfName(assumedGpu, archs) : targetOfArch(archs.at(-1) ?? DEFAULT_ARCH);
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
