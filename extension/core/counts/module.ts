// Takes a PTX module apart, so that it can be written again with code between its instructions.
import { placeReader } from '../assembly/ptx';
import type { Place } from '../result/failure';
import { readInstruction, type Instruction } from '../roofline/routines';

export interface Statement extends Instruction {
  readonly text: string;
  /** The predicate that switches it on, such as `%p1` or `!%p1`. */
  readonly guard: string | undefined;
  /** Innermost first. */
  readonly places: readonly Place[];
}

export interface Definition {
  readonly name: string;
  readonly isKernel: boolean;
  /** All that comes before the opening brace. */
  readonly header: string;
  /** A text is a label, a brace or a directive. */
  readonly body: readonly (Statement | string)[];
}

export interface Module {
  /** In their order, and without comments or debugging information. A text is anything but a definition. */
  readonly items: readonly (Definition | string)[];
  /** The state space of each variable. */
  readonly spaces: ReadonlyMap<string, string>;
}

/** A `.loc` keeps its comment, in which Triton names the callers. */
const COMMENT = /("(?:[^"\\\n]|\\.)*"|^[ \t]*\.loc\b.*)|\/\/.*|\/\*[\s\S]*?\*\//gm;
const DEBUGGING = /^\s*\.file\s.*|\.section\s+\.debug\w+\s*\{[^}]*\}|(?<=^\.target .*),\s*debug/gm;
const HEADER =
  /(?:\.(?:visible|weak)\s+)?\.(entry|func)\s+(?:\.attribute\([^)]*\)+\s*)?(?:\([^)]*\)\s*)?([\w$]+)(?:[^;{]|(?<=");)*\{/g;
const TOKEN = /\s*(\.loc\b.*|[{}]|[\w$%]+\s*:(?!:)|[^;]*;)/y;
const VARIABLE = /(?<![\w:])\.(global|shared|local|const)\s+(?:\.\S+\s+|\d+\s+)*([\w$%]+)\s*[[;=]/g;

export const isStatement = (item: Statement | string): item is Statement => typeof item !== 'string';

export function readModule(ptx: string): Module {
  const placesAt = placeReader(ptx);
  const code = ptx.replace(COMMENT, '$1').replace(DEBUGGING, '');
  const items: (Definition | string)[] = [];
  let end = 0;
  for (let match; (HEADER.lastIndex = end), (match = HEADER.exec(code));) {
    items.push(code.slice(end, match.index));
    const body: (Statement | string)[] = [];
    let places: Place[] = [];
    TOKEN.lastIndex = HEADER.lastIndex;
    for (let depth = 1; ;) {
      const [, text] = TOKEN.exec(code) ?? [];
      if (text === undefined) throw new Error(`The PTX of ${match[2] ?? ''} has no end.`);
      if (text === '{') depth++;
      if (text === '}' && --depth === 0) break;
      const located = placesAt(text);
      places = located ?? places;
      if (located) continue;
      const instruction = /^[@a-z].*;$/s.test(text) ? readInstruction(text.slice(0, -1)) : undefined;
      const guard = /^@\s*(!?\s*[\w$%]+)/.exec(text)?.[1];
      body.push(instruction ? { ...instruction, text, guard, places } : text);
    }
    end = TOKEN.lastIndex;
    items.push({ name: match[2] ?? '', isKernel: match[1] === 'entry', header: match[0].slice(0, -1), body });
  }
  items.push(code.slice(end));
  return {
    items,
    spaces: new Map(Array.from(code.matchAll(VARIABLE), ([, space = '', name = '']) => [name, space])),
  };
}

/** Gives a function that says whether a name is declared as a predicate in a definition. */
export function predicatesOf({ body }: Definition): (name: string) => boolean {
  const names = body.flatMap((item) =>
    isStatement(item) ? [] : (/^\.reg\s*\.pred\s+(.*);/s.exec(item)?.[1]?.split(',') ?? []),
  );
  const declared = new Set(names.map((name) => name.trim().replace(/<\d+>/, '<>')));
  return (name) => declared.has(name) || declared.has(name.replace(/\d+$/, '<>'));
}

/** Splits a definition into runs of statements that a thread executes from the first to the last. */
export function segmentsOf({ body }: Definition): Statement[][] {
  const targets = new Set(
    body.flatMap((item) => {
      if (isStatement(item)) return item.parts[0] === 'bra' ? item.operands : [];
      return item.startsWith('.branchtargets') ? (item.match(/[\w$%]+/g) ?? []) : [];
    }),
  );
  const segments: Statement[][] = [[]];
  for (const item of body) {
    if (isStatement(item)) segments.at(-1)?.push(item);
    // A function that is called may end its thread.
    const isBoundary = isStatement(item)
      ? /^(?:bra|brx|ret|exit|call)$/.test(item.parts[0] ?? '')
      : item.endsWith(':') && targets.has(item.slice(0, -1).trim());
    if (isBoundary) segments.push([]);
  }
  return segments.filter((segment) => segment.length > 0);
}
