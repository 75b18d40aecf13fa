import { join } from 'node:path';
import type { Settings } from '../../extension/core/settings';
import { ROOT } from '../../scripts/project';
import { python, toolkitPath } from '../../scripts/requirements';
import { Bench } from './bench';

/** With these, the real worker and addon run over test/stand-in. */
export const STAND_IN_ENVIRONMENT = {
  LD_LIBRARY_PATH: join(ROOT, 'build/stand-in'),
  LIBRARY_PATH: join(ROOT, 'build/stand-in'),
  PYTHONPATH: join(ROOT, 'test/stand-in/python'),
  TRITON_CACHE_DIR: join(ROOT, 'build/triton'),
  STAND_IN_TOOLKIT: toolkitPath,
  TORCH_CUDA_ARCH_LIST: '9.0',
  // Between operators, PyTorch's threads would spin on the cores that other tests need.
  OMP_WAIT_POLICY: 'PASSIVE',
  CUDA_VISIBLE_DEVICES: undefined,
};
export const STAND_IN_SETTINGS = {
  toolkitPath,
  pythonPath: python,
  ncuPath: join(ROOT, 'test/stand-in/ncu.mjs'),
  sanitizerPath: join(ROOT, 'test/stand-in/compute-sanitizer.mjs'),
};
export const STAND_IN_EDITOR_SETTINGS = Object.fromEntries(
  Object.entries(STAND_IN_SETTINGS).map(([name, value]) => [`kernelLens.${name}`, value]),
);

export function standInBench(settings: Partial<Settings> = {}, environment: NodeJS.ProcessEnv = {}): Bench {
  return new Bench(
    { ...STAND_IN_SETTINGS, memcheck: false, countWork: false, ...settings },
    { ...STAND_IN_ENVIRONMENT, ...environment },
  );
}

/** An annotated kernel whose name tells the stand-ins how to behave. Its store is on line 3. */
export const kernelNamed = (name: string, buffer = 'zeros(128)') =>
  `// @bench ${name}<<<8, 32>>>(${buffer})\n__global__ void ${name}(float* out) {\n  out[threadIdx.x] = 1;\n}\n`;

/** The kernel `k`, which behaves as if its name had these words. Its store is on line 4. */
export const kernelActing = (words: string, launch = 'n = 128; k<<<8, 32>>>(rand(n))') =>
  `__device__ __noinline__ float acts_${words}(float x) { return x * x; }
// @bench ${launch}
__global__ void k(float* out) {
  out[threadIdx.x] = acts_${words}(out[0]);
}
`;

/** An instrumented copy then reads 20 sectors and writes 10, and 8 whole warps run its first instructions. */
export const STAND_IN_COUNTS = { STAND_IN_COUNTS: '10 5 0 0 4 0 4 0' };
