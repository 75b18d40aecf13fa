// A kernel that the runner cannot launch alone borrows the annotation of a function that launches it.
import { isAnnotation, isReservedName, readPythonCases, type PythonCase } from './annotation';
import type { PythonIndex, PythonKernel } from './kernels';
import { piecesOf, type Line } from './lines';

/** The words of some code that are no attributes. */
const namesIn = (words: readonly string[]): string[] =>
  words.filter((word, i) => /^[\p{L}_]/u.test(word) && words[i - 1] !== '.');

/** The plain names that a line assigns. */
const assignedBy = ({ code }: Line): string[] =>
  namesIn(/^([\p{L}\p{N}_ ,]+?) (?::[^=]*)?= /u.exec(code)?.[1]?.split(' ') ?? []);

/** Maps each name to the top-level functions, classes and variables whose code mentions it. */
function usersIn(lines: readonly Line[]): Map<string, Set<string>> {
  const users = new Map<string, Set<string>>();
  let outer: { name: string; indent: number; locals: Set<string> } | undefined;
  for (const line of lines) {
    if (outer && line.indent <= outer.indent) outer = undefined;
    const [, name, parameters] = /^(?:def|async def|class) (\S+)(?: (\(.*?\)))?/.exec(line.code) ?? [];
    if (name !== undefined) outer ??= { name, indent: line.indent, locals: new Set() };
    const declared = line.code.startsWith('class ') ? [] : (parameters?.match(/(?<=[(,*] )\w+/g) ?? []);
    const assigned = assignedBy(line);
    for (const local of [...declared, ...assigned]) outer?.locals.add(local);
    for (const used of namesIn(line.code.split(' '))) {
      if (outer?.locals.has(used)) continue;
      for (const user of outer ? [outer.name] : assigned.slice(0, 8))
        users.set(used, (users.get(used) ?? new Set<string>()).add(user));
    }
  }
  return users;
}

/** The file's names that a case's call mentions, itself or through the variables of its set-up. */
function namesCalledBy({ statements, launch }: PythonCase): Set<string> {
  const namesOf = (text: string): string[] => namesIn(Array.from(piecesOf(text), (piece) => piece.text));
  const called = new Set(namesOf(launch?.text ?? ''));
  for (const { text, names } of statements.toReversed()) {
    if (!names.some((name) => called.has(name) && !isReservedName(name))) continue;
    for (const name of namesOf(text)) called.add(name);
    for (const name of names) called.delete(name);
  }
  return called;
}

interface Lending {
  readonly lenders: readonly { each: PythonCase; called: Set<string> }[][];
  readonly users: ReadonlyMap<string, Set<string>>;
}

/** Each kernel of a file asks, so the file is read only once. */
const lendings = new WeakMap<PythonIndex, Lending>();

function lendingOf({ kernels, lines }: PythonIndex): Lending {
  const lenders = kernels
    .filter(({ comments }) => comments.some(isAnnotation))
    .map(({ comments }) => readPythonCases(comments).map((each) => ({ each, called: namesCalledBy(each) })));
  return { lenders, users: usersIn(lenders.length > 0 ? lines : []) };
}

/**
 * The cases of the annotated function whose call leads to one of these top-level names in the fewest steps.
 * Names are only followed, so whether the call launches the kernel shows when it runs.
 */
export function borrowedCases(index: PythonIndex, names: readonly string[]): PythonCase[] {
  const { lenders, users } = lendings.get(index) ?? lendingOf(index);
  lendings.set(index, { lenders, users });
  // A set's iterator also visits what is added meanwhile, so the nearest names come first.
  const reaching = new Set(names);
  for (const name of reaching) for (const user of users.get(name) ?? []) reaching.add(user);
  for (const name of reaching) {
    const lender = lenders.find((cases) => cases.some(({ called }) => called.has(name)));
    if (lender)
      return lender.flatMap(({ each, called }) => ([...called].some((one) => reaching.has(one)) ? each : []));
  }
  return [];
}

/** A kernel's own cases, or else those that it borrows. */
export function casesOf(index: PythonIndex, { comments, reachedBy }: PythonKernel): PythonCase[] {
  const borrowed = reachedBy && !comments.some(isAnnotation) ? borrowedCases(index, reachedBy) : [];
  return borrowed.length > 0 ? borrowed : readPythonCases(comments);
}
