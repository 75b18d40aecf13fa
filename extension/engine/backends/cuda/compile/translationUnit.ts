import { existsSync } from 'node:fs';
import { dirname } from 'node:path';
import type { SortedFlags } from '../../../../core/compile/flags';
import { sliceOf, type Slice } from '../../../../core/slice/slice';
import { redefineConstants } from '../../../../core/source/constants';
import type { Declaration } from '../../../../core/source/declarations';
import { lineDirective } from '../../../../core/source/directives';
import {
  preprocess,
  TooMuchCode,
  type Expansion,
  type File,
  type OpenHeader,
} from '../../../../core/source/preprocessor';
import { readText, type Unsaved } from '../../../system/files';
import { remember } from '../../../system/remembering';
import {
  locateHeader,
  readSourceTree,
  SYSTEM_FOLDERS,
  withHeaders,
  withMacros,
  type Header,
  type SourceTree,
} from './sourceTree';

/** Headers larger than this are taken to be a library such as CUTLASS, and are left to the compiler. */
const MAX_READ_BYTES = 3 << 20;

/** What the build and the workspace say about a source file. */
export interface SourceSettings {
  readonly flags: SortedFlags;
  /** The files that gave the flags. */
  readonly flagFiles: readonly string[];
  /** What is wrong with the build's settings. */
  readonly problems: readonly string[];
  readonly unsaved: Unsaved;
  readonly findFolder: (header: string) => string | undefined;
}

/** Whether it is a header of the system or the toolkit, which a copy in the workspace must not replace. */
export function isSystemHeader(name: string): boolean {
  return (
    /^\w+$|^(?:cuda|cub|thrust|nv|cooperative_groups|sys)\/|^(?:cuda|mma|cooperative_groups|float|limits|math|assert|string|std\w+|math_constants|(?:vector|device|driver)_\w+|cuda_(?:runtime\w*|[bf]+p?\d+|pipeline\w*)|cu(?:blas|rand|fft|sparse|Complex)(?:Lt|_v2|_kernel)?)\.h$/.test(
      name,
    ) || SYSTEM_FOLDERS.some((folder) => existsSync(`${folder}/${name}`))
  );
}

/**
 * Whether a folder has its own copy of one of the toolkit's main headers. It then holds a project's wrappers
 * or stand-ins for other vendors' headers, and as an include path it would hide the real ones.
 */
function hidesToolkit(folder: string): boolean {
  const names = ['cuda', 'cuda_runtime', 'cuda_runtime_api', 'cuda_fp16', 'cuda_bf16'];
  const isToolkit = existsSync(`${folder}/driver_types.h`);
  return !isToolkit && names.some((name) => existsSync(`${folder}/${name}.h`));
}

const files = new WeakMap<Header, File>();

/** A source file with its own headers, as its build would have them. */
export class TranslationUnit {
  /** The include paths also have the workspace's folders in which missing headers were found. */
  readonly flags: SortedFlags;
  readonly flagFiles: readonly string[];
  readonly tree: SourceTree;
  readonly problems: readonly string[];
  /** By path, the texts of the headers that were read because a macro names them. */
  readonly computedHeaders = new Map<string, string>();
  private readonly preamble: string;
  private readonly unsaved: Unsaved;
  private readonly isLarge: boolean;

  constructor(
    readonly file: File,
    { flags, flagFiles, problems, unsaved, findFolder }: SourceSettings,
  ) {
    this.flagFiles = flagFiles;
    this.problems = problems;
    this.unsaved = unsaved;
    this.preamble = [
      ...flags.defines.map(
        (define) =>
          `#define ${define.replace(/\s*\n\s*/g, ' ').replace(/=|$/, (equals) => (equals ? ' ' : ' 1'))}\n`,
      ),
      ...flags.forcedIncludes.map((name) => `#include "${name}"\n`),
    ].join('');
    const includePaths = [...flags.includePaths];
    this.tree = readSourceTree(
      file.path,
      this.preamble + file.text,
      includePaths,
      unsaved,
      (name, quoted) => {
        const folder = isSystemHeader(name) ? undefined : findFolder(name);
        if (folder === undefined || (!quoted && hidesToolkit(folder))) return undefined;
        includePaths.push(folder);
        return folder;
      },
    );
    this.flags = { ...flags, includePaths };
    this.isLarge =
      [...this.tree.headers.values()].reduce((sum, { text }) => sum + text.length, 0) > MAX_READ_BYTES;
  }

  /** Gives the compiler's input for the whole unit, with a changed text for one of its files. */
  whole(macros: ReadonlyMap<string, string>, changed: File = this.file): { text: string; tree: SourceTree } {
    const isMain = changed.path === this.file.path;
    const texts = [this.file, ...this.tree.headers.values()].map((each) => each.text);
    const isMacro = (name: string): boolean =>
      texts.some(
        (each) =>
          each.includes(name) &&
          new RegExp(`#\\s*(?:define|if\\w*|elif)\\b[\\s!(]*(?:defined[\\s(]*)?${name}\\b`).test(each),
      );
    const others = [...macros].filter(([name]) => !isMacro(name));
    const constants = redefineConstants(changed.text, new Map(others));
    // A constant that the kernel's own file does not declare may be in one of the project's headers.
    const elsewhere = new Map(others.filter(([name]) => !constants.found.has(name)));
    const headers = [...(elsewhere.size > 0 && !this.isLarge ? this.tree.headers : [])].flatMap(
      ([path, header]) => {
        const { text, found } = redefineConstants(header.text, elsewhere, true);
        for (const name of found) constants.found.add(name);
        return found.size > 0 ? [[path, text] as const] : [];
      },
    );
    const { preamble, text, tree } = withMacros(
      isMain ? constants.text : this.file.text,
      withHeaders(this.tree, headers),
      new Map([...macros].filter(([name]) => !constants.found.has(name))),
      isMain ? undefined : { ...changed, text: constants.text },
    );
    return { text: `${this.preamble}${preamble}${lineDirective(1, this.file.path)}${text}\n`, tree };
  }

  /**
   * Preprocesses it as the host compiler would, or with `arch` as the device compiler would. This and the next
   * two give undefined for endless macros.
   */
  expand(arch?: string): Expansion | undefined {
    return unlessEndless(() => preprocess(this.file, this.opener(this.tree), arch, this.preamble));
  }

  /** Preprocesses it as the device compiler would, with these macros redefined. */
  expandFor(arch: string, macros: ReadonlyMap<string, string>): Expansion | undefined {
    return this.expandWhole(this.whole(macros), arch);
  }

  /** The same for what `whole` gave. */
  expandWhole({ text, tree }: { text: string; tree: SourceTree }, arch: string): Expansion | undefined {
    return unlessEndless(() => preprocess({ path: this.file.path, text }, this.opener(tree), arch));
  }

  /** `tree` has the headers that the slice still includes. */
  slice(
    whole: { text: string; tree: SourceTree },
    arch: string,
    isRoot: (declaration: Declaration) => boolean,
  ): (Slice & { tree: SourceTree }) | undefined {
    const { path } = this.file;
    const isLibrary = (name: string): boolean => this.isLarge && this.locate(name, false, path) !== undefined;
    return unlessEndless(() => {
      const slice = sliceOf(
        preprocess({ path, text: whole.text }, this.opener(whole.tree), arch),
        isRoot,
        isLibrary,
      );
      return {
        ...slice,
        tree: slice.unread.some(isLibrary) ? whole.tree : { ...whole.tree, headers: new Map() },
      };
    });
  }

  private locate(
    name: string,
    quoted: boolean,
    from: string,
    includePaths = this.flags.includePaths,
  ): string | undefined {
    return locateHeader(
      name,
      [...(quoted ? [dirname(from)] : []), ...includePaths, dirname(this.file.path)],
      this.unsaved,
    );
  }

  private opener({ headers }: SourceTree): OpenHeader {
    return (name, quoted, from) => {
      // A library's headers are included with their folder's name, and a project's own mostly are not.
      const isOwn = !this.isLarge || !name.includes('/');
      const path = this.locate(name, quoted, from.path, isOwn ? undefined : []);
      if (path === undefined) return undefined;
      const header = headers.get(path);
      if (!header) {
        const computed = readOrNothing(path, this.unsaved);
        if (computed) this.computedHeaders.set(path, computed.text);
        return computed;
      }
      return remember(files, header, () => ({ path, text: header.text }));
    };
  }
}

/** Reads a header that only a macro names. */
function readOrNothing(path: string, unsaved: Unsaved): File | undefined {
  try {
    return { path, text: readText(path, unsaved) };
  } catch {
    return undefined;
  }
}

function unlessEndless<Value>(compute: () => Value): Value | undefined {
  try {
    return compute();
  } catch (error) {
    if (error instanceof TooMuchCode) return undefined;
    throw error;
  }
}
