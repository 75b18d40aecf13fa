// A launch as the annotation that a user would write, and what was assumed for it.
import { integerRange } from '../compile/scalars';
import { builtinType } from '../compile/types';
import { listWords } from '../result/format';
import type { Inference } from '../result/result';
import { flatten, type Argument } from './arguments';
import type { Recipe } from './buffers';
import { conditionsOn } from './conditions';
import type { Shaped } from './device/footprint';
import { Formulas } from './formulas';
import type { FullSize } from './fullSize';
import type { Goal } from './host/site';
import { choicesIn, dividedBy, type Term } from './machine/terms';
import { templateParametersOf } from './machine/types';
import { sizeOf, type Buffer, type Value } from './machine/values';
import { Refusal } from './refusal';

const WIDTH = 96;

export interface Draft {
  readonly site: Shaped;
  readonly args: readonly Argument[];
  readonly recipes: ReadonlyMap<Buffer, Recipe>;
  /** The contents of `__constant__` and `__device__` variables: a value, or a call such as `rand(9)`. */
  readonly globals: readonly { name: string; value: Argument | string }[];
  readonly pinned: ReadonlySet<Term>;
  readonly fullSize: FullSize | undefined;
  /** The keys of the choices that differ from the code's own values. */
  readonly changed: ReadonlySet<string>;
  /** Whether the run overrode a condition to reach the launch. */
  readonly isForced: boolean;
  /** Whether the code's own values gave the launch, every size and every index. */
  readonly isSettled: boolean;
  readonly assumptions: readonly string[];
}

export interface Written {
  readonly annotation: string;
  readonly assumptions: string[];
  readonly fullSize: Inference['fullSize'];
}

/** The template arguments in angle brackets, or empty if the kernel is not a template. */
export function writeTemplateArguments(
  { kernel, instance }: Goal,
  given: readonly (Value | undefined)[],
  write: (term: Term) => string,
): string {
  if (instance !== undefined) return instance;
  const parameters = templateParametersOf(kernel.syntax);
  const count =
    parameters.findLastIndex(
      ({ fallback, node }, i) => given[i] ?? (!fallback && !node.type.startsWith('variadic')),
    ) + 1;
  const texts = parameters.slice(0, count).map(({ name, isType, node, fallback }, i) => {
    const value = given[i];
    const type = node.fields.type?.text ?? '';
    if (isType && value?.kind === 'type' && value.name !== 'auto') return value.name;
    if (value?.kind === 'function' && value.name) return value.name;
    if (!value && fallback) return fallback.text;
    if (isType || value?.kind !== 'number')
      throw new Refusal(`Its template argument \`${name}\` could not be worked out.`);
    if (type === 'bool') return String(value.value !== 0);
    return builtinType(type) || type === 'auto' || parameters.some((other) => other.name === type)
      ? write(value)
      : `${type}(${value.value})`;
  });
  return texts.length > 0 ? `<${texts.join(', ')}>` : '';
}

/** Joins the pieces into lines that each continue the last. */
function wrap(pieces: readonly string[], separator: string, indent = ''): string[] {
  const lines: string[] = [];
  for (const piece of pieces) {
    const last = lines.pop();
    if (last === undefined) lines.push(piece);
    else if (last.length + piece.length < WIDTH) lines.push(last + separator + piece);
    else lines.push(last, indent + piece);
  }
  return lines;
}

const quoted = (names: readonly string[]): string =>
  listWords([...new Set(names)].map((name) => `\`${name}\``));

export function writeLaunch(
  goal: Goal,
  { site, args, recipes, globals, pinned, fullSize, changed, assumptions }: Draft,
): Written {
  const leaves = flatten([
    ...args,
    ...globals.flatMap(({ value }) => (typeof value === 'string' ? [] : [value])),
  ]);
  const offsets = new Map(
    leaves.flatMap((arg) =>
      arg.kind === 'pointer' && arg.pointer.offset
        ? [
            [
              arg,
              dividedBy(arg.pointer.offset, sizeOf(recipes.get(arg.pointer.buffer)?.element ?? arg.type)),
            ] as const,
          ]
        : [],
    ),
  );
  // The arguments of a given instance are written as they are, so the variables behind them must not change.
  const inTemplate = site.templateArguments.flatMap((value) => (value?.kind === 'number' ? [value] : []));
  const terms = [
    ...(goal.instance === undefined ? inTemplate : []),
    ...[site.grid, site.block, site.cluster ?? [], site.sharedBytes ?? []].flat(),
    ...leaves.flatMap((arg) => (arg.kind === 'number' ? [arg.term] : [])),
    ...offsets.values(),
    ...[...recipes.values()].flatMap(({ count, extra }) => [count, ...extra]),
  ];
  const variables = new Set(terms.flatMap(choicesIn));
  const conditions = conditionsOn(
    variables,
    site.decisions,
    new Set([...pinned, ...(goal.instance === undefined ? [] : inTemplate.flatMap(choicesIn))]),
  );
  const formulas = new Formulas([...terms, ...conditions]);
  const write = (term: Term): string => formulas.write(term);
  const writeSizes = (sizes: readonly Term[]): string => {
    const texts = sizes
      .slice(
        0,
        Math.max(
          sizes.findLastIndex(({ op, value }) => op !== 'literal' || value !== 1),
          0,
        ) + 1,
      )
      .map(write);
    return texts.length > 1 ? `dim3(${texts.join(', ')})` : texts.join();
  };

  const named = new Map<Buffer, string>();
  const writeArgument = (arg: Argument): string => {
    if (arg.kind === 'fields') return `{${arg.fields.map(writeArgument).join(', ')}}`;
    if (arg.kind === 'null') return 'nullptr';
    if (arg.kind === 'number') {
      const type = builtinType(arg.type.name);
      const [low, high] =
        type?.kind === 'scalar' && arg.type.form === 'integer'
          ? integerRange(type.scalar)
          : [-Infinity, Infinity];
      const fits =
        arg.term.value >= low && arg.term.value <= high && !(arg.term.isFloat && arg.type.form === 'integer');
      return fits ? write(arg.term) : `(${arg.type.name})${formulas.write(arg.term, Infinity)}`;
    }
    const { buffer } = arg.pointer;
    const [recipe, offset] = [recipes.get(buffer), offsets.get(arg)];
    if (!recipe || !offset) throw new Refusal(`The buffer for \`${arg.name}\` could not be worked out.`);
    const cast =
      arg.type.inner?.name === 'void' && recipe.element.sizeBytes !== 1 ? `(${recipe.element.name}*)` : '';
    const call = `${cast}${recipe.maker}(${[recipe.count, ...recipe.extra].map(write).join(', ')})`;
    const isShared = leaves.some(
      (other) => other !== arg && other.kind === 'pointer' && other.pointer.buffer === buffer,
    );
    if (isShared && !named.has(buffer)) named.set(buffer, formulas.define(`${recipe.name}_buffer`, call));
    return (named.get(buffer) ?? call) + (offset.value === 0 ? '' : ` + ${formulas.write(offset, 10)}`);
  };

  const { kernel } = goal;
  const instance =
    kernel.name + writeTemplateArguments(goal, site.templateArguments, (term) => formulas.write(term, 9));
  const shared = site.sharedBytes && site.sharedBytes.value > 0 ? [write(site.sharedBytes)] : [];
  const head = `${instance}<<<${[writeSizes(site.grid), writeSizes(site.block), ...shared].join(', ')}>>>(`;
  const texts = args.map(writeArgument).map((text, i) => text + (i < args.length - 1 ? ',' : ')'));
  const settings = [
    ...globals.map(
      ({ name, value }) => `global.${name} = ${typeof value === 'string' ? value : writeArgument(value)}`,
    ),
    ...(site.cluster ? [`cluster = ${writeSizes(site.cluster)}`] : []),
    ...(site.isCooperative ? ['cooperative = true'] : []),
    ...[...new Set(conditions.map(write))].map((text) => `where = ${text}`),
  ];
  const oneLine = head + (texts.join(' ') || ')');
  const lines = [
    ...wrap(
      formulas.definitions.map(({ name, text }) => `${name} = ${text}`),
      '; ',
    ),
    ...wrap(settings, '; '),
    ...(oneLine.length <= WIDTH || texts.length === 0
      ? [oneLine]
      : [head, ...wrap(texts, ' ').map((line) => `    ${line}`)]),
  ];

  const namesOf = (isMeant: (term: Term) => boolean): string[] =>
    [...variables].filter(isMeant).flatMap((term) => formulas.nameOf(term) ?? []);
  const buffersWith = (isMeant: (recipe: Recipe) => boolean): string[] =>
    [...recipes.values()].filter(isMeant).map(({ name }) => name);
  const steered = site.decisions
    .flatMap(({ condition }) => choicesIn(condition))
    .filter(
      ({ choice, name }) => choice?.kind === 'default' && changed.has(choice.key) && !name?.endsWith('_rank'),
    );
  const sentences: [names: string[], sentence: (list: string) => string][] = [
    [
      namesOf(({ choice }) => choice?.kind === 'open'),
      (list) => `The code does not fix ${list}. The values here are chosen.`,
    ],
    [
      steered.map(({ name = '', value }) => `${name} = ${value}`),
      (list) => `The program comes to this launch with ${list}, which is not its default.`,
    ],
    [
      leaves.flatMap((arg) => (arg.kind === 'number' && arg.isMadeUp ? [arg.name] : [])),
      (list) => `1.0 stands in for ${list}.`,
    ],
    [
      buffersWith(({ isSizedByUse }) => isSizedByUse),
      (list) => `No allocation was seen for ${list}. The length is what the kernel touches.`,
    ],
    [
      buffersWith(({ guess }) => guess === 'indices'),
      (list) => `The indices in ${list} are valid but random, which may be slower than the real ones.`,
    ],
    [
      [
        ...buffersWith(({ maker, guess }) => maker === 'rand' || guess === 'integers'),
        ...globals.flatMap(({ name, value }) => (typeof value === 'string' ? [name] : [])),
      ],
      (list) => `The values in ${list} are random, and not the program's.`,
    ],
  ];
  const set = Array.from(
    fullSize?.values ?? [],
    ([term, value]) => `${formulas.nameOf(term) ?? ''}=${value}`,
  );
  return {
    fullSize: fullSize && { set: [...new Set(set)], blocks: fullSize.blocks },
    annotation: lines.map((line) => `// @bench ${line}`).join('\n'),
    assumptions: [
      ...assumptions,
      ...sentences.flatMap(([names, sentence]) => (names.length > 0 ? [sentence(quoted(names))] : [])),
    ],
  };
}
