// Finds CUDA for the build and the tests, which need no particular GPU.
import { join } from 'node:path';
import { isSupported } from '../extension/core/compile/releases';
import type { Environment } from '../extension/engine/system/environment';
import { isFile } from '../extension/engine/system/files';
import {
  findCompilers,
  findSanitizers,
  foldersOfThisMachine,
  installations,
  type Nvrtc,
  type Search,
} from '../extension/engine/tools/toolchain';

/** The parts may come from different installations. */
export interface Toolchain {
  readonly nvcc: string | undefined;
  readonly nvrtc: Nvrtc | undefined;
  readonly sanitizer: string | undefined;
  /** The folder that holds cuda.h. */
  readonly headers: string | undefined;
}

/** Takes the first of each part. A benchmark takes those that fit its GPU instead. */
export function findToolchain(
  search: Search & { readonly sanitizerPath: string },
  environment: Environment,
): Toolchain {
  const { nvrtcs, nvccs } = findCompilers(search, environment);
  const nvrtc = nvrtcs.find(({ release }) => isSupported(release));
  const folders = installations(search, environment)
    .flat()
    .flatMap((prefix) => foldersOfThisMachine().headers.map((folder) => join(prefix, folder)));
  return {
    nvcc: nvccs[0],
    nvrtc: nvrtc && { library: nvrtc.library, includePaths: nvrtc.includePaths },
    sanitizer: findSanitizers(search, environment)[0],
    headers: folders.find((folder) => isFile(join(folder, 'cuda.h'))),
  };
}
