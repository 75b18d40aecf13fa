// What a script or a command used on its way to a launch. It need not run again while all that stays the same.
import * as z from 'zod/mini';
import { dependencySchema } from '../../../core/result/result';
import { digestOf } from '../../store/cache';
import { hasChanged } from '../../store/dependencies';
import type { Environment } from '../../system/environment';
import { isFile, readText, type Unsaved } from '../../system/files';

/** What a program reports having used: its modules, other files, and environment variables. */
export const usedSchema = z.object({
  files: z._default(z.array(z.string()), []),
  dependencies: z._default(z.array(dependencySchema), []),
  variables: z._default(z.array(z.string()), []),
});
export type Used = z.infer<typeof usedSchema>;

export const programInputsSchema = z.object({
  modules: z.array(z.object({ path: z.string(), digest: z.string() })),
  dependencies: z.array(dependencySchema),
  variables: z.array(z.string()),
  /** The digest of the variables' values. The values themselves are never stored. */
  variablesDigest: z.string(),
});
export type ProgramInputs = z.infer<typeof programInputsSchema>;

/** What the program sees. A command has no `unsaved`, since it reads its files from the disk. */
export interface ProgramView {
  readonly unsaved: Unsaved | undefined;
  readonly environment: Environment;
}

export function textOf(path: string, unsaved: Unsaved | undefined): string {
  return unsaved?.has(path) || isFile(path) ? readText(path, unsaved) : '';
}

/** The name `*` stands for all variables, except those that a shell changes by itself. */
function digestOfValues(names: readonly string[], environment: Environment): string {
  const all = Object.keys(environment).filter((name) => !/^(?:_|OLDPWD|SHLVL)$/.test(name));
  const used = [...names, ...(names.includes('*') ? all.sort() : [])];
  return digestOf(used.map((name) => [name, environment[name] ?? null]));
}

/** A shell's reads cannot be observed, so every variable that a command or its scripts name counts. */
function variablesNamedIn(words: readonly string[], { dependencies }: Used): string[] {
  const scripts = dependencies.filter(({ file }) => /\.(?:ba|z)?sh$|(?:Makefile|\.mk)$/.test(file));
  return [...words, ...scripts.map(({ file }) => textOf(file, undefined))].flatMap((text) =>
    Array.from(text.matchAll(/\$[{(]?([A-Za-z_]\w*)/g), ([, name = '']) => name),
  );
}

export function inputsOf(
  used: Used,
  words: readonly string[],
  ownFile: string,
  { unsaved, environment }: ProgramView,
): ProgramInputs {
  const variables = [...new Set([...used.variables, ...variablesNamedIn(words, used)])];
  return {
    modules: used.files
      .filter((path) => path !== ownFile)
      .map((path) => ({ path, digest: digestOf(textOf(path, unsaved)) })),
    dependencies: used.dependencies,
    variables,
    variablesDigest: digestOfValues(variables, environment),
  };
}

export function areUnchanged(inputs: ProgramInputs, { unsaved, environment }: ProgramView): boolean {
  return (
    digestOfValues(inputs.variables, environment) === inputs.variablesDigest &&
    inputs.modules.every(({ path, digest }) => digestOf(textOf(path, unsaved)) === digest) &&
    !inputs.dependencies.some((dependency) => hasChanged(dependency))
  );
}
