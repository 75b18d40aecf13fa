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
import type { Cache } from '../../store/cache';
import { chooseCompilers, listCompilers, whyPassedOver } from './compile/choosing';
import type { Compiler } from './compile/compiler';
import { Executables } from './compile/executables';
import { HostCalls } from './compile/hostCalls';
import { flagsOf, Programs } from './compile/programs';
import { Unit, type CompileContext } from './compile/unit';
import type { GpuWorker } from '../../gpu/worker';
import type { History } from '../../store/history';
import { missingAddon, type Host } from '../../system/host';
import type { Runners } from '../python/runners';
import { readSource, type Source } from './subject';
import { findCompilers, missingCompiler, type Search } from '../../tools/toolchain';

/** What runs share. */
export interface Services {
  readonly host: Host;
  readonly cache: Cache;
  readonly compiler: Compiler;
  readonly worker: GpuWorker;
  readonly runners: Runners;
  readonly history: History;
}

export interface Conditions {
  readonly settings: Settings;
  /** What relative include paths are relative to. */
  readonly folder: string;
  /** Compile and report, without timing. */
  readonly inspectOnly?: boolean;
  readonly signal?: AbortSignal | undefined;
}

/** The tools, the target and the compiled code of one benchmark, or of all the points of a sweep. */
export class Workshop {
  readonly hostCalls: HostCalls;
  readonly executables: Executables;
  private readonly units = new Map<Kernel, Unit>();
  private readonly programs = new Map<Source, Programs>();
  private readonly sources = new Map<string, Source>();

  private constructor(
    nvcc: string | undefined,
    /** For the other parts of CUDA, which should go with the compiler. */
    readonly search: Search,
    readonly target: Target,
    /** Or why there is none. Absent when none was looked for. */
    readonly gpu: Gpu | Failure | undefined,
    private readonly context: CompileContext,
    private readonly conditions: Conditions,
    host: Host,
  ) {
    this.hostCalls = new HostCalls(nvcc, { ...search, beside: nvcc }, host.environment, context);
    this.executables = new Executables(nvcc, { ...search, beside: nvcc }, host.environment, context);
  }

  /** Starts the compiler and the GPU side by side. A machine without a GPU still gets its report. */
  static async open(
    services: Omit<Services, 'runners' | 'history'>,
    conditions: Conditions,
  ): Promise<Workshop> {
    const { compiler, host } = services;
    const { settings, folder, inspectOnly, signal } = conditions;
    const search = { ...settings, folder };
    const installed = findCompilers(search, host.environment);
    if (installed.nvrtcs.length + installed.nvccs.length === 0) throw missingCompiler(settings);
    const likeliest = installed.nvrtcs.find(({ release }) => isSupported(release));
    if (likeliest) compiler.anticipate(likeliest.library);

    const archs = archsOf(settings, folder);
    const needsGpu = !(inspectOnly && (archs.length === 1 || settings.assumedGpu));
    const [gpu, found] = await Promise.all([
      needsGpu ? openGpu(services, conditions) : undefined,
      listCompilers(installed, host.environment, signal),
    ]);
    const opened = gpu instanceof Failure ? undefined : gpu;
    const target = targetOf(opened, archs, settings);
    const need = { arch: target.arch, driverCudaVersion: opened?.driverCudaVersion };
    const { nvrtc, nvcc } = chooseCompilers(found, need);
    const backends = compiler.backends({ nvrtc, nvcc });
    if (backends.length === 0)
      throw (nvrtc ? missingAddon(host) : whyPassedOver(found, need)) ?? missingCompiler(settings);

    const context = { compiler, backends, arch: target.arch, signal, log: host.log };
    return new Workshop(
      nvcc,
      { ...search, beside: nvrtc?.library ?? nvcc },
      target,
      gpu,
      context,
      conditions,
      host,
    );
  }

  unitOf(source: Source, kernel: Kernel): Unit {
    const unit =
      this.units.get(kernel) ?? new Unit(source, kernel, this.context, this.programsAround(source));
    this.units.set(kernel, unit);
    return unit;
  }

  programsAround(source: Source): Programs {
    const { settings, folder } = this.conditions;
    const programs = this.programs.get(source) ?? new Programs(source, settings, folder);
    this.programs.set(source, programs);
    return programs;
  }

  /** Another file, as it was when `from` was read. */
  sourceAt(file: string, from: Source): Source {
    const source = file === from.file ? from : (this.sources.get(file) ?? readSource(file, from.unsaved));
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

async function openGpu(
  { worker }: Pick<Services, 'worker'>,
  { settings, signal, inspectOnly }: Conditions,
): Promise<Gpu | Failure> {
  try {
    const opened = await worker.open(settings.gpu, signal);
    if (!inspectOnly) worker.warm(opened);
    return opened.gpu;
  } catch (error) {
    if (error instanceof Failure && error.problem.kind === 'machine') return error;
    throw error;
  }
}
