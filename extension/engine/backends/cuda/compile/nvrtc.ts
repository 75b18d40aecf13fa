import { mkdirSync, readdirSync, statSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { mishandlesInlinedLines } from '../../../../core/compile/releases';
import * as protocol from '../../../../core/protocol/compiler';
import { Failure } from '../../../../core/result/failure';
import { HEADER_STOP } from '../../../../core/slice/libraries';
import type { Cache } from '../../../store/cache';
import { Child, workerCommand } from '../../../system/child';
import type { Platform } from '../../../system/platform';
import type { Nvrtc } from '../../../tools/toolchain';
import { COMPILE_TIMEOUT_MS, type CompilerDriver } from './driver';

const LIMIT = {
  ms: COMPILE_TIMEOUT_MS,
  failure: new Failure(
    'timeout',
    `NVRTC did not finish in ${COMPILE_TIMEOUT_MS / 1000} s.`,
    'Look for a loop that is unrolled very far.',
  ),
};

const MAX_PRECOMPILED = 3;
/** NVRTC warns of each precompiled header that does not fit, and of the `#line` that follows them. */
const PRECOMPILING = ['-pch', '-pch-messages=false', '-diag-suppress=630,20283'];

interface Running {
  /** Holds the process's precompiled headers, which no other process can use. It is made when needed. */
  readonly folder: string;
  readonly child: Child;
  readonly library: string;
  readonly version: Promise<string>;
}

/** Keeps a process with NVRTC loaded, and one more for each task that runs beside the first. */
export class NvrtcProcesses {
  private readonly running = new Map<number, Running>();

  constructor(
    private readonly platform: Platform,
    private readonly cache: Cache,
  ) {}

  /** Starts on the likeliest library, unless a process runs already. */
  anticipate(library: string): void {
    if (!this.running.get(0)?.child.alive) this.warm(library);
  }

  /** Starts loading the library, if that has not happened yet. */
  warm(library: string, slot = 0): Running {
    const known = this.running.get(slot);
    if (known?.child.alive && known.library === library) return known;
    if (known) void end(known);
    const child = new Child(this.platform, workerCommand(this.platform, 'compile'));
    const version = child.call(protocol.version, { library }, { limit: LIMIT });
    // The error is reported later, to the caller that awaits the version.
    version.catch(() => undefined);
    const running = { child, library, version, folder: this.cache.scratchPath() };
    this.running.set(slot, running);
    return running;
  }

  driver({ library, includePaths: toolkitPaths }: Nvrtc): CompilerDriver {
    const { size, mtimeMs } = statSync(library);
    return {
      name: 'NVRTC',
      identity: [library, size, mtimeMs, toolkitPaths],
      version: () => this.warm(library).version,
      flags: (arch, user) => [`-arch=${arch}`, '-lineinfo', '-default-device', ...user.nvrtc],
      compile: async ({ source, sourcePath, flags, includePaths, binaryPath, slot, signal }) => {
        const { child, version, folder: own } = this.warm(library, slot);
        const [major = 0, minor = 0] = (await version).split('.').map(Number);
        // NVRTC's own cache would start the driver, and a hit in it leaves out the report of ptxas.
        const noCache = major > 12 || minor >= 9 ? ['-no-cache'] : [];
        const includes = [...includePaths, ...toolkitPaths].map((folder) => `-I${folder}`);
        const canPrecompile = major > 12 || minor >= 8;
        const precompiles = canPrecompile && source.includes(HEADER_STOP);
        // An older NVRTC would warn of the pragma, at a line of the user's file.
        const text = canPrecompile ? source : source.replace(HEADER_STOP, '');
        if (precompiles) mkdirSync(own, { recursive: true, mode: 0o700 });
        const all = [
          ...flags,
          ...noCache,
          ...(mishandlesInlinedLines(await version) ? ['--no-lineinfo-inlined-at'] : []),
          ...(precompiles ? [...PRECOMPILING, `-pch-dir=${own}`] : []),
          '--ptxas-options=-v',
          ...includes,
        ];
        const reply = await child.call(
          protocol.compile,
          { library, source: text, fileName: sourcePath, flags: all, binaryPath },
          { signal, limit: LIMIT },
        );
        if (precompiles && readdirSync(own).length > MAX_PRECOMPILED) await end(this.warm(library, slot));
        return { ...reply, dependencies: [] };
      },
    };
  }

  async dispose(fromSlot = 0): Promise<void> {
    const ended = [...this.running].filter(([slot]) => slot >= fromSlot);
    for (const [slot] of ended) this.running.delete(slot);
    await Promise.all(ended.map(([, running]) => end(running)));
  }
}

async function end({ child, folder }: Running): Promise<void> {
  await child.kill();
  // What cannot be removed now goes when the cache is pruned.
  await rm(folder, { recursive: true, force: true }).catch(() => undefined);
}
