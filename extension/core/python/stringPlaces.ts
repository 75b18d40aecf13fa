// Finds the Python line of each line of a string of CUDA, and writes that into the string as `#line` directives.
// The compilers, the sanitizer and the profiler then all speak of the Python file.
import { groupBy } from '../aggregation';
import type { Origin } from '../protocol/extensions';
import { lineDirective } from '../source/directives';
import { fileKindOf } from '../source/fileKinds';
import { tokenize } from '../source/tokens';
import { valueLinesOf, type ValueLine } from './literals';

export type Place = Origin['site'];

/** Matches are compared over at most this many lines. */
const LONGEST_RUN = 2000;
const MOST_CANDIDATES = 50;
/** A shorter match, such as a lone brace, does not show where the string continues. */
const LEAST_CHARACTERS = 8;
const PLACEHOLDER = /\{[^\s;{}][^;{}]*\}|%(?:\(\w+\))?[\d.]*[sdfr]|\$\{?\w+\}?/;

/** Formatting doubles braces and percent signs, and `dedent` removes spaces. */
const keyOf = (text: string): string => text.replace(/\s/g, '').replace(/([{}%])\1+/g, '$1');

/** The text around a line's placeholders. A line without any has one part. */
const partsOf = (written: string): string[] =>
  written
    .replace(/\{\{|\}\}/g, ' $& ')
    .split(PLACEHOLDER)
    .map(keyOf);

/** Whether a line could be these parts with the placeholders between them filled in. */
function fills(key: string, [first = '', ...others]: readonly string[]): boolean {
  let at = others.length > 0 && key.startsWith(first) ? first.length : -1;
  for (const part of others)
    at = at < 0 || !key.includes(part, at) ? -1 : key.indexOf(part, at) + part.length;
  return at >= 0 && key.endsWith(others.at(-1) ?? '');
}

const wordsOf = (text: string): string[] => text.match(/\w+/g) ?? [];

/** Whether a line could be the written one with some words replaced, as by `replace("DTYPE", "float")`. */
function resembles(line: string, written: string): boolean {
  const [own, theirs] = [new Set(wordsOf(line)), wordsOf(written)];
  const kept = theirs.filter((word) => own.has(word)).length;
  return keyOf(line) === keyOf(written) || (kept > 0 && 2 * kept >= theirs.length);
}

/** A source file that was read into a string is one value. */
const linesOf = (file: string, text: string): ValueLine[] =>
  (fileKindOf(file) ?? 'python') === 'python'
    ? valueLinesOf(text)
    : text.split('\n').map((own, i) => ({ text: own, line: i + 1, isFirst: i === 0 }));

/** A line that no literal has gets the place of the line before it, or that of the call. */
export function placesOf(text: string, { site, modules }: Origin): Place[] {
  const files = Object.keys(modules).sort((a, b) => Number(b === site.file) - Number(a === site.file));
  const written = files.flatMap((file) =>
    linesOf(file, modules[file] ?? '').map((own) => ({
      ...own,
      file,
      key: keyOf(own.text),
      parts: partsOf(own.text),
    })),
  );
  const byKey = groupBy([...written.keys()], (at) => written[at]?.key);
  const templates = [...written.keys()].filter((at) => written[at]?.parts[1] !== undefined);
  const lines = text.split('\n');
  const keys = lines.map(keyOf);
  /** How many characters of a line are those of a literal's line. Undefined if the two do not match. */
  const sharedBy = (i: number, at: number): number | undefined => {
    const [key, { key: own, parts = [] } = {}] = [keys[i], written[at]];
    if (key === undefined || key === own) return key?.length;
    return fills(key, parts) ? parts.join('').length : undefined;
  };
  const isLike = (i: number, at: number): boolean => resembles(lines[i] ?? '', written[at]?.text ?? '');
  /** The same, for all the lines that match from here on. It goes on past a line with replaced words. */
  const weightOf = (i: number, at: number): number => {
    let weight = 0;
    for (let k = 0; k < LONGEST_RUN && i + k < keys.length; k++) {
      const shared = sharedBy(i + k, at + k);
      if (shared === undefined && !isLike(i + k, at + k)) break;
      weight += shared ?? 0;
    }
    return weight;
  };
  const likeliestFor = (i: number): number[] =>
    [...(byKey.get(keys[i]) ?? []), ...templates]
      .filter((at) => sharedBy(i, at) !== undefined)
      .sort((a, b) => (sharedBy(i, b) ?? 0) - (sharedBy(i, a) ?? 0))
      .slice(0, MOST_CANDIDATES);
  let last: number | undefined;
  /** A value's next line is taken unasked. The next value is not, since it may be a twin of the right one. */
  let isSure = false;
  const matches = keys.map((key, i) => {
    const next = last === undefined ? undefined : last + 1;
    const following = written[next ?? -1];
    isSure &&= following?.isFirst === false;
    const isNext = isSure && (following?.key === key || (sharedBy(i, next ?? -1) ?? 0) >= LEAST_CHARACTERS);
    const others = isNext || key === '' ? [] : likeliestFor(i);
    const [best] = [...(next === undefined ? [] : [next]), ...others]
      .filter((at) => sharedBy(i, at) !== undefined || (at === next && isSure && isLike(i, at)))
      .map((at) => ({ at, weight: isNext ? 0 : weightOf(i, at) }))
      .filter(({ at, weight }) => at === next || weight >= LEAST_CHARACTERS)
      .sort((a, b) => b.weight - a.weight);
    isSure ||= best !== undefined && key !== '';
    last = best?.at ?? last;
    return best?.at;
  });
  // A value's first lines may be known only by the line after them.
  for (let i = matches.length - 2; i >= 0; i--) {
    const after = matches[i + 1] ?? 0;
    if (matches[i] === undefined && written[after]?.isFirst === false && isLike(i, after - 1))
      matches[i] = after - 1;
  }
  let place = site;
  return matches.map((at) => {
    const { file, line } = (place = written[at ?? -1] ?? place);
    return { file, line };
  });
}

/** The indices of the lines that start inside a comment, a literal or a directive, where no directive can go. */
function continuedLines(text: string): Set<number> {
  const continued = new Set<number>();
  let [offset, line] = [0, 0];
  for (const { start, end } of tokenize(text)) {
    for (; offset < end; offset++) {
      if (text[offset] !== '\n') continue;
      line++;
      if (offset >= start && offset + 1 < end) continued.add(line);
    }
  }
  return continued;
}

const LINE_DIRECTIVE = /^#line (\d+) "(.*)"$/;

/**
 * Gives the lines of the string at `path` their places. `text` is the string, or a compiler's input that was
 * made from it, whose own `#line` directives say which of the string's lines it has.
 */
export function withPlaces(text: string, path: string, places: readonly Place[]): string {
  const continued = continuedLines(text);
  let own: number | undefined = 1;
  let believed: Place | undefined;
  const lines = text.split('\n');
  return lines
    .map((line, i) => {
      const [, number, file] = LINE_DIRECTIVE.exec(line) ?? [];
      if (number !== undefined) {
        const isOwn = `${line}\n` === lineDirective(Number(number), path);
        [own, believed] = [isOwn ? Number(number) : undefined, { file: file ?? '', line: Number(number) }];
        return line;
      }
      const place = own === undefined ? undefined : places[own++ - 1];
      const isFree = line.trim() !== '' && !continued.has(i) && !lines[i - 1]?.endsWith('\\');
      const isMoved = isFree && place && (place.file !== believed?.file || place.line !== believed.line);
      const now = isMoved ? place : believed;
      believed = now && { file: now.file, line: now.line + 1 };
      return isMoved ? lineDirective(place.line, place.file) + line : line;
    })
    .join('\n');
}
