// Splits a translation unit into its host code and its device code, as digests that outlast a process.
import { splitDeviceCode, type SplitCode } from '../../../../core/hostFunction/deviceCode';
import { TooMuchCode } from '../../../../core/source/limits';
import { digestOf } from '../../../store/cache';
import type { TranslationUnit } from '../compile/translationUnit';

type Whole = ReturnType<TranslationUnit['whole']>;

/** A digest of each device function's body, by name. */
export type DeviceDigests = [name: string, digest: string][];

/** A header that only defines a macro does not use it. */
const usesMacro = (text: string, name: string): boolean =>
  text.includes(name) &&
  text.replace(new RegExp(`#\\s*(?:define|ifndef)\\s+${name}\\b`, 'g'), '').includes(name);

/** A program that is too large to take apart counts as host code, for which `sourceDigest` stands. */
export function splitUnit(
  unit: TranslationUnit,
  whole: Whole,
  arch: string,
  sourceDigest: string,
): SplitCode {
  const expansion = unit.expandWhole(whole, arch);
  const read = new Set(expansion?.tokens.map(({ reading }) => reading.file.path));
  const isUsedUnread = (name: string): boolean =>
    [...whole.tree.headers].some(([path, { text }]) => !read.has(path) && usesMacro(text, name));
  try {
    if (expansion) return splitDeviceCode(expansion, isUsedUnread);
  } catch (error) {
    if (!(error instanceof TooMuchCode)) throw error;
  }
  return { declarations: [], paths: new Set(), device: new Map(), host: sourceDigest };
}

/** All that a build of the host code depends on in the unit's files. */
export function hostSideOf({ host, paths }: SplitCode, { tree }: Whole): unknown[] {
  const unread = [...tree.headers].flatMap(([path, { digest }]) => (paths.has(path) ? [] : [path, digest]));
  return [host, unread, tree.optional];
}

export const deviceDigestsOf = ({ device }: SplitCode): DeviceDigests =>
  Array.from(device, ([name, text]) => [name, digestOf(text)]);

/** The device functions and macros that differ from those of a build. */
export function changedSince(built: DeviceDigests, split: SplitCode): string[] {
  const [then, now] = [new Map(built), new Map(deviceDigestsOf(split))];
  return [...then.keys(), ...now.keys()].filter((name) => then.get(name) !== now.get(name));
}
