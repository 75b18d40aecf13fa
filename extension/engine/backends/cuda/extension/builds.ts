// Keeps the builds of extensions. One serves for as long as only device code changes.
import { mkdirSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import * as z from 'zod/mini';
import { namesReachedBy } from '../../../../core/hostFunction/deviceCode';
import type { BuildOrder } from '../../../../core/protocol/extensions';
import { withPlaces } from '../../../../core/python/stringPlaces';
import { lineDirective } from '../../../../core/source/directives';
import { digestOf, type Cache } from '../../../store/cache';
import { isFile, stampOf } from '../../../system/files';
import { withHeaders, withMirroredIncludes, writeMirror } from '../compile/sourceTree';
import { changedSince, deviceDigestsOf } from '../hostFunction/splitting';
import { buildFlagsOf, isRelocatable, mirroredFlags } from './flags';
import type { Revision } from './revision';

const buildSchema = z.object({
  library: z.string(),
  stamp: z.string(),
  revision: z.string(),
  /** Whether all of its launches go through the functions that the runner redirects. */
  isSwappable: z.boolean(),
  sources: z.array(z.object({ digest: z.string(), device: z.array(z.tuple([z.string(), z.string()])) })),
});
export type ExtensionBuild = z.infer<typeof buildSchema>;

/** A library that names one of these may launch a kernel unseen. So does one with a runtime of its own inside. */
const UNSEEN_LAUNCHES = [
  ...['cudaGraphLaunch', 'cudaGraphLaunch_ptsz', 'cudaGraphAddKernelNode', 'cudaGraphAddNode'],
  ...['cudaGetFuncBySymbol', 'cudaGetKernel', 'cudaLaunchCooperativeKernelMultiDevice'],
];

const modifiedMs = (path: string): number => statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? NaN;

/** Says why a build cannot serve a revision that has the same host code, if it cannot. */
export function whyUnfit(build: ExtensionBuild, { id, recipe, sources }: Revision): string | undefined {
  if (build.revision === id) return undefined;
  if (!recipe.canSwap) return 'swapping a kernel needs a driver for CUDA 12.4 or later';
  if (isRelocatable(recipe)) return 'its device code is linked across sources';
  if (!build.isSwappable) return 'it launches kernels through graphs, the driver or a static runtime';
  for (const [i, { split }] of sources.entries()) {
    const reached = namesReachedBy([], split);
    const name = changedSince(build.sources[i]?.device ?? [], split).find((each) => reached.has(each));
    if (name !== undefined) return `a module variable may point to \`${name}\`, which has changed`;
  }
  return undefined;
}

export class Builds {
  constructor(private readonly cache: Cache) {}

  /** The latest build of its host code, which a runner most likely has loaded, or else that of this revision. */
  find({ id, hostKey }: Revision): ExtensionBuild | undefined {
    return this.read(hostKey) ?? this.read(id);
  }

  findExact({ id }: Revision): ExtensionBuild | undefined {
    return this.read(id);
  }

  private read(key: string): ExtensionBuild | undefined {
    const build = this.cache.read(key, buildSchema)?.record;
    // Reading the entry of the library keeps it from being pruned.
    if (build) this.cache.read(libraryKey(build.revision), z.object({}));
    return build && stampOf(build.library) === build.stamp ? build : undefined;
  }

  /** Takes the user's own build as that of the saved files, if make would call it up to date. */
  async adopt(saved: Revision): Promise<void> {
    const { installed, sources } = saved.recipe;
    if (installed === undefined || this.findExact(saved)?.library === installed) return;
    const isUpToDate = saved.sources.every(({ unit: { file, tree, computedHeaders } }, i) => {
      const builtMs = modifiedMs(sources[i]?.object ?? '');
      const isOlder = (path: string): boolean => modifiedMs(path) <= builtMs;
      const paths = [file.path, ...tree.headers.keys(), ...computedHeaders.keys()];
      return builtMs <= modifiedMs(installed) && paths.every(isOlder);
    });
    if (isUpToDate) await this.record(saved, installed);
  }

  /** Copies the sources, so that the build has their unsaved edits, and a save meanwhile cannot reach it. */
  order(revision: Revision): BuildOrder {
    const { recipe, sources, folders } = revision;
    const folder = this.cache.scratchPath();
    const root = join(folder, 'sources');
    for (const { unit, places } of sources) {
      const { path, text } = unit.file;
      const tree = withHeaders(unit.tree, unit.computedHeaders);
      writeMirror(tree, root, folders);
      const numbered = lineDirective(1, path) + withMirroredIncludes(text, tree, root);
      mkdirSync(dirname(join(root, path)), { recursive: true });
      writeFileSync(join(root, path), `${places ? withPlaces(numbered, path, places) : numbered}\n`);
    }
    return {
      folder,
      sources: sources.map(({ unit }) => join(root, unit.file.path)),
      cxxFlags: mirroredFlags(recipe.cxxFlags, root),
      cudaFlags: mirroredFlags(buildFlagsOf(recipe), root),
      linkFlags: recipe.linkFlags,
    };
  }

  /** Keeps the library that PyTorch has built in an order's folder. */
  async keep(revision: Revision, folder: string): Promise<ExtensionBuild> {
    const name = `${revision.recipe.name}.so`;
    for (const other of readdirSync(folder))
      if (other !== name) rmSync(join(folder, other), { recursive: true, force: true });
    const key = libraryKey(revision.id);
    const library = join(this.cache.entryFolder(key), name);
    // Another process may have built and loaded the same meanwhile.
    if (!isFile(library)) this.cache.publish(folder, key, {});
    return this.record(revision, library);
  }

  private async record({ id, hostKey, sources }: Revision, library: string): Promise<ExtensionBuild> {
    const bytes = readFileSync(library);
    const build: ExtensionBuild = {
      ...{ library, stamp: stampOf(library), revision: id },
      isSwappable: !UNSEEN_LAUNCHES.some((name) => bytes.includes(`\0${name}\0`)),
      sources: sources.map(({ digest, split }) => ({ digest, device: deviceDigestsOf(split) })),
    };
    for (const key of [id, hostKey])
      await this.cache.withScratch((scratch) => this.cache.publish(scratch, key, build));
    return build;
  }
}

const libraryKey = (revision: string): string => digestOf(['library', revision]);
