// Finds the words that tell apart kernels which have the same short name.
import { groupBy } from '../aggregation';
import { mangledPiece } from './mangling';
import { lastPart, parseSignature, SCOPE, type Signature } from './signature';

/** A full name, read as far as `at`. */
interface Cursor {
  readonly text: string;
  readonly form: Signature['form'];
  at: number;
  readonly words: string[];
}

/** Limits the work that is spent on any one name. */
const MAX_ROUNDS = 12;
const MAX_WORD_LENGTH = 28;
/** If words share a longer prefix than this, they are shown from nearer to their difference. */
const MAX_SHARED_LENGTH = 20;
const BLOCK_LENGTH = 256;

const PLAIN_WORD = /[^A-Za-z\d]{0,8}[A-Za-z\d]{0,28}/y;
const CPP_WORD = new RegExp(
  String.raw`\W{0,8}?(?:(?:unsigned |signed |long (?=long))*(?:${SCOPE}){0,12}[-#]?\w{1,60})|\W{0,8}`,
  'y',
);

/** How many characters all the names share from their cursors on. It compares whole slices, which is fast. */
function sharedLength(cursors: readonly Cursor[]): number {
  const first = cursors[0]!;
  let length = first.text.length - first.at;
  for (const { text, at } of cursors) {
    const agrees = (from: number, to: number): boolean =>
      text.slice(at + from, at + to) === first.text.slice(first.at + from, first.at + to);
    if (agrees(0, length)) continue;
    let same = 0;
    while (same + BLOCK_LENGTH < length && agrees(same, same + BLOCK_LENGTH)) same += BLOCK_LENGTH;
    while (text.charCodeAt(at + same) === first.text.charCodeAt(first.at + same)) same++;
    length = same;
  }
  return length;
}

/** How far all cursors can advance without entering the word in which the names differ. */
function distanceToWord(cursors: readonly Cursor[]): number {
  const shared = sharedLength(cursors);
  const { text, at, form } = cursors[0]!;
  if (form === 'mangled') {
    let start = at;
    // A piece that ends at the difference may continue in another name, so it is not skipped.
    for (let end; start < text.length && (end = mangledPiece(text, start).end) < at + shared;) start = end;
    return start - at;
  }
  const letter = form === 'plain' ? /[A-Za-z\d]/ : /\w/;
  if (!cursors.some((cursor) => letter.test(cursor.text.charAt(cursor.at + shared)))) return shared;
  const before = text.slice(Math.max(at, at + shared - MAX_SHARED_LENGTH - 1), at + shared);
  const starts = form === 'plain' ? [/[A-Za-z\d]*$/] : [/(?:unsigned |[-#])?\w*$/, /[A-Za-z\d]*$/];
  const lengths = [...starts, /\d*$/].map((start) => start.exec(before)![0].length);
  return shared - (lengths.find((length) => length <= MAX_SHARED_LENGTH) ?? 0);
}

/**
 * Reads the next word, with its namespaces and the punctuation before it. Returns '' at the end of the name.
 */
function readWord(cursor: Cursor): string {
  const { text, form } = cursor;
  if (form === 'mangled') {
    for (let marks = ''; ;) {
      const piece = mangledPiece(text, cursor.at);
      cursor.at = piece.end;
      if (piece.kind !== 'mark') return piece.text;
      marks += piece.text;
      if (piece.text === '' || marks.length > 12) return '';
    }
  }
  const pattern = form === 'plain' ? PLAIN_WORD : CPP_WORD;
  pattern.lastIndex = cursor.at;
  const word = pattern.exec(text)?.[0] ?? '';
  cursor.at += word.length;
  return word;
}

/** Ways to show a word, from the shortest: its own name, the namespace that differs, and all of it. */
const SPELLINGS: readonly ((word: string) => string)[] = [
  (word) => /[-#]?\w[\w ]*$/.exec(lastPart(word))?.[0] ?? '',
  (word) => /\w[\w ]*/.exec(word)?.[0] ?? '',
  (word) => word.trim(),
];

/** Each word in the first spelling that no other word shares. */
function spell(words: readonly string[]): Map<string, string> {
  const spelled = new Map<string, string>();
  let open = words;
  for (const spelling of SPELLINGS) {
    const alike = [...groupBy(open, spelling)];
    for (const [text, own] of alike) for (const word of own) spelled.set(word, text);
    open = alike.flatMap(([, own]) => (own.length > 1 ? own : []));
  }
  return spelled;
}

const isLambdaNumber = (word: string): boolean => /#\d+$/.test(word);

/**
 * Gives each name the word at which the names first differ, then recurses among names that share that word.
 */
function separate(cursors: readonly Cursor[], round: number, skipsLambdas: boolean): void {
  if (cursors.length < 2 || round === MAX_ROUNDS) return;
  const distance = distanceToWord(cursors);
  for (const cursor of cursors) cursor.at += distance;
  const byWord = groupBy(cursors, readWord);
  const words = [...byWord.keys()];
  if (words.length === 1 || (skipsLambdas && words.every(isLambdaNumber))) {
    separate(cursors, round + 1, skipsLambdas);
    return;
  }
  const spelled = spell(words);
  const isTelling = new Set(spelled.values()).size > 1;
  for (const [word, text] of spelled) {
    const alike = byWord.get(word)!;
    const shown = text.length > MAX_WORD_LENGTH ? `${text.slice(0, MAX_WORD_LENGTH - 1)}…` : text;
    if (isTelling && shown !== '') for (const cursor of alike) cursor.words.push(shown.replace(/\s+/g, ' '));
    separate(alike, round + 1, skipsLambdas);
  }
}

/** For each full name, the words that set it apart from the others, in order. They may not make it unique. */
export function differences(names: readonly string[]): string[][] {
  const signatures = names.map(parseSignature);
  const words = names.map((): string[] => []);
  const separateAll = (members: readonly number[], skipsLambdas: boolean): void => {
    const cursors = members.map((i): Cursor => {
      const { form, start } = signatures[i]!;
      return { text: names[i]!, form, at: start, words: (words[i] = []) };
    });
    for (const alike of groupBy(cursors, ({ form }) => form).values()) separate(alike, 0, skipsLambdas);
  };
  // PyTorch has a lambda for each data type. The type follows the lambda's number and says more.
  separateAll([...names.keys()], true);
  for (const alike of groupBy(names.keys(), (i) => words[i]!.join()).values()) {
    if (alike.length === 1) continue;
    const known = words[alike[0]!]!;
    separateAll(alike, false);
    for (const i of alike) words[i] = [...new Set([...known, ...words[i]!])];
  }
  return words.map((own, i) => own.filter((word) => word !== signatures[i]!.own));
}
