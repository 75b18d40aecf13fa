// Looks for signs that an untracked file, such as one that a build generates, has changed since a revision.
import { existsSync } from 'node:fs';
import { basename, dirname, join, relative } from 'node:path';
import { fileKindOf } from '../../../core/source/fileKinds';
import type { Repository } from '../../store/git';
import { foldersAbove, readText } from '../../system/files';

const BUILD_FILE =
  /^(?:CMakeLists\.txt|CMake\w*Presets\.json|(?:GNU)?[Mm]akefile(?:\.\w+)?|meson\.(?:build|options)|meson_options\.txt|setup\.(?:py|cfg)|pyproject\.toml|configure(?:\.ac)?|(?:BUILD|WORKSPACE)(?:\.bazel)?|MODULE\.bazel|\.bazelrc|SCons\w+|xmake\.lua|conanfile\.\w+|vcpkg\.json|(?:build|configure)\w*\.(?:sh|py)|.*\.(?:cmake|mk|make|bzl|ninja|in))$/;
const NOT_FOR_COMPILING = /^(?:MANIFEST|requirements.*|Doxyfile|.*\.pc)\.in$/;
const PROSE =
  /(?:^|\/)(?:docs?\/|(?:README|LICENSE|NOTICE|CHANGELOG|AUTHORS)[^/]*$)|\.(?:md|rst|adoc)(?:\.in)?$/;
const BUILD_FOLDER_MARKS = ['CMakeCache.txt', 'build.ninja', 'config.status', 'compile_commands.json'];

export function isNativeSource(path: string): boolean {
  const kind = fileKindOf(path);
  return kind === 'cuda' || kind === 'cpp';
}

/** A source file's template, such as `config.h.in`, gives no flags and so is not a build file. */
function isBuildFile(name: string): boolean {
  const isTemplate = name.endsWith('.in') && fileKindOf(name.slice(0, -3)) !== undefined;
  return BUILD_FILE.test(name) && !NOT_FOR_COMPILING.test(name) && !isTemplate;
}

/** A file that is missing or is not text counts as empty. */
function textAt(path: string): string {
  try {
    return readText(path);
  } catch {
    return '';
  }
}

/** The file names in a text, with those of the Python modules that it imports. */
function namesIn(text: string): Set<string> {
  const imports = text.match(/^[ \t]*(?:import|from) .*/gm)?.join(' ') ?? '';
  return new Set([
    ...(text.match(/[\w+-]+(?:\.[\w+-]+)*/g) ?? []),
    ...(imports.match(/\w+/g) ?? []).map((module) => `${module}.py`),
  ]);
}

const stemOf = (path: string): string => basename(path).replace(/(?<=.)\..*/, '');

/** The changes since a revision that its baseline does not undo, and what they may have led to. */
export class Causes {
  private constructor(
    private readonly repository: Repository,
    private readonly top: string,
    /** The changed files that a build may read, without the sources that are compared. */
    private readonly changed: readonly string[],
    private readonly isRelevant: (path: string) => boolean,
  ) {}

  /** All paths are real. */
  static async among(
    repository: Repository,
    changed: Iterable<string>,
    compared: ReadonlySet<string>,
  ): Promise<Causes> {
    const top = await repository.top();
    const isRelevant = (path: string): boolean => {
      const inner = relative(top, path);
      const isHidden = /(?:^|\/)\./.test(inner) && !isBuildFile(basename(path));
      return !compared.has(path) && !isHidden && !PROSE.test(inner);
    };
    return new Causes(repository, top, [...changed].filter(isRelevant), isRelevant);
  }

  /** A changed file that says how the project is built. */
  get buildFile(): string | undefined {
    return this.changed.find((path) => isBuildFile(basename(path)));
  }

  get nativeSource(): string | undefined {
    return this.changed.find(isNativeSource);
  }

  /** A changed file that may be read as data. */
  get dataFile(): string | undefined {
    return this.changed.find((path) => fileKindOf(path) === undefined);
  }

  /** Finds a file among these that a build may have generated, and a changed file that affects it. */
  async ofBuilt(paths: readonly string[]): Promise<{ path: string; cause: string } | undefined> {
    const found = await this.ofMade(paths);
    const [path, cause] = [paths.find((each) => this.isInProject(each)), this.buildFile];
    return found ?? (path === undefined || cause === undefined ? undefined : { path, cause });
  }

  /** Finds a file among these that may come from a changed template or script. */
  async ofMade(paths: readonly string[]): Promise<{ path: string; cause: string } | undefined> {
    if (this.changed.length === 0) return undefined;
    for (const path of paths) {
      const cause = this.changed.find((each) => basename(each).startsWith(`${basename(path)}.`));
      if (cause !== undefined) return { path, cause };
    }
    // Installed libraries are left out, because names such as config.h would match by chance.
    const own = paths.filter((path) => this.isInProject(path));
    if (own.length === 0) return undefined;
    const naming = await this.repository.filesWith(own.map((path) => basename(path)));
    const makers = naming.filter(this.isRelevant).map((path) => {
      const text = textAt(path);
      // C++ makes a file only if it has the name in a string, and not in a comment or an #include.
      const strings = (): string =>
        text.match(/^(?![ \t]*(?:#[ \t]*include|\/\/|\*)).*".*/gm)?.join(' ') ?? '';
      return { path, names: namesIn(isNativeSource(path) ? strings() : text) };
    });
    const tracked = (await this.repository.trackedFiles()).filter(this.isRelevant);
    for (const path of own) {
      const name = basename(path);
      const credits =
        textAt(path)
          .match(/^.*generated.*/gim)
          ?.join(' ') ?? '';
      const credited = namesIn(credits);
      const isSource = (each: string): boolean =>
        basename(each) === name ||
        credited.has(basename(each)) ||
        (stemOf(each) === stemOf(path) && fileKindOf(each) === undefined);
      const starts = [
        ...[...tracked, ...this.changed].filter(isSource),
        ...makers.flatMap((maker) => (maker.names.has(name) ? maker.path : [])),
      ];
      const cause = this.firstChangedFrom(starts, tracked);
      if (cause !== undefined) return { path, cause };
    }
    return undefined;
  }

  /** Follows the scripts and data that these files name. A build file names every source, so those are left out. */
  private firstChangedFrom(starts: readonly string[], tracked: readonly string[]): string | undefined {
    const reached = new Set(starts);
    const changed = new Set(this.changed);
    for (const path of reached) {
      if (changed.has(path)) return path;
      const names = namesIn(textAt(path));
      for (const each of tracked)
        if (names.has(basename(each)) && !isNativeSource(each) && !isBuildFile(basename(each)))
          reached.add(each);
    }
    return undefined;
  }

  /** Whether it lies in the checkout, or in a build folder outside it. */
  private isInProject(path: string): boolean {
    return (
      path.startsWith(`${this.top}/`) ||
      foldersAbove(path).some(
        (folder) =>
          folder !== dirname(folder) && BUILD_FOLDER_MARKS.some((mark) => existsSync(join(folder, mark))),
      )
    );
  }
}
