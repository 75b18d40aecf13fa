// Which of the installed compilers is used.
import { fitting, unfitPart, type Need, type Part } from '../../../../core/compile/releases';
import type { Failure } from '../../../../core/result/failure';
import type { Environment } from '../../../system/environment';
import type { Installed, Nvrtc } from '../../../tools/toolchain';
import { nvccVersion } from './nvcc';

export interface Compilers {
  readonly nvrtc: Nvrtc | undefined;
  readonly nvcc: string | undefined;
}

export interface FoundCompiler extends Part {
  readonly name: 'NVRTC' | 'nvcc';
  readonly nvrtc?: Compilers['nvrtc'];
}

/** It never throws. An nvcc that does not run is listed without a release, and fails when it is used. */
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

/** Takes the first NVRTC and the first nvcc that fit the architecture and the driver. */
export function chooseCompilers(found: readonly FoundCompiler[], need: Need): Compilers {
  const fit = fitting(found, need);
  return {
    nvrtc: fit.find(({ name }) => name === 'NVRTC')?.nvrtc,
    nvcc: fit.find(({ name }) => name === 'nvcc')?.path,
  };
}

/** Says why the newest of these compilers does not fit. Undefined if there are none. */
export function whyPassedOver(found: readonly FoundCompiler[], need: Need): Failure | undefined {
  const [newest] = [...found].sort((a, b) =>
    (b.release ?? '').localeCompare(a.release ?? '', 'en', { numeric: true }),
  );
  return newest && unfitPart(newest, need);
}
