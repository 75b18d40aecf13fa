// A kernel's instructions, each with the source line that it comes from.
import { diffLines } from 'diff';
import type { Place } from '../result/failure';

export const FORMS = ['ptx', 'sass'] as const;
export type Form = (typeof FORMS)[number];

export interface Instruction {
  readonly text: string;
  /**
   * The source places, innermost first: where the instruction was written, then each call that inlined it.
   */
  readonly places: readonly Place[];
  /**
   * For SASS, the distance in bytes from the kernel's start. Absent in a function that has its own section.
   */
  readonly offset?: number | undefined;
}

export interface Listing {
  readonly lines: readonly string[];
  /** For each line of the listing, its source places in the user's own files. */
  readonly places: readonly (readonly Place[])[];
}

const MAX_EDITS = 5000;

const nameOf = (path: string): string => path.slice(path.lastIndexOf('/') + 1);

/** Decodes a path from a compiler's output, which writes non-ASCII characters as octal bytes. */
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

/** Returns a filter that keeps the places in the user's own files. */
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

/** Maps line numbers in the compiled text to line numbers in the current text. Changed lines are left out. */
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
