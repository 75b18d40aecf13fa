// Checks a launch site, and completes it with buffers and constant memory.
import { MAX_BLOCK_THREADS } from '../gpu/occupancy';
import { isForDevice } from '../source/declarations';
import { choicesOf, flatten, laneOf, parameterTypes, toArgument, toValue, type Argument } from './arguments';
import { Buffers } from './buffers';
import type { Entity } from './parsing/module';
import { MAX_WORK, type Shaped } from './device/footprint';
import { fullSizeOf } from './fullSize';
import type { HostInterpreter } from './host/interpreter';
import type { Goal, Site } from './host/site';
import { lookUp } from './machine/names';
import { choicesIn, combine, dividesBy, literal, valueWith, type Term } from './machine/terms';
import { ANY, UNKNOWN, type Type, type Value } from './machine/values';
import { Refusal, TooLarge } from './refusal';
import type { Draft } from './writing';

const MAX_GRID = [2 ** 31 - 1, 65535, 65535];
const MAX_THREAD_WORK = 4e7;
const FEW_REPEATS = 16;
const BORDER = 3;
/** A convolution has as many independent numbers. More are strides and extents, which must agree. */
const MAX_OPEN_INTEGERS = 9;

const isOpen = ({ choice }: Term): boolean => choice?.kind === 'open';

/** The device variables that the kernel and its callees name. */
function variablesUsedBy(kernel: Entity): Entity[] {
  const reached = new Set([kernel]);
  for (const { words, declaration } of reached) {
    if (declaration.kind === 'variable') continue;
    for (const word of words)
      for (const entity of kernel.module.named(word))
        if (/__device__|__constant__|__managed__/.test([...entity.declaration.specifiers].join()))
          reached.add(entity);
  }
  return [...reached].filter(({ declaration }) => declaration.kind === 'variable');
}

/** The buffer call that fills an array whose values the host code does not list. */
function fillingOf(type: Type, set: Value | undefined): string | undefined {
  const { length } = type;
  const contents = set?.kind === 'pointer' ? set.buffer.contents : undefined;
  if (length === undefined) return undefined;
  if (laneOf(type)?.form === 'float') return `rand(${length})`;
  return contents?.kind === 'random' ? `randint(${length}, ${contents.low}, ${contents.high})` : undefined;
}

function globalsOf(host: HostInterpreter, { symbols }: Site): Draft['globals'] {
  const { kernel } = host.goal;
  return variablesUsedBy(kernel).flatMap((entity) =>
    entity.declaration.names.flatMap((name): Draft['globals'] => {
      const { specifiers, tokens } = entity.declaration;
      const set = symbols.get(name);
      const isSetByHost = kernel.module.functions.some(
        (other) =>
          !isForDevice(other.declaration) &&
          other.words.has(name) &&
          (specifiers.has('__managed__') ||
            [...other.words].some((word) => /ToSymbol|SymbolAddress/.test(word))),
      );
      if (!set && isSetByHost && !specifiers.has('__constant__'))
        throw new Refusal(`What the host puts in \`${name}\` could not be worked out.`);
      if (!set && (!specifiers.has('__constant__') || tokens.some(({ text }) => text === '='))) return [];
      const type = lookUp(host, name, host.homeOf(entity))?.type ?? ANY;
      const filling =
        type.form === 'array' && type.inner?.form !== 'array' ? fillingOf(type, set) : undefined;
      if (filling !== undefined) return [{ name, value: filling }];
      const value = toArgument(name, type, set ?? UNKNOWN);
      if (flatten([value]).some(({ kind }) => kind === 'pointer'))
        throw new Refusal(`\`${name}\` holds a pointer.`);
      return [{ name, value }];
    }),
  );
}

function checkShape({ choices, goal: { limits } }: HostInterpreter, site: Site): Shaped {
  const { grid, block, sharedBytes } = site;
  if (!grid || !block || !sharedBytes)
    throw new Refusal(`Its ${!grid ? 'grid' : !block ? 'block' : 'shared memory'} could not be worked out.`);
  if (grid.some((size) => isOpen(size) && /grid|blocks/i.test(size.name ?? '')))
    throw new Refusal('Its grid is left to a caller that was not found.');
  const limited: [Term, number][] = [
    [combine('*', literal(1), ...block), MAX_BLOCK_THREADS],
    [sharedBytes, limits?.maxSharedBytesPerBlock ?? Infinity],
  ];
  for (const [term, most] of limited) {
    if (choicesIn(term).some(isOpen)) choices.want(combine('<=', term, literal(most)), true);
    if (term.value > most) throw new TooLarge('Its block or its shared memory would be too large.');
  }
  if (grid.some(({ value }, i) => value > (MAX_GRID[i] ?? 0)))
    throw new TooLarge('Its grid would be too large.');
  if ([...grid, ...block].some(({ value }) => value < 1))
    throw new TooLarge('Its grid or its block would be empty.');
  return { ...site, grid, block };
}

function argumentsOf(host: HostInterpreter, site: Site): Argument[] {
  const parameters = parameterTypes(host, host.goal, site.templateArguments);
  if (
    site.args.length > parameters.length ||
    parameters.slice(site.args.length).some(({ isOptional }) => !isOptional)
  )
    throw new Refusal('Its arguments could not be matched with its parameters.');
  return site.args.map((value, i) =>
    toArgument(parameters[i]?.name ?? '', parameters[i]?.type ?? ANY, value),
  );
}

/** Throws `Refusal`, or `Retry` after changing a choice. */
export function draftOf(host: HostInterpreter, found: Site, assumptions: readonly string[]): Draft {
  const goal: Goal = host.goal;
  const args = argumentsOf(host, found);
  const site = { ...checkShape(host, found), args: args.map(toValue) };
  const geometry = [...site.grid, ...site.block].flatMap(choicesIn);
  const variables = [
    ...new Set([
      ...geometry,
      ...choicesOf(args),
      ...site.templateArguments.flatMap((value) => (value?.kind === 'number' ? choicesIn(value) : [])),
    ]),
  ];
  const sizes = variables.filter((term) => isOpen(term) && !term.isFloat && term.value > 1);

  const forced = site.decisions.filter(({ forcedAt }) => forcedAt);
  if (forced.some(({ condition }) => choicesIn(condition).some((term) => variables.includes(term))))
    throw new TooLarge('The code does not come to its launch with the values that were tried.');
  const stride = sizes.find(
    ({ name = '' }) =>
      /pitch/i.test(name) ||
      (/stride/i.test(name) && sizes.filter((other) => !/stride/i.test(other.name ?? '')).length > 2),
  );
  if (stride) throw new Refusal(`\`${stride.name ?? ''}\` depends on a layout that only its caller knows.`);
  const openCount = new Set(choicesOf(args).filter((term) => isOpen(term) && !term.isFloat)).size;
  if (openCount > MAX_OPEN_INTEGERS)
    throw new Refusal(
      `The code leaves ${openCount} of its integers to a caller, who alone knows how they fit together.`,
    );
  // A size that divides the work is a count of parts, and the value that suits a size would leave a crumb.
  const amounts = [
    ...site.grid,
    ...flatten(args).flatMap((arg) =>
      arg.kind === 'pointer' ? (arg.pointer.buffer.bytes ?? []) : arg.kind === 'number' ? arg.term : [],
    ),
  ];
  const divisor = sizes.find(
    ({ choice, value }) =>
      choice &&
      value === host.choices.size &&
      amounts.some(
        (amount) =>
          !amount.isFloat &&
          dividesBy(amount, choice.key) &&
          valueWith(amount, new Map([[choice.key, 1]])) > amount.value,
      ),
  );
  if (divisor)
    throw new Refusal(`\`${divisor.name ?? ''}\` divides the work, and the code does not say what it is.`);
  const blocksWith = (changed: ReadonlyMap<string, number>): number =>
    Math.min(...site.grid.map((size) => valueWith(size, changed) - size.value));
  // A size whose growth shrinks the grid is subtracted from another, as a filter's or a border's is.
  const border = sizes.find(
    ({ choice, value }) =>
      choice &&
      value === host.choices.size &&
      blocksWith(new Map([[choice.key, 2 * value]])) < 0 &&
      site.grid.some(({ value: blocks }) => blocks === 1),
  );
  if (border?.choice) host.choices.set(border.choice.key, BORDER);
  const threads = [...site.grid, ...site.block].reduce((product, { value }) => product * value, 1);
  if (sizes.length > 0 && threads > 2 ** 30) throw new TooLarge('Its grid would be too large.');

  const globals = globalsOf(host, site);
  const buffers = new Buffers(goal, site, args);
  const { steps, usesNull, failsAssertion, isComplete } = buffers.findings;
  const { addresses, comparisons, loopConditions } = buffers.findings;
  const lengths = flatten(args).flatMap((arg) =>
    arg.kind === 'pointer' ? [arg.pointer.buffer.bytes ?? [], arg.pointer.buffer.count ?? []].flat() : [],
  );
  const guards = comparisons.filter(({ op, sources }) => !sources || !/^[=!]=$/.test(op));
  const shaping = new Set([
    ...geometry,
    ...[...addresses, ...guards, ...loopConditions, ...lengths].flatMap(choicesIn),
  ]);
  const datum = isComplete
    ? sizes.find(
        (size) => size.value === host.choices.size && !shaping.has(size) && choicesOf(args).includes(size),
      )
    : undefined;
  if (datum?.choice && !host.choices.values.has(datum.choice.key)) host.choices.set(datum.choice.key, 1);
  // Only a guessed launch is refused for an overrun. The interpreter can be wrong about a launch that the
  // program really makes, and memcheck will find a real error.
  const isGuessed = sizes.length > 0 || forced.length > 0;
  const leaves = flatten(args);
  const madeUp = leaves.find((arg) => arg.kind === 'number' && arg.isMadeUp);
  if (madeUp && !isComplete)
    throw new Refusal(
      `The value of \`${madeUp.name}\` could not be worked out, and may decide how much work there is.`,
    );
  if (usesNull && leaves.some(({ kind }) => kind === 'null'))
    throw new Refusal('One of its buffers is set up by code that could not be followed.');
  if (isGuessed && failsAssertion) throw new TooLarge('It asserts against the values that were tried.');
  if (isGuessed && buffers.overrun !== undefined)
    throw new TooLarge(`No sizes were found that keep it inside \`${buffers.overrun}\`.`);
  if (sizes.length > 0 && (steps * threads > MAX_WORK || steps > MAX_THREAD_WORK)) {
    const repeats = sizes.find(
      (size) => size.value > FEW_REPEATS && !geometry.includes(size) && !buffers.growsWith(size),
    );
    if (repeats?.choice) host.choices.set(repeats.choice.key, FEW_REPEATS);
    throw new TooLarge('It would run too long.');
  }
  const recipes = buffers.recipes(
    sizes.length > 0
      ? sizes
      : [...new Set(choicesOf(args))].filter(({ isFloat, value }) => !isFloat && value > 1),
  );
  const early = [...recipes].find(
    ([buffer, { isSizedByUse }]) => isSizedByUse && buffers.findings.uses.get(buffer)?.isBeforeStart,
  );
  if (early) throw new Refusal(`It reads in front of \`${early[1].name}\`, whose allocation was not found.`);

  const against = forced.length > 0 ? ['The program does not come to this launch by default.'] : [];
  const isChosen = (term: Term): boolean => isOpen(term) || host.choices.values.has(term.choice?.key ?? '');
  const isSettled =
    !isGuessed &&
    !madeUp &&
    ![...variables, ...[site.sharedBytes ?? [], lengths].flat().flatMap(choicesIn)].some(isChosen) &&
    [...recipes].every(
      ([{ bytes }, { guess }]) => bytes && (guess === undefined || (guess === 'integers' && isComplete)),
    );
  return {
    site,
    isSettled,
    args,
    recipes,
    pinned: buffers.pinned,
    fullSize: fullSizeOf(goal, site, buffers, recipes),
    globals,
    changed: new Set(host.choices.values.keys()),
    isForced: forced.length > 0,
    assumptions: [...assumptions, ...against],
  };
}
