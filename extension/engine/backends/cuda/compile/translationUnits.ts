import { delimiter, join, resolve } from 'node:path';
import { sortFlags, splitItems, type SortedFlags } from '../../../../core/compile/flags';
import { Failure } from '../../../../core/result/failure';
import type { Settings } from '../../../../core/settings';
import type { File } from '../../../../core/source/preprocessor';
import { isFile } from '../../../system/files';
import { remember } from '../../../system/remembering';
import {
  filesMatching,
  findHeaderFolder,
  includePattern,
  isHeader,
  rootOf,
  type Workspace,
} from '../../../system/workspace';
import { packageIncludeFolders } from '../../../tools/toolchain';
import type { CudaSource } from '../source';
import { buildFlagsOf } from './buildFlags';
import { withOptionsFiles } from './buildSettings/commandLine';
import { TranslationUnit, type SourceSettings } from './translationUnit';

const MAX_INCLUDERS = 12;

/** Relative paths among the flags are taken from `folder`. */
export function flagsOf(
  { flags, includePaths, defines }: Settings,
  folder: string,
): SortedFlags & { files: string[] } {
  const problems: string[] = [];
  const files = new Set<string>();
  // Options files are read here, so that their contents reach the cache keys, NVRTC and the slicer.
  const sorted = sortFlags(withOptionsFiles(splitItems(flags), folder, problems, files));
  if (problems[0] !== undefined) throw new Failure('input', problems[0], 'Correct the flags.');
  return {
    ...sorted,
    files: [...files],
    includePaths: [...includePaths, ...sorted.includePaths].map((path) => resolve(folder, path)),
    defines: [...defines, ...sorted.defines],
  };
}

/** Searches the folders that the host compiler would, before any guess from the workspace. */
function folderInEnvironment(header: string): string | undefined {
  const { CPATH = '', CPLUS_INCLUDE_PATH = '' } = process.env;
  const folders = [CPATH, CPLUS_INCLUDE_PATH].flatMap((list) => list.split(delimiter)).filter(Boolean);
  return folders.map((folder) => resolve(folder)).find((folder) => isFile(join(folder, header)));
}

/** The translation units of the project that a source belongs to. */
export class TranslationUnits {
  private readonly workspace: Workspace;
  private readonly extended = new Map<string, TranslationUnit[]>();
  private readonly known = new Map<string, TranslationUnit>();

  constructor(
    private readonly source: Pick<CudaSource, 'file' | 'unsaved'>,
    private readonly settings: Settings,
    private readonly folder: string,
    private readonly options: {
      /** Whether to reuse the last listing of the workspace, however old. */
      readonly isHurried?: boolean;
      /** The flags of a build that was observed. Nothing is then taken from the workspace or the settings. */
      readonly flags?: SortedFlags;
      /** Whether to leave the interpreter's packages out, for a compile that must be quick. */
      readonly skipsPackages?: boolean;
    } = {},
  ) {
    const listedSinceMs = options.isHurried ? 0 : performance.now();
    this.workspace = { root: rootOf(source.file, folder), listedSinceMs };
  }

  of(file: File): TranslationUnit {
    return remember(this.known, file.path, () => new TranslationUnit(file, this.settingsOf(file.path)));
  }

  /**
   * The same unit with the headers of the interpreter's packages, if it includes any. They are read only for a
   * kernel that needs them, since PyTorch alone has thousands.
   */
  withPackages(plain: TranslationUnit): TranslationUnit[] {
    if (this.options.skipsPackages) return [];
    const { file } = plain;
    return remember(this.extended, file.path, () => {
      const folders = packageIncludeFolders(this.settings.pythonPath, this.folder, process.env);
      const settings = this.settingsOf(file.path);
      const findFolder = (name: string): string | undefined =>
        settings.findFolder(name) ?? folders.find((folder) => isFile(join(folder, name)));
      const unit = new TranslationUnit(file, { ...settings, findFolder });
      return unit.flags.includePaths.length > plain.flags.includePaths.length ? [unit] : [];
    }).filter((unit) => unit !== plain);
  }

  /** The file and the headers of a unit that `of` has given. */
  filesOf(path: string): File[] {
    const translationUnit = this.known.get(path);
    return translationUnit
      ? [
          translationUnit.file,
          ...Array.from(translationUnit.tree.headers, ([own, { text }]) => ({ path: own, text })),
        ]
      : [];
  }

  /** The settings' flags override the build's, and the settings' include paths are searched first. */
  private settingsOf(path: string): SourceSettings {
    const { workspace, source, settings, folder, options } = this;
    const { unsaved } = source;
    if (options.flags)
      return { flags: options.flags, flagFiles: [], problems: [], unsaved, findFolder: folderInEnvironment };
    const { flags: built, from, optionsFiles = [], problems } = buildFlagsOf(path, workspace.root);
    const [theirs, { files, ...own }] = [sortFlags(built), flagsOf(settings, folder)];
    const nameOf = (flag: string): string => flag.replace(/^--?|=.*/gs, '');
    const unless = (all: readonly string[], winners: readonly string[]): string[] =>
      all.filter((flag) => !winners.some((winner) => nameOf(winner) === nameOf(flag)));
    const merged = (part: 'defines' | 'forcedIncludes' | 'nvcc' | 'nvrtc'): string[] => [
      ...unless(theirs[part], own[part]),
      ...own[part],
    ];
    const flags = {
      ...own,
      includePaths: [...own.includePaths, ...theirs.includePaths],
      forcedIncludes: merged('forcedIncludes'),
      defines: merged('defines'),
      nvcc: merged('nvcc'),
      nvrtc: merged('nvrtc'),
    };
    return {
      flags,
      flagFiles: [...files, ...(from === undefined ? [] : [from]), ...optionsFiles],
      problems,
      unsaved,
      findFolder: (name) => folderInEnvironment(name) ?? findHeaderFolder(workspace, name, path),
    };
  }

  /** The other files whose text matches, nearest first. */
  matching(pattern: RegExp): Generator<File> {
    return filesMatching(this.workspace, pattern, this.source.file, this.source.unsaved);
  }

  /** Yields the units that include the header, directly or through other headers. */
  *including(header: string): Generator<TranslationUnit> {
    const headers = new Set([header]);
    for (const inner of headers) {
      for (const file of this.matching(includePattern(inner))) {
        if (!this.of(file).tree.headers.has(header)) continue;
        if (!isHeader(file.path)) yield this.of(file);
        else if (headers.size < MAX_INCLUDERS) headers.add(file.path);
      }
    }
  }
}
