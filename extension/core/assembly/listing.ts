// A kernel's instructions, each with the source line that it comes from.
import { diffLines } from 'diff';
import type { Place } from '../result/failure';

export const FORMS = ['ptx', 'sass'] as const;
export type Form = (typeof FORMS)[number];

export interface Instruction {
  readonly text: string;
  /** Innermost first: where it was written, then each call that it was inlined at. */
  readonly places: readonly Place[];
  /** In SASS: bytes from the kernel's start, unless it belongs to a function that lies apart. */
  readonly offset?: number | undefined;
}

export interface Listing {
  readonly lines: readonly string[];
  /** For each line, those of its places that are in the user's own files. */
  readonly places: readonly (readonly Place[])[];
}

const MAX_EDITS = 5000;

const nameOf = (path: string): string => path.slice(path.lastIndexOf('/') + 1);

/** A compiler writes what is not ASCII in a path as octal bytes. */
export function unescapePath(path: string): string {
  const encoded = path
    .replaceAll('%', '%25')
    .replace(/\\([0-3][0-7]{2}|.)/g, (_, code: string) =>
      code.length === 3 ? `%${parseInt(code, 8).toString(16).padStart(2, '0')}` : code,
    );
  try {
    return decodeURIComponent(encoded);
  } catch {
    return path;
  }
}

/** Gives those of an instruction's places that are in the user's own files. */
export function ownPlaces(sources: Record<string, string>): (places: readonly Place[]) => Place[] {
  const paths = Object.keys(sources);
  const own = ({ file, line }: Place): Place[] => {
    // Triton's cache may have the same kernel from a copy of the file.
    const isCopy = (path: string): boolean =>
      file.endsWith('.py') && !/\/(?:site|dist)-packages\//.test(file) && nameOf(path) === nameOf(file);
    const path = Object.hasOwn(sources, file) ? file : paths.find(isCopy);
    return path !== undefined && line > 0 ? [{ file: path, line }] : [];
  };
  return (places) => places.flatMap(own);
}

/**
 * Each run of instructions stands under its source line. No line number or address is written, since
 * those would differ everywhere in a diff.
 */
export function listingOf(instructions: readonly Instruction[], sources: Record<string, string>): Listing {
  const texts = new Map(Object.entries(sources).map(([path, text]) => [path, text.split('\n')]));
  const [main = ''] = texts.keys();
  const own = ownPlaces(sources);
  const lines: string[] = [];
  const places: Place[][] = [];
  let last: Place | undefined;
  for (const instruction of instructions) {
    const found = own(instruction.places);
    const [place] = found;
    if (place && (place.file !== last?.file || place.line !== last.line)) {
      const source = texts.get(place.file)?.[place.line - 1]?.trim() ?? '';
      lines.push(`// ${place.file === main ? '' : `${nameOf(place.file)}: `}${source}`);
      places.push(found);
    }
    last = place ?? last;
    lines.push(instruction.text);
    places.push(found);
  }
  return { lines, places };
}

/** By its number in the text that was compiled, each line's number now. One that has changed has none. */
export function survivingLines(compiled: string, now: string): Map<number, number> {
  const lines = new Map<number, number>();
  let [old, current] = [1, 1];
  const changes = diffLines(compiled, now, { ignoreWhitespace: true, maxEditLength: MAX_EDITS }) ?? [];
  for (const { added, removed, count } of changes) {
    for (let i = 0; i < count && !added && !removed; i++) lines.set(old + i, current + i);
    if (!added) old += count;
    if (!removed) current += count;
  }
  return lines;
}
