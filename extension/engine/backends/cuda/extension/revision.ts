// The sources of a PyTorch extension as they are at one moment.
import { dirname, join } from 'node:path';
import type { SplitCode } from '../../../../core/hostFunction/deviceCode';
import type { Recipe } from '../../../../core/protocol/extensions';
import { placesOf, type Place } from '../../../../core/python/stringPlaces';
import type { Dependency } from '../../../../core/result/result';
import type { File } from '../../../../core/source/preprocessor';
import { digestOf } from '../../../store/cache';
import type { Conditions } from '../../../system/conditions';
import { readText, stampOf, type Unsaved } from '../../../system/files';
import type { TranslationUnit } from '../compile/translationUnit';
import { TranslationUnits } from '../compile/translationUnits';
import { hostSideOf, splitUnit } from '../hostFunction/splitting';
import { archOf, nvccFlagsOf, sourceFlagsOf } from './flags';

/** One file or string that is compiled, with its headers. */
export interface ExtensionSource {
  readonly unit: TranslationUnit;
  readonly around: (skipsPackages: boolean) => TranslationUnits;
  readonly split: SplitCode;
  /** It changes with any character, and with any line's place. */
  readonly digest: string;
  readonly hostDigest: string;
  /** Present for a string. */
  readonly places: readonly Place[] | undefined;
}

/** The stamps of the objects and static libraries that the flags name. */
function linkedStamps(flags: readonly string[]): string[] {
  const valuesOf = (start: string): string[] =>
    flags.flatMap((flag) => (flag.startsWith(start) ? flag.slice(start.length) : []));
  const searched = valuesOf('-L').flatMap((folder) =>
    valuesOf('-l').map((name) => join(folder, `lib${name}.a`)),
  );
  return [...flags.filter((flag) => /\.[ao]$/.test(flag)), ...searched].map(stampOf);
}

export class Revision {
  readonly id: string;
  /** The same for all revisions that differ only in their device code. */
  readonly hostKey: string;
  readonly arch: string;
  readonly unsaved: Unsaved;
  readonly sources: readonly ExtensionSource[];
  /** The files that it was read from, without its strings. */
  readonly files: readonly (File & Pick<Dependency, 'stamp'>)[];

  constructor(
    readonly recipe: Recipe,
    { settings, folder }: Conditions,
  ) {
    const { name, sources, origin, python, tools, cxxFlags, cudaFlags, linkFlags } = recipe;
    const strings = sources.flatMap(({ path, text }) => (text === undefined ? [] : [[path, text] as const]));
    const unsaved = (this.unsaved = new Map([...Object.entries(recipe.unsaved), ...strings]));
    const arch = (this.arch = archOf(recipe));
    const files = new Map<string, Revision['files'][number]>();
    this.sources = sources.map(({ path, text: given }) => {
      const stamp = stampOf(path);
      const file = { path, text: readText(path, unsaved) };
      const flags = sourceFlagsOf(path.endsWith('.cu') ? nvccFlagsOf(recipe) : cxxFlags);
      const own = { ...flags, defines: [`TORCH_EXTENSION_NAME=${name}`, ...flags.defines] };
      const around = (skipsPackages: boolean): TranslationUnits =>
        new TranslationUnits({ file: path, unsaved }, { ...settings, pythonPath: python }, folder, {
          flags: own,
          skipsPackages,
        });
      const unit = around(true).of(file);
      const whole = unit.whole(new Map());
      if (given === undefined) files.set(path, { ...file, stamp });
      for (const [header, { text, stamp: read }] of unit.tree.headers)
        files.set(header, { path: header, text, stamp: read ?? stampOf(header) });
      const places = given !== undefined && origin ? placesOf(file.text, origin) : undefined;
      const headers = Array.from(unit.tree.headers, ([header, { digest }]) => [header, digest]);
      // Host code has no lines that a tool could report, so a string of it may move freely.
      const named = digestOf([whole.text, headers, file.text.includes('__global__') && places]);
      const split = splitUnit(unit, whole, arch, named);
      // Only the split finds the headers that a macro names.
      const digest = digestOf([named, [...unit.computedHeaders]]);
      for (const [header, text] of unit.computedHeaders)
        files.set(header, { path: header, text, stamp: stampOf(header) });
      return { unit, around, split, digest, places, hostDigest: digestOf([path, hostSideOf(split, whole)]) };
    });
    this.files = [...files.values()];
    this.hostKey = digestOf([
      ...['extension', name, tools, arch, cxxFlags, cudaFlags, linkFlags, linkedStamps(linkFlags)],
      this.sources.map(({ hostDigest }) => hostDigest),
    ]);
    this.id = digestOf([this.hostKey, this.sources.map(({ digest }) => digest)]);
  }

  /** The folders that the compilers search, as far as they hold the user's own files. */
  get folders(): string[] {
    return [
      ...new Set(this.sources.flatMap(({ unit }) => [dirname(unit.file.path), ...unit.flags.includePaths])),
    ];
  }
}
