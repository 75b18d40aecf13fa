import { tooNewFor } from '../../core/gpu/driverErrors';
import { driverCudaText, type Gpu } from '../../core/gpu/gpu';
import * as protocol from '../../core/protocol/worker';
import { Failure, problemOf } from '../../core/result/failure';
import { formatBytes } from '../../core/result/format';
import type { SetupItem } from '../../core/result/setup';
import { archsOf, compilerOf } from '../backends/cuda/buildContext';
import { chooseCompilers, listCompilers, whyPassedOver } from '../backends/cuda/compile/choosing';
import { flagsOf } from '../backends/cuda/compile/translationUnits';
import { tryCompiler } from '../backends/cuda/compile/trial';
import { examinePython } from '../backends/python/interpreter';
import { DRIVER_LIMIT } from '../gpu/limits';
import type { StageRequest } from '../gpu/services';
import { targetOf } from '../gpu/target';
import { addonPath, missingAddon } from '../system/platform';
import { disassemble } from '../tools/assembly';
import { Ncu } from '../tools/ncu';
import { tryArguments } from '../tools/sanitizer';
import { chooseSanitizer } from '../tools/sanitizerChoice';
import { findCompilers, findCupti, missingCompiler, missingCupti } from '../tools/toolchain';
import { GpuTrial } from './gpuTrial';

async function examine(name: string, look: () => Promise<string> | string): Promise<SetupItem> {
  try {
    return { name, status: 'found', detail: await look() };
  } catch (error) {
    const { kind, cause, remedy } = problemOf(error);
    if (kind === 'cancelled') throw error;
    return { name, status: 'missing', detail: cause, remedy };
  }
}

const asOptional = (item: SetupItem): SetupItem =>
  item.status === 'missing' ? { ...item, status: 'optional' } : item;

/** Tries each thing that a benchmark needs. */
export async function examineSetup(request: StageRequest): Promise<SetupItem[]> {
  const { services, settings, folder, signal } = request;
  const { platform, cache, worker } = services;
  const compiler = compilerOf(services);
  const { environment } = platform;
  const search = { ...settings, folder };
  let gpu: Gpu | undefined;

  const native = await examine('Native worker', () => {
    const missing = missingAddon(platform);
    if (missing) throw missing;
    return addonPath(platform);
  });
  const device = await examine('GPU', async () => {
    const opened = await worker.open(settings.gpu);
    gpu = opened.gpu;
    opened.hasContext = true;
    await opened.child.call(protocol.start, {}, { limit: DRIVER_LIMIT });
    const { driverVersion = '' } = await opened.child.call(protocol.readHealth, {}, { limit: DRIVER_LIMIT });
    const visible =
      platform.job !== undefined || environment.CUDA_VISIBLE_DEVICES === undefined
        ? ''
        : ` with CUDA_VISIBLE_DEVICES=${environment.CUDA_VISIBLE_DEVICES}`;
    const driver = `driver ${driverVersion} for CUDA ${driverCudaText(gpu)}`.replace('  ', ' ');
    const node = platform.job ? ` on ${platform.job.node ?? ''}` : '';
    return `${gpu.name}${node} (sm_${gpu.major}${gpu.minor}, ${formatBytes(gpu.memoryBytes)}), number ${settings.gpu} of ${gpu.gpuCount}${visible}, ${driver}`;
  });

  const { arch } = targetOf(gpu, archsOf(settings, folder), settings);
  const need = { arch, driverCudaVersion: gpu?.driverCudaVersion };
  const found = await listCompilers(findCompilers(search, environment), environment, signal);
  const chosen = chooseCompilers(found, need);
  const drivers = compiler.drivers(chosen);
  let binaryPath: string | undefined;

  const examineCompiler = (
    name: 'NVRTC' | 'nvcc',
    path: string | undefined,
    absence: string,
  ): Promise<SetupItem> =>
    examine(name, async () => {
      const driver = drivers.find((candidate) => candidate.name === name);
      if (path === undefined)
        throw (
          whyPassedOver(
            found.filter((each) => each.name === name),
            need,
          ) ?? new Failure('machine', absence, missingCompiler(settings).problem.remedy)
        );
      if (!driver) throw missingAddon(platform) ?? missingCompiler(settings);
      const version = await driver.version();
      const mismatch = gpu && tooNewFor(gpu, path, version);
      if (mismatch) throw mismatch;
      const context = { compiler, arch, signal, log: platform.log };
      const binary = await tryCompiler(driver, flagsOf(settings, folder), context, true);
      binaryPath ??= binary.path;
      return `${version} at ${path}, which compiles for ${arch}`;
    });
  const compilers = [
    await examineCompiler(
      'NVRTC',
      chosen.nvrtc?.library,
      'Not found. It compiles about ten times faster than nvcc.',
    ),
    await examineCompiler('nvcc', chosen.nvcc, 'Not found. Files with host code need it.'),
  ];
  const canCompile = compilers.some(({ status }) => status === 'found');
  const trial = gpu && device.status === 'found' && canCompile ? new GpuTrial(request, gpu) : undefined;
  const untried = `not tried without a ${canCompile ? 'GPU' : 'compiler'}`;

  const sanitizer = await examine('compute-sanitizer', async () => {
    const tool = await chooseSanitizer(search, environment, gpu, signal);
    await (trial ? trial.findOverrun(tool) : tryArguments(platform, cache, tool));
    const outcome = trial
      ? 'which finds a planted overrun'
      : `which takes the options; a check is ${untried}`;
    return `${tool.help.version} at ${tool.path}, ${outcome}`;
  });
  const cupti = await examine('CUPTI', async () => {
    const beside = chosen.nvrtc?.library ?? chosen.nvcc;
    const tool = findCupti({ ...search, beside }, environment, gpu?.driverCudaVersion);
    if (!tool) throw missingCupti(settings);
    const mismatch = gpu && tooNewFor(gpu, tool.library, String(tool.major));
    if (mismatch) throw mismatch;
    await trial?.record(tool.library);
    return `${tool.major} at ${tool.library}, ${trial ? 'which records launches' : untried}`;
  });
  const nvdisasm = await examine('nvdisasm', async () => {
    if (binaryPath === undefined)
      throw new Failure('machine', 'Not tried without a compiler.', 'Only SASS needs it.');
    const tool = await disassemble(binaryPath, { settings, folder, environment });
    return `${tool.nvdisasm}, which reads the compiler's code`;
  });
  const ncu = await examine('Nsight Compute', async () => {
    const tool = Ncu.find(settings, environment);
    return `${await tool.version()} at ${tool.path}`;
  });
  const python = await examine('Python', () => examinePython(settings, folder, environment));
  return [
    native,
    device,
    ...(canCompile ? compilers.map(asOptional) : compilers),
    sanitizer,
    ...[cupti, nvdisasm, ncu, python].map(asOptional),
    await examine('Cache', () => cache.withScratch(() => cache.folder)),
  ];
}
