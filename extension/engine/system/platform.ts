import { join } from 'node:path';
import { Failure } from '../../core/result/failure';
import type { Environment } from './environment';
import { isFile } from './files';
import type { RemoteMachine } from './starting';

/** What the engine takes from the program that embeds it. */
export interface Platform {
  /** Holds the bundled workers and the addon. */
  readonly distFolder: string;
  readonly environment: Environment;
  /** Takes whole lines: the kernels' printf, and what the tools say. */
  readonly log: (text: string) => void;
  /** Tells the user that some of their data was deleted. It is for a platform whose log is out of sight. */
  readonly announce?: ((sentence: string) => void) | undefined;
  /** The cluster job that has the GPU, if the GPU is not on this machine. */
  readonly job?: RemoteMachine | undefined;
}

export function addonPath({ distFolder }: Platform): string {
  return join(distFolder, 'kernel_lens.node');
}

/** Why no worker can start here, if none can. */
export function missingAddon(platform: Platform): Failure | undefined {
  if (process.platform !== 'linux')
    return new Failure(
      'machine',
      'Kernels run on Linux only.',
      'Open the folder over Remote-SSH, or in WSL.',
    );
  if (isFile(addonPath(platform))) return undefined;
  return new Failure(
    'machine',
    'The native worker is not built.',
    `Install the linux-${process.arch} package. In a checkout, install a C++ compiler, make and the CUDA Toolkit's headers, then run \`npm run build\`.`,
  );
}

export function announce(platform: Platform, sentence: string): void {
  platform.log(`${sentence}\n`);
  platform.announce?.(sentence);
}

/** The most that one run may log. */
export const MAX_LOG_CHARACTERS = 16_384;

/** Logs the end of what a program printed. */
export function logOutput({ log }: Platform, output: string): void {
  if (output.trim()) log(`${output.slice(-MAX_LOG_CHARACTERS).trimEnd()}\n`);
}

export const runnerFolder = ({ distFolder }: Platform): string => join(distFolder, 'runner');
