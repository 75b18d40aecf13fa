import { tooNewFor } from '../core/gpu/driverErrors';
import { driverCudaText, type Gpu } from '../core/gpu/gpu';
import * as protocol from '../core/protocol/worker';
import { Failure, problemOf } from '../core/result/failure';
import { formatBytes } from '../core/result/format';
import type { SetupItem } from '../core/result/setup';
import type { Settings } from '../core/settings';
import { DRIVER_LIMIT } from './gpuWorker';
import { addonPath, missingAddon } from './host';
import { examinePython } from './python/interpreter';
import { runTool } from './processes';
import { Ncu } from './profile/ncu';
import type { Services } from './workshop';
import {
  findCupti,
  findOnPath,
  findToolchain,
  missingCompiler,
  missingCupti,
  missingSanitizer,
} from './toolchain';

async function examine(name: string, look: () => Promise<string> | string): Promise<SetupItem> {
  try {
    return { name, status: 'found', detail: await look() };
  } catch (error) {
    const { cause, remedy } = problemOf(error);
    return { name, status: 'missing', detail: cause, remedy };
  }
}

const asOptional = (item: SetupItem): SetupItem =>
  item.status === 'missing' ? { ...item, status: 'optional' } : item;

/** Tries each thing that a benchmark needs. */
export async function examineSetup(
  { host, cache, compiler, worker }: Services,
  settings: Settings,
  folder: string,
): Promise<SetupItem[]> {
  const { environment } = host;
  const toolchain = findToolchain(settings, environment);
  const backends = compiler.backends(toolchain);
  let gpu: Gpu | undefined;

  const native = await examine('Native worker', () => {
    const missing = missingAddon(host);
    if (missing) throw missing;
    return addonPath(host);
  });
  const device = await examine('GPU', async () => {
    const opened = await worker.open(settings.gpu);
    gpu = opened.gpu;
    opened.hasContext = true;
    await opened.child.call(protocol.start, {}, { limit: DRIVER_LIMIT });
    const { driverVersion = '' } = await opened.child.call(protocol.readHealth, {}, { limit: DRIVER_LIMIT });
    const visible =
      host.job !== undefined || environment.CUDA_VISIBLE_DEVICES === undefined
        ? ''
        : ` with CUDA_VISIBLE_DEVICES=${environment.CUDA_VISIBLE_DEVICES}`;
    const driver = `driver ${driverVersion} for CUDA ${driverCudaText(gpu)}`.replace('  ', ' ');
    const node = host.job ? ` on ${host.job.node ?? ''}` : '';
    return `${gpu.name}${node} (sm_${gpu.major}${gpu.minor}, ${formatBytes(gpu.memoryBytes)}), number ${settings.gpu} of ${gpu.gpuCount}${visible}, ${driver}`;
  });

  const examineCompiler = (
    name: 'NVRTC' | 'nvcc',
    path: string | undefined,
    absence: string,
  ): Promise<SetupItem> =>
    examine(name, async () => {
      const backend = backends.find((candidate) => candidate.name === name);
      if (!backend)
        throw path
          ? (missingAddon(host) ?? missingCompiler(settings))
          : new Failure('machine', absence, missingCompiler(settings).problem.remedy);
      const version = await backend.version();
      const mismatch = gpu && tooNewFor(gpu, path ?? name, version);
      if (mismatch) throw mismatch;
      if (
        name === 'nvcc' &&
        findOnPath('gcc', environment).length === 0 &&
        !environment.NVCC_CCBIN &&
        !environment.NVCC_PREPEND_FLAGS
      ) {
        throw new Failure('machine', `${version} at ${path ?? ''} has no host compiler.`, 'Install g++.');
      }
      return `${version} at ${path ?? ''}`;
    });
  const compilers = [
    await examineCompiler(
      'NVRTC',
      toolchain.nvrtc?.library,
      'Not found. It compiles about ten times faster than nvcc.',
    ),
    await examineCompiler('nvcc', toolchain.nvcc, 'Not found. Files with host code need it.'),
  ];
  const canCompile = compilers.some(({ status }) => status === 'found');

  const sanitizer = await examine('compute-sanitizer', async () => {
    if (toolchain.sanitizer === undefined) throw missingSanitizer(settings);
    const { output } = await runTool(toolchain.sanitizer, ['--version'], { environment, timeoutMs: 30_000 });
    const version = /^Version (\S+)/m.exec(output)?.[1];
    if (!version)
      throw new Failure(
        'machine',
        `${toolchain.sanitizer} does not run: ${output.trim().slice(0, 200)}`,
        'Reinstall it.',
      );
    return `${version} at ${toolchain.sanitizer}`;
  });
  // It is not loaded, since it would slow the worker for good.
  const cupti = await examine('CUPTI', () => {
    const found = findCupti(settings, environment, gpu?.driverCudaVersion);
    if (!found) throw missingCupti(settings);
    const mismatch = gpu && tooNewFor(gpu, found.library, String(found.major));
    if (mismatch) throw mismatch;
    return `${found.major} at ${found.library}`;
  });
  const ncu = await examine('Nsight Compute', async () => {
    const found = Ncu.find(settings, environment);
    return `${await found.version()} at ${found.path}`;
  });
  const python = await examine('Python', () => examinePython(settings, folder, environment));
  return [
    native,
    device,
    ...(canCompile ? compilers.map(asOptional) : compilers),
    sanitizer,
    ...[cupti, ncu, python].map(asOptional),
    await examine('Cache', () => cache.withScratch(() => cache.folder)),
  ];
}
