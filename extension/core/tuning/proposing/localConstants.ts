// Copies the macros and constants that a host function uses into it, as constants of its own.
import type { File } from '../../source/preprocessor';
import { spell } from '../../source/tokens';
import { applyEdits, type FileEdit } from '../applying/edits';
import { mayBeShare, roleOf } from './names';
import { integerIn, namesIn, type Constant, type Part, type Program } from './program';

/** The function's file with those copies. Undefined if it uses nothing that could be tuned. */
export function withLocalConstants(launcher: Part, program: Program): File | undefined {
  const { file, declaration, constants: own } = launcher;
  const { constants } = program.reach([launcher]);
  const [open, close] = [declaration.tokens[declaration.bodyAt ?? -1], declaration.tokens.at(-1)];
  // A constant is copied after those that it is computed from.
  const copied = new Set<Constant>();
  const visited = new Set<string>();
  const varying = new Set<string>();
  const visit = (name: string): void => {
    const constant = constants.get(name);
    if (!constant || visited.has(name) || own.includes(constant)) return;
    visited.add(name);
    const used = namesIn(constant.value);
    used.forEach(visit);
    const value = integerIn(constant.value);
    const isTunable = value !== undefined && (roleOf(name) !== 'problem' || mayBeShare(name, value));
    if (isTunable || used.some((each) => varying.has(each))) varying.add(name);
    // A macro that is computed from others follows their copies by itself.
    if (isTunable || (varying.has(name) && constant.file !== undefined)) copied.add(constant);
  };
  for (const name of launcher.uses) visit(name);
  if (copied.size === 0 || open?.text !== '{' || !close) return undefined;
  const macros = [...copied].filter((constant) => constant.file === undefined);
  const before = [
    ...macros.map(({ name }) => `#undef ${name}`),
    ...[...copied].map(({ name, value }) => `const auto ${name} = ${spell(value)};`),
  ];
  const after = macros.map(({ name, value }) => `#define ${name} ${spell(value)}`);
  const insert = (at: number, lines: readonly string[]): FileEdit => ({
    file: file.path,
    start: at,
    end: at,
    text: `\n${lines.join('\n')}\n`,
  });
  return {
    path: file.path,
    text: applyEdits(file.text, [insert(open.end, before), insert(close.start, after)]),
  };
}
