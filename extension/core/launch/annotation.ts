import type { Kernel } from '../source/kernels';
import { spell, tokenize, type Span } from '../source/tokens';
import { readStatements } from './comments';
import { AnnotationError } from '../expression/errors';
import { DEFINE, isVariable } from './names';
import { parseStatement } from './statementParser';
import type { Expression } from '../expression/syntax';
import { isCall, type Assignment, type LaunchStatement, type Statement } from './statements';

/** A name's value, and the shared value that it replaces, if any. */
export interface Definition extends Assignment {
  readonly replaces?: Definition | undefined;
}

/** The shared statements of an annotation, together with those of one case. */
export interface Case {
  readonly name: string | undefined;
  readonly definitions: ReadonlyMap<string, Definition>;
  readonly conditions: readonly Expression[];
  readonly launch: LaunchStatement | undefined;
  readonly errors: readonly AnnotationError[];
}

/** A kernel always has a case. Without an annotation, that case has no launch. */
export function readCases(kernel: Kernel): Case[] {
  const { statements: texts, errors: commentErrors } = readStatements(kernel.comments);
  const parsed = texts.map(({ caseName, tokens }) => {
    try {
      return { caseName, statement: parseStatement(tokens) };
    } catch (error) {
      if (error instanceof AnnotationError) return { caseName, statement: error };
      throw error;
    }
  });
  const of = (name: string | undefined): (Statement | AnnotationError)[] =>
    parsed.filter(({ caseName }) => caseName === name).map(({ statement }) => statement);

  const empty: Case = {
    name: undefined,
    definitions: new Map(),
    conditions: [],
    launch: undefined,
    errors: commentErrors,
  };
  const shared = extend(empty, undefined, of(undefined), kernel);
  const names = new Set(texts.flatMap(({ caseName }) => caseName ?? []));
  return names.size === 0 ? [shared] : [...names].map((name) => extend(shared, name, of(name), kernel));
}

function extend(
  base: Case,
  name: string | undefined,
  statements: readonly (Statement | AnnotationError)[],
  kernel: Kernel,
): Case {
  const definitions = new Map(base.definitions);
  const conditions = [...base.conditions];
  const errors = [...base.errors];
  const assigned = new Set<string>();
  let launch: LaunchStatement | undefined;
  const report = (message: string, span: Span): void => void errors.push(new AnnotationError(message, span));

  for (const statement of statements) {
    if (statement instanceof AnnotationError) {
      errors.push(statement);
    } else if (statement.kind === 'launch') {
      if (launch)
        report('A case has one launch. Name the cases: `@bench[small]`, `@bench[large]`.', statement);
      const namesKernel = statement.name.split('::').at(-1)?.trim() === kernel.name;
      if (isCall(statement) && namesKernel) {
        report(`\`${kernel.name}\` is the kernel, so it needs \`<<<grid, block>>>\`.`, statement.nameSpan);
      } else if (!isCall(statement) && !namesKernel) {
        report(`The kernel below is \`${kernel.name}\`, not \`${statement.name}\`.`, statement.nameSpan);
      }
      launch ??= statement;
    } else if (statement.name === 'where') {
      conditions.push(statement.value);
    } else if (assigned.has(statement.name)) {
      report(`\`${statement.name}\` is already assigned.`, statement.nameSpan);
    } else {
      assigned.add(statement.name);
      definitions.set(statement.name, { ...statement, replaces: definitions.get(statement.name) });
    }
  }
  return { name, definitions, conditions, launch: launch ?? base.launch, errors };
}

/** Reads `name=value` from the command line. */
export function parseOverride(text: string): Assignment {
  const tokens = tokenize(text);
  const statement = parseStatement(tokens);
  if (statement.kind === 'launch') throw new AnnotationError('Expected `name=value`.', statement);
  return statement;
}

/** A case takes a new value for its own variables, and for any name that the language defines. */
export function acceptsOverride(target: Case, name: string): boolean {
  return target.definitions.has(name) || !isVariable(name) || name.startsWith(DEFINE);
}

export function applyOverrides(target: Case, overrides: readonly string[]): Case {
  const definitions = new Map(target.definitions);
  const conditions = [...target.conditions];
  for (const text of overrides) {
    const { name, value } = parseOverride(text);
    if (name !== 'where' && !acceptsOverride(target, name)) continue;
    // An override has no place in the file, so its errors point at the value that it replaces.
    const replaces = definitions.get(name);
    const { start, end } = replaces?.value ?? target.launch ?? { start: 0, end: 0 };
    const tokens = tokenize(`${name} = ${spell(value.tokens)}`).map((token) => ({ ...token, start, end }));
    const assignment = parseStatement(tokens) as Assignment;
    if (name === 'where') conditions.push(assignment.value);
    else definitions.set(name, { ...assignment, replaces });
  }
  return { ...target, definitions, conditions };
}
