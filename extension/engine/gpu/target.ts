import {
  DEFAULT_ARCH,
  targetOfArch,
  targetOfGpu,
  targetOfName,
  type Target,
} from '../../core/gpu/architectures';
import type { Gpu } from '../../core/gpu/gpu';
import type { Settings } from '../../core/settings';

/** What to compile for: the GPU, or else the one that the settings assume, or else an architecture. */
export function targetOf(gpu: Gpu | undefined, archs: readonly string[], { assumedGpu }: Settings): Target {
  if (gpu) return targetOfGpu(gpu, archs);
  return assumedGpu ? targetOfName(assumedGpu, archs) : targetOfArch(archs.at(-1) ?? DEFAULT_ARCH);
}
