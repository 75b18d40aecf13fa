// A Python call as compute-sanitizer and Nsight Compute run it.
import { basename } from 'node:path';
import * as protocol from '../../../core/protocol/runner';
import { Failure } from '../../../core/result/failure';
import type { Result } from '../../../core/result/result';
import { DRIVER_LIMIT } from '../../gpu/limits';
import type { Services } from '../../gpu/services';
import type { Environment } from '../../system/environment';
import { realPathOf } from '../../system/files';
import type { Profilable } from '../../tools/profiling';
import type { Launchable } from '../../tools/underTool';
import { extensionsOf } from '../cuda/extensions';
import type { Checkable } from '../prepared';
import { followedFiles } from './imports';
import { runnerCommand } from './interpreter';
import { tunedPlanOf } from './plan';
import type { ReadyCall } from './prepared';
import { runnersOf, whileLoading } from './runners';

const UNCACHED = {
  // Memcheck would miss a write past a tensor that stays inside one of the allocator's large blocks.
  PYTORCH_NO_CUDA_MEMORY_CACHING: '1',
  PYTORCH_CUDA_ALLOC_CONF: undefined,
  PYTORCH_ALLOC_CONF: undefined,
};

function loading(services: Services, call: ReadyCall, environment: Environment): Omit<Launchable, 'launch'> {
  // The interpreter itself is started, because the tools do not follow a launcher such as pyenv's.
  const python = call.versions.executable;
  return {
    server: {
      ...runnerCommand(services.platform, python, environment),
      cancelGraceMs: 0,
      answers: extensionsOf(services).answers(true),
    },
    load: async (child, signal) => {
      await child.call(protocol.begin, { limits: call.gpu, role: 'check' }, whileLoading(signal));
    },
  };
}

function checkedCall(services: Services, call: ReadyCall): Launchable {
  return {
    ...loading(services, call, UNCACHED),
    launch: async (child, options, { buffers, oversized }) => {
      try {
        oversized.push(...(await child.call(protocol.runOnce, { plan: tunedPlanOf(call) }, options)));
      } finally {
        const placed = child.alive ? await child.call(protocol.buffers, {}, { limit: DRIVER_LIMIT }) : [];
        buffers.push(...placed.map((buffer) => ({ ...buffer, address: BigInt(buffer.address) })));
      }
    },
  };
}

/** What is found of a single launch is cached under this. A call may also run an extension, which may have been rebuilt. */
export function launchIdentityOf(call: ReadyCall): unknown {
  const { facts, versions } = call;
  if (!facts?.prepared.isLaunch) return undefined;
  const { kernel } = facts.observation;
  return [
    tunedPlanOf(call),
    facts.prepared.digest,
    kernel?.hash,
    kernel?.grid,
    versions.executable,
    versions.torch,
  ];
}

export function checkableCall(call: ReadyCall, services: Services): Checkable {
  const { benchmark, folder, gpu } = call;
  const own = [
    ...followedFiles(benchmark.source, folder),
    ...(call.extensionFiles ?? []).map(({ path }) => path),
  ];
  return {
    gpu,
    checked: { identity: launchIdentityOf(call), launchableBy: () => checkedCall(services, call) },
    ownFile: (path) => ownFileOf(path, own),
    discard: () => void runnersOf(services).kill('time'),
  };
}

export function profilableCall(call: ReadyCall, services: Services, { roofline }: Result): Profilable {
  const { observation, versions } = call;
  if (!observation || !(observation.kernel ?? call.stringCode))
    throw new Failure(
      'input',
      'The call has no one Triton kernel to profile.',
      'Profile one of its kernels, with the call as its annotation.',
    );
  const isAlone = observation.regions.filter(({ kind }) => kind === 'operator').length === 1;
  return {
    launchable: {
      ...loading(services, call, {}),
      launch: async (child, options) => {
        await child.call(protocol.prepareCounted, { plan: tunedPlanOf(call) }, whileLoading(options.signal));
        await child.call(protocol.runCounted, {}, options);
      },
    },
    startsProfiler: true,
    ...(isAlone ? { neededBytes: roofline?.work.bytes } : { neededBytes: undefined, isPartOfCall: true }),
    python: versions.executable,
  };
}

/** The user's file that a tool means by a path. `own` has the kernel's file and the modules that it imports. */
export function ownFileOf(path: string, own: readonly string[]): string | undefined {
  const same = own.find((file) => realPathOf(file) === realPathOf(path));
  if (same !== undefined || !path.endsWith('.py') || /\/(?:site|dist)-packages\//.test(path)) return same;
  // Triton's cache may have the same kernel from a copy of the project.
  const [namesake, another] = own.filter((file) => basename(file) === basename(path));
  return another === undefined ? (namesake ?? path) : path;
}
