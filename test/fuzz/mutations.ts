import type { Random } from './random';

/** Bytes are held as Latin-1 text, which has a character for each. */
export interface Material {
  readonly samples: readonly string[];
  /** Pieces of the format that the samples may lack. */
  readonly words: readonly string[];
}

type Mutation = (text: string, random: Random, material: Material) => string;

/** Enough for quadratic time to take seconds, and for recursion to run out of stack. */
const FLOOD_BYTES = 200_000;

const NUMBERS =
  '0 -1 1 0.5 255 65536 2147483648 4294967296 9007199254740993 18446744073709551616 1e308 1e999 -1e308 1e-320'.split(
    ' ',
  );
const VALUES = [...NUMBERS, 'null', 'true', '""', '"x"', '"__proto__"', '"constructor"', '[]', '{}', '[[]]'];
const BRACKETS = ['()', '[]', '{}', '<>'];

export const numbered = (count: number, piece: (i: number) => string): string =>
  Array.from({ length: count }, (_, i) => piece(i)).join('');

const replace = (text: string, at: number, length: number, piece: string): string =>
  text.slice(0, at) + piece + text.slice(at + length);

/** Half of the places are in an annotation or a directive, if there is one, since those have languages of their own. */
function placeIn(text: string, random: Random): number {
  const at = random.below(text.length + 1);
  const marker = random.below(2) ? text.indexOf(random.pick(['@bench', '@bench', '\n#']), at >> 1) : -1;
  return marker < 0 ? at : Math.min(marker + 6 + random.below(50), text.length);
}

function pieceOf(random: Random, { samples, words }: Material): string {
  if (random.below(3) > 0) return random.pick(words);
  const sample = random.pick(samples);
  const at = placeIn(sample, random);
  return sample.slice(at, at + 1 + random.below(random.pick([4, 30, 300])));
}

const replacingNext =
  (pattern: RegExp, choices: readonly string[]): Mutation =>
  (text, random) => {
    const at = placeIn(text, random);
    const found = pattern.exec(text.slice(at, at + 500));
    return found ? replace(text, at + found.index, found[0].length, random.pick(choices)) : text;
  };

const EDITS: readonly Mutation[] = [
  (text, random) => replace(text, placeIn(text, random), 1, String.fromCharCode(random.below(256))),
  (text, random) => replace(text, placeIn(text, random), 1 + random.below(random.pick([2, 20, 400])), ''),
  (text, random, material) => replace(text, placeIn(text, random), 0, pieceOf(random, material)),
  (text, random, material) =>
    replace(text, placeIn(text, random), random.below(8), pieceOf(random, material)),
  (text, random) => (random.below(4) ? text : text.slice(0, placeIn(text, random))),
  replacingNext(/\d+(?:\.\d+)?/, NUMBERS),
  replacingNext(/(?<=: ?)(?:"[^"]*"|[\w.-]+)/, VALUES),
];

/** `@@` in a word becomes its number, and `@<` the one before, which makes distinct names and chains of them. */
const FLOODS: readonly Mutation[] = [
  (text, random, material) => {
    const piece = pieceOf(random, material) + (random.below(2) ? pieceOf(random, material) : '') || ' ';
    const flood = numbered(Math.ceil(FLOOD_BYTES / piece.length), (i) =>
      piece.replaceAll('@@', String(i + 1)).replaceAll('@<', String(i)),
    );
    return replace(text, placeIn(text, random), 0, flood);
  },
  (text, random, material) => {
    const [opener = '', closer = ''] = random.pick(BRACKETS);
    const head = (random.below(2) ? pieceOf(random, material) : '') + opener;
    const depth = Math.ceil(FLOOD_BYTES / (head.length + 1) / random.pick([1, 100]));
    return replace(text, placeIn(text, random), 0, `${head.repeat(depth)}1${closer.repeat(depth)}`);
  },
];

/** A sample with a few edits. With `mayFlood`, one in 20 also gets a piece that repeats or nests without measure. */
export function mutate(random: Random, material: Material, mayFlood: boolean): string {
  let text = random.pick(material.samples);
  for (let count = 1 + random.below(random.pick([1, 4, 12])); count > 0; count--)
    text = random.pick(EDITS)(text, random, material);
  return mayFlood && random.below(20) === 0 ? random.pick(FLOODS)(text, random, material) : text;
}
