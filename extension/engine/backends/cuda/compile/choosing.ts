// Which of the installed compilers is used.
import { fitting, unfitPart, type Need, type Part } from '../../../../core/compile/releases';
import type { Failure } from '../../../../core/result/failure';
import type { Environment } from '../../../system/environment';
import type { Installed, Toolchain } from '../../../tools/toolchain';
import { nvccVersion } from './nvcc';

export type Compilers = Pick<Toolchain, 'nvrtc' | 'nvcc'>;

export interface FoundCompiler extends Part {
  readonly name: 'NVRTC' | 'nvcc';
  readonly nvrtc?: Compilers['nvrtc'];
}

/** It never throws. An nvcc that does not run has no release, and says what is wrong if it comes to be used. */
export async function listCompilers(
  { nvrtcs, nvccs }: Installed,
  environment: Environment,
  signal?: AbortSignal,
): Promise<FoundCompiler[]> {
  const asked = nvccs.map(async (path): Promise<FoundCompiler> => {
    const release = await nvccVersion(path, environment, signal).catch(() => undefined);
    return { name: 'nvcc', path, release };
  });
  return [
    ...nvrtcs.map(({ release, ...nvrtc }): FoundCompiler => ({
      name: 'NVRTC',
      path: nvrtc.library,
      release,
      nvrtc,
    })),
    ...(await Promise.all(asked)),
  ];
}

/** The first of each kind that fits. */
export function chooseCompilers(found: readonly FoundCompiler[], need: Need): Compilers {
  const fit = fitting(found, need);
  return {
    nvrtc: fit.find(({ name }) => name === 'NVRTC')?.nvrtc,
    nvcc: fit.find(({ name }) => name === 'nvcc')?.path,
  };
}

/** Why none of these was chosen, told of the newest. Undefined if there are none. */
export function whyPassedOver(found: readonly FoundCompiler[], need: Need): Failure | undefined {
  const [newest] = [...found].sort((a, b) =>
    (b.release ?? '').localeCompare(a.release ?? '', 'en', { numeric: true }),
  );
  return newest && unfitPart(newest, need);
}
