import { homedir } from 'node:os';
import { basename, dirname, resolve } from 'node:path';
// The package's main entry is UMD, whose own imports esbuild cannot follow.
import { parse, visit, type ParseError } from 'jsonc-parser/lib/esm/main.js';
import * as z from 'zod/mini';
import { LineIndex } from '../../../../../core/source/positions';
import type { Invocation } from './allowedFlags';
import { splitCommand } from './commandLine';
import { readOnce } from './readOnce';

export const MAX_PROPERTIES_BYTES = 1 << 20;
export const MAX_EXPANDED_CHARACTERS = 4 << 20;
const MAX_EXPANSION_DEPTH = 100;
export const MAX_NESTING = 100;

const textsSchema = z.optional(z.union([z.string(), z.array(z.string())]));
const propertiesSchema = z.object({
  env: z.optional(z.record(z.string(), z.catch(textsSchema, undefined))),
  configurations: z.array(
    z.object({
      name: z.optional(z.string()),
      includePath: textsSchema,
      forcedInclude: textsSchema,
      defines: textsSchema,
      compilerArgs: textsSchema,
      cppStandard: textsSchema,
      compileCommands: textsSchema,
    }),
  ),
});
type Texts = z.infer<typeof textsSchema>;

export interface Properties {
  /** The `compile_commands.json` files that it names. */
  readonly databases: readonly string[];
  readonly invocation: Invocation;
}

/** Expands variables. A list gives one text for each value, and an unknown variable gives none. */
function expander(folder: string, env: Record<string, Texts>): (texts: Texts) => string[] {
  const variables = new Map<string, Texts>([
    ...Object.entries(env),
    ['workspaceFolder', folder],
    ['workspaceRoot', folder],
    ['workspaceFolderBasename', basename(folder)],
    ['userHome', homedir()],
  ]);
  let characters = 0;
  const expand = (texts: Texts, depth: number): string[] =>
    [texts ?? []].flat().flatMap((text) => {
      characters += text.length + 1;
      if (depth > MAX_EXPANSION_DEPTH || characters > MAX_EXPANDED_CHARACTERS)
        throw new Error(
          `its variables refer to themselves, or expand to over ${MAX_EXPANDED_CHARACTERS >> 20} MiB`,
        );
      const [written, name] = /\$\{(?:env[:.])?([^{}]*)\}/.exec(text) ?? [];
      if (written === undefined || name === undefined) return text;
      const values = [variables.get(name) ?? process.env[name] ?? []].flat();
      return values.flatMap((value) =>
        expand(
          text.replace(written, () => value),
          depth + 1,
        ),
      );
    });
  return (texts) => expand(texts, 0);
}

/** Limits the nesting, because the parser recurses. */
function requireShallow(text: string): void {
  let depth = 0;
  const enter = (): void => {
    if (++depth > MAX_NESTING) throw new Error(`it nests over ${MAX_NESTING} deep`);
  };
  const leave = (): void => {
    depth--;
  };
  visit(text, { onObjectBegin: enter, onArrayBegin: enter, onObjectEnd: leave, onArrayEnd: leave });
}

/** Reads the Linux configuration of a `.vscode/c_cpp_properties.json`, or else the first. */
export const readProperties = readOnce(MAX_PROPERTIES_BYTES, (text, from): Properties => {
  requireShallow(text);
  const errors: ParseError[] = [];
  const json: unknown = parse(text, errors, { allowTrailingComma: true });
  if (errors[0]) throw new Error(`line ${new LineIndex(text).lineOf(errors[0].offset)} is not JSON`);
  const { data: { env = {}, configurations = [] } = {}, error } = propertiesSchema.safeParse(json);
  const place = error?.issues[0]?.path.join('.') ?? '';
  if (place !== '' && place !== 'configurations') throw new Error(`\`${place}\` has the wrong type`);
  const chosen = configurations.find(({ name = '' }) => /linux/i.test(name)) ?? configurations[0];
  if (!chosen) throw new Error('it has no usable list of configurations');

  const folder = dirname(dirname(from));
  const expand = expander(folder, env);
  const paths = (texts: Texts): string[] =>
    expand(texts)
      .flatMap((path) => path.replaceAll('\\', '/').split(';'))
      .filter(Boolean)
      .map((path) => path.replace(/(^|\/)\*\*?\/?$/, '$1.').replace(/^~(?=\/|$)/, homedir));
  const words = [
    ...paths(chosen.includePath).flatMap((path) => ['-I', path]),
    ...paths(chosen.forcedInclude).flatMap((path) => ['-include', path]),
    ...expand(chosen.defines).flatMap((macro) => ['-D', macro]),
    ...expand(chosen.cppStandard).map((standard) => `-std=${standard}`),
    // An item may hold a flag and its value.
    ...expand(chosen.compilerArgs).flatMap((item) =>
      /^-[\w-]{2,} |^-[IDU] /.test(item) ? splitCommand(item) : item,
    ),
  ];
  return {
    databases: paths(chosen.compileCommands).map((path) => resolve(folder, path)),
    invocation: { from, folder, words, splitsAtCommas: false },
  };
});
