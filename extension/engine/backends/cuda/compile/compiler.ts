import { randomUUID } from 'node:crypto';
import { readFileSync, rmSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { basename, dirname, join } from 'node:path';
import * as z from 'zod/mini';
import type { SortedFlags } from '../../../../core/compile/flags';
import { readMessages } from '../../../../core/compile/log';
import { cancelled, Failure, messageOf } from '../../../../core/result/failure';
import type { CompilerRecord } from '../../../../core/result/result';
import { digestOf, type Cache } from '../../../store/cache';
import { isFile, stampOf } from '../../../system/files';
import { missingAddon, type Platform } from '../../../system/platform';
import { optionsFileStamps } from './buildSettings/commandLine';
import type { Compilers } from './choosing';
import type { CompilerDriver, CompileTask } from './driver';
import { nvccDriver } from './nvcc';
import { NvrtcProcesses } from './nvrtc';
import { Slots } from './slots';
import { isOnDisk, withMirroredIncludes, writeMirror, type SourceTree } from './sourceTree';

export interface CompileRequest {
  readonly file: string;
  readonly source: string;
  /** The text that NVRTC compiles in place of `source`. */
  readonly nvrtcSource?: string | undefined;
  readonly tree: SourceTree;
  readonly arch: string;
  readonly flags: SortedFlags;
}

export interface Compiled {
  readonly compiler: CompilerRecord;
  readonly log: string;
  /** Absent when the compile failed. */
  readonly binary: { readonly path: string; readonly digest: string; readonly ptx: string } | undefined;
}

const BINARY = 'kernel.cubin';
/** Each NVRTC process holds a few hundred MB. */
const MAX_PARALLEL = 8;

const recordSchema = z.object({
  version: z.string(),
  log: z.string(),
  ptx: z.string(),
  binaryDigest: z.string(),
  /** Each file that the compiler read outside the source tree, with its stamp. */
  dependencies: z.array(z.tuple([z.string(), z.string()])),
});

/** Whether a failed compile reached the code, which an nvcc without a host compiler does not. */
const gotToTheCode = ({ log }: Compiled): boolean =>
  /^ptxas\b/m.test(log) || readMessages(log).some(({ place }) => place);

/** Compiles with NVRTC, or with nvcc when NVRTC cannot, and keeps what compiled. */
export class Compiler {
  private readonly nvrtc: NvrtcProcesses;
  /** One core is left for the worker, whose host side must keep up with the GPU. */
  private readonly slots = new Slots(Math.min(Math.max(availableParallelism() - 1, 1), MAX_PARALLEL));

  constructor(
    private readonly platform: Platform,
    private readonly cache: Cache,
  ) {
    this.nvrtc = new NvrtcProcesses(platform, cache);
  }

  /** Starts NVRTC's process early, before the GPU is known and with it the library that fits. */
  anticipate(library: string): void {
    if (!missingAddon(this.platform)) this.nvrtc.anticipate(library);
  }

  /** Gives the compilers in the order in which they are tried, and starts NVRTC's process. */
  drivers({ nvrtc, nvcc }: Compilers): CompilerDriver[] {
    const usable = nvrtc && !missingAddon(this.platform) ? nvrtc : undefined;
    if (usable) this.nvrtc.warm(usable.library);
    return [
      ...(usable ? [this.nvrtc.driver(usable)] : []),
      ...(nvcc === undefined ? [] : [nvccDriver(nvcc, this.platform.environment)]),
    ];
  }

  async compile(
    request: CompileRequest,
    drivers: readonly CompilerDriver[],
    signal: AbortSignal | undefined,
  ): Promise<Compiled> {
    const { file, source, tree, arch, flags } = request;
    const headers = [...tree.headers].map(([path, { digest }]) => [path, digest]);
    const key = digestOf([
      file,
      source,
      request.nvrtcSource,
      headers,
      tree.optional,
      arch,
      flags,
      optionsFileStamps(flags.nvcc),
      drivers.map(({ identity }) => identity),
      tree.complete || randomUUID(),
    ]);
    const keyOf = (driver: CompilerDriver): string => digestOf([key, driver.name]);
    for (const driver of drivers) {
      const cached = this.recall(keyOf(driver), driver, request);
      if (cached) return cached;
    }

    let failed: Compiled | undefined;
    for (const [i, driver] of drivers.entries()) {
      try {
        const compiled = await this.slots.use((slot) => {
          if (signal?.aborted) throw cancelled();
          return this.cache.withScratch((scratch) =>
            this.run(driver, request, keyOf(driver), { scratch, slot, signal }),
          );
        });
        if (compiled.binary) return compiled;
        if (!failed || gotToTheCode(compiled)) failed = compiled;
      } catch (error) {
        const isFinal = error instanceof Failure && ['cancelled', 'timeout'].includes(error.problem.kind);
        if (isFinal || (i === drivers.length - 1 && !failed)) throw error;
        this.platform.log(`${driver.name} could not be used: ${messageOf(error)}\n`);
      }
    }
    if (!failed) throw new Error('There is no compiler to try.');
    return failed;
  }

  /** Ends the processes that compiling in parallel added. */
  trim(): void {
    void this.nvrtc.dispose(1);
  }

  dispose(): Promise<void> {
    return this.nvrtc.dispose();
  }

  private describe(driver: CompilerDriver, version: string, { arch, flags }: CompileRequest): CompilerRecord {
    return {
      name: driver.name,
      version,
      arch,
      flags: [...driver.flags(arch, flags), ...flags.includePaths.map((folder) => `-I${folder}`)],
    };
  }

  /** The key by which `recall` finds the compile that made a binary. */
  keyOf(binaryPath: string): string {
    return basename(dirname(binaryPath));
  }

  /** An earlier compile, unless a file that it read outside its source tree has changed. */
  recall(key: string, driver: CompilerDriver, request: CompileRequest): Compiled | undefined {
    const entry = this.cache.read(key, recordSchema);
    if (!entry?.record.dependencies.every(([path, stamp]) => stampOf(path) === stamp)) return undefined;
    const { version, log, ptx, binaryDigest } = entry.record;
    const path = join(entry.folder, BINARY);
    if (!isFile(path) || digestOf(readFileSync(path)) !== binaryDigest) return undefined;
    return {
      compiler: this.describe(driver, version, request),
      log,
      binary: { path, digest: binaryDigest, ptx },
    };
  }

  private async run(
    driver: CompilerDriver,
    request: CompileRequest,
    key: string,
    place: Pick<CompileTask, 'scratch' | 'slot' | 'signal'>,
  ): Promise<Compiled> {
    const { scratch } = place;
    const { file, source, tree, arch, flags } = request;
    const root = join(scratch, 'work', 'mirror');
    const isMirrored = !isOnDisk(tree);
    if (isMirrored) writeMirror(tree, root, [dirname(file), ...flags.includePaths]);
    const binaryPath = join(scratch, BINARY);
    const version = await driver.version();
    const text = (driver.name === 'NVRTC' ? request.nvrtcSource : undefined) ?? source;
    const { succeeded, log, ptx, dependencies } = await driver.compile({
      source: isMirrored ? withMirroredIncludes(text, tree, root) : text,
      sourcePath: isMirrored ? join(root, file) : file,
      flags: driver.flags(arch, flags),
      // The original folders come last, for a header that only a macro names and the mirror lacks.
      includePaths: isMirrored
        ? [...flags.includePaths.map((folder) => join(root, folder)), ...flags.includePaths, dirname(file)]
        : flags.includePaths,
      binaryPath,
      ...place,
    });
    if (!isMirrored && !isOnDisk(tree)) {
      // A header was saved meanwhile, and the compiler may have read either version.
      rmSync(join(scratch, 'work'), { recursive: true, force: true });
      return this.run(driver, request, key, place);
    }
    const compiler = this.describe(driver, version, request);
    if (!succeeded) return { compiler, log, binary: undefined };

    const digest = digestOf(readFileSync(binaryPath));
    const outside = dependencies
      .filter((path) => !tree.headers.has(path))
      .map((path): [string, string] => [path, stampOf(path)]);
    const record: z.infer<typeof recordSchema> = {
      version,
      log,
      ptx,
      binaryDigest: digest,
      dependencies: outside,
    };
    rmSync(join(scratch, 'work'), { recursive: true, force: true });
    this.cache.publish(scratch, key, record);
    return { compiler, log, binary: { path: join(this.cache.entryFolder(key), BINARY), digest, ptx } };
  }
}
