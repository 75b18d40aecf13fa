import type { Hardware } from '../roofline/peaks';
import { CATALOGUE, findGpu } from './catalogue';
import type { Gpu, Limits } from './gpu';

export const DEFAULT_ARCH = 'sm_90a';
export const ARCH_PATTERN = /^sm_([7-9]|1\d)(\d)[af]?$/;

/** What a kernel is compiled for. Without a GPU, `standsFor` names the one whose sizes are assumed. */
export interface Target {
  readonly arch: string;
  readonly limits: Limits | undefined;
  /** The GPU whose peaks apply. */
  readonly hardware: Hardware | undefined;
  readonly standsFor?: string;
}

type Row = readonly [
  gpu: string,
  smCount: number,
  l2Mib: number,
  threads: number,
  blocks: number,
  sharedKib: number,
];

// The limits are those of the toolkit's cuda/__device/arch_traits.h and cuda_occupancy.h.
const ARCHITECTURES: Record<string, Row> = {
  75: ['T4', 40, 4, 1024, 16, 64],
  80: ['A100 SXM 80GB', 108, 40, 2048, 32, 164],
  86: ['RTX 3090', 82, 6, 1536, 16, 100],
  87: ['Jetson AGX Orin', 16, 4, 1536, 16, 164],
  89: ['RTX 4090', 128, 72, 1536, 24, 100],
  90: ['H100 SXM', 132, 50, 2048, 32, 228],
  100: ['B200', 148, 126.5, 2048, 32, 228],
  103: ['B200', 148, 126.5, 2048, 32, 228],
  110: ['Jetson AGX Thor', 20, 32, 1536, 24, 228],
  120: ['RTX 5090', 170, 96, 1536, 24, 100],
  121: ['RTX 5090', 170, 96, 1536, 24, 100],
};

/**
 * `wanted` are the architectures that the user named. If there are several, the GPU's own is chosen. From
 * Hopper on, the default is the `a` target, which allows all of a GPU's instructions.
 */
function archFor({ major, minor }: Hardware, wanted: readonly string[]): string {
  const own = `sm_${major}${minor}`;
  const named =
    new Set(wanted).size === 1 ? wanted[0] : wanted.findLast((arch) => arch.replace(/[af]$/, '') === own);
  return named ?? own + (major >= 9 ? 'a' : '');
}

export function targetOfGpu(gpu: Gpu, wanted: readonly string[]): Target {
  return { arch: archFor(gpu, wanted), limits: gpu, hardware: gpu };
}

/** The target for a GPU of the catalogue, which the machine need not have. */
export function targetOfName(name: string, wantedArchs: readonly string[]): Target {
  const hardware = findGpu(name);
  const { major, minor, smCount, l2Bytes } = hardware;
  const { limits } = targetOfArch(`sm_${major}${minor}`);
  return {
    arch: archFor(hardware, wantedArchs),
    limits: limits && { ...limits, smCount, l2Bytes },
    hardware,
    standsFor: hardware.name,
  };
}

export function targetOfArch(arch: string): Target {
  const [, major = '', minor = ''] = ARCH_PATTERN.exec(arch) ?? [];
  const row = ARCHITECTURES[major + minor];
  if (!row) return { arch, limits: undefined, hardware: undefined };
  const [standsFor, smCount, l2Mib, maxThreadsPerSm, maxBlocksPerSm, sharedKib] = row;
  const reservedSharedBytesPerBlock = Number(major) >= 8 ? 1024 : 0;
  const limits = {
    major: Number(major),
    minor: Number(minor),
    maxThreadsPerSm,
    maxBlocksPerSm,
    registersPerSm: 65536,
    sharedBytesPerSm: sharedKib * 1024,
    maxSharedBytesPerBlock: sharedKib * 1024 - reservedSharedBytesPerBlock,
    reservedSharedBytesPerBlock,
    smCount,
    l2Bytes: l2Mib * 2 ** 20,
  };
  // An architecture that borrows the sizes of a similar GPU gets no peaks, because that GPU's would mislead.
  const hardware = CATALOGUE.find(
    (gpu) => gpu.name.endsWith(standsFor) && gpu.major === limits.major && gpu.minor === limits.minor,
  );
  return { arch, limits, hardware, standsFor };
}
