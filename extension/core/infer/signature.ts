// Infers a launch from the kernel's own indices and bounds checks, for a kernel that nothing launches.
import { parameterTypes } from './arguments';
import type { Entity } from './parsing/module';
import { AXES, footprintOf, withDoubled, type Shaped } from './device/footprint';
import type { HostInterpreter } from './host/interpreter';
import type { Site } from './host/site';
import { choicesIn, combine, dividesBy, literal, valueWith, type Term } from './machine/terms';
import { INPUT, type Value } from './machine/values';
import { Refusal } from './refusal';

const BLOCKS = [[256], [16, 16], [8, 8, 4]];
const UNSHAPED =
  'Nothing in the workspace launches it, and its own indices and guards do not settle its shape.';

const keysIn = (term: Term): string[] => choicesIn(term).flatMap(({ choice }) => choice?.key ?? []);
const isPlace = (key: string): boolean => /^(?:block|thread)Idx\./.test(key);

/** The block, halved along its longest axis until a number in `__launch_bounds__` allows it. */
function withinBounds(block: readonly number[], { declaration: { tokens } }: Entity): number[] {
  const most = Number(
    /__launch_bounds__\(+(\d+)[uU]?\)*[,)]/.exec(tokens.map(({ text }) => text).join(''))?.[1],
  );
  const fitted = [...block];
  while (most >= 1 && fitted.reduce((a, b) => a * b) > most) {
    const axis = fitted.findLastIndex((threads) => threads === Math.max(...fitted));
    fitted[axis] = (fitted[axis] ?? 2) / 2;
  }
  return fitted;
}

/** How far `index` moves from one thread to the next, if it is the usual global index along the axis. */
function strideOf(index: Term, axis: string, threads: number): number | undefined {
  const places = keysIn(index).filter(isPlace);
  if (places.length !== 2 || !places.every((key) => key.endsWith(axis))) return undefined;
  const at = (block: number, thread: number): number =>
    valueWith(
      index,
      new Map([
        [`blockIdx.${axis}`, block],
        [`threadIdx.${axis}`, thread],
      ]),
    );
  const stride = at(0, 1) - at(0, 0);
  // Check a distant block too, because an index with a remainder is linear at first.
  const block = 2 ** 20 + 5;
  return stride > 0 && at(block, 3) - at(0, 0) === stride * (block * threads + 3) ? stride : undefined;
}

/**
 * `isLaunched` means that a launch exists but could not be interpreted. Only the simplest kernels are then
 * accepted.
 */
export function siteFromSignature(
  host: HostInterpreter,
  templateArguments: readonly (Value | undefined)[],
  isLaunched: boolean,
): Site {
  const { goal } = host;
  const { syntax } = goal.kernel;
  if (!syntax) throw new Refusal(UNSHAPED);
  const args = parameterTypes(host, goal, templateArguments)
    .filter(({ isOptional }) => !isOptional)
    .map(({ name, type }) => host.named({ name, type, value: INPUT }, INPUT, syntax, false));
  const siteWith = (grid: readonly Term[], block: readonly number[]): Shaped => ({
    node: undefined,
    templateArguments,
    grid: AXES.map((_, i) => grid[i] ?? literal(1)),
    block: AXES.map((_, i) => literal(block[i] ?? 1)),
    sharedBytes: literal(0),
    args,
    contents: new Map(),
    symbols: new Map(),
    decisions: [],
  });
  const follow = (block: readonly number[]): ReturnType<typeof footprintOf> =>
    footprintOf(goal, siteWith([], block), () => 0);

  const trial = follow(BLOCKS[2] ?? []);
  const places = [...trial.comparisons, ...trial.addresses].flatMap(keysIn).filter(isPlace);
  const usual = BLOCKS[AXES.findLastIndex((axis) => places.some((key) => key.endsWith(axis)))];
  // Cooperating threads depend on a block shape, which the code need not state.
  if (!usual || trial.cooperates || !trial.isComplete) throw new Refusal(UNSHAPED);
  const block = withinBounds(usual, goal.kernel);

  const { comparisons, addresses, loopConditions, uses } = follow(block);
  const grid = block.map((threads, i) => {
    const guards = comparisons.flatMap(({ op, args: [left, right] }) =>
      /^[<>]=?$/.test(op) && left && right ? [[left, right] as const, [right, left] as const] : [],
    );
    const bounds = guards.flatMap(([side, limit]) => {
      // `i / w < h` bounds `i` by `w * h`.
      const [flat, width] = side.op === '/' ? side.args : [];
      const [index, bound] = flat && width ? [flat, combine('*', limit, width)] : [side, limit];
      const stride = strideOf(index, AXES[i] ?? '', threads);
      return stride === undefined || keysIn(bound).some(isPlace) || bound.value < 2
        ? []
        : [combine('cdiv', bound, literal(stride * threads))];
    });
    const [widest] = bounds.sort((a, b) => b.value - a.value);
    if (!widest) throw new Refusal(UNSHAPED);
    return widest;
  });

  const guarding = new Set(grid.flatMap(keysIn));
  const others = args.flatMap((arg) =>
    arg.kind === 'number' && !arg.isFloat && arg.choice && !guarding.has(arg.choice.key)
      ? [arg.choice.key]
      : [],
  );
  const isIndexed = [...uses.values()].some(({ indexes }) => indexes);
  if (
    isLaunched &&
    (others.length > 0 || isIndexed || templateArguments.some((value) => value?.kind === 'number'))
  )
    throw new Refusal(UNSHAPED);
  // A size that divides an address is a factor of the guarded size, and its value cannot be inferred.
  if (others.some((key) => [...addresses].some((address) => dividesBy(address, key))))
    throw new Refusal(UNSHAPED);

  const shaping = new Set([...grid, ...addresses].flatMap(keysIn));
  for (const count of new Set(loopConditions.flatMap(choicesIn))) {
    const { choice, name = '' } = count;
    if (choice?.kind !== 'open' || shaping.has(choice.key)) continue;
    // A loop's count is a size if the loop walks through a buffer.
    const grown = footprintOf(goal, withDoubled(siteWith([], block), count), () => 0).uses;
    if ([...uses].every(([buffer, { endBytes }]) => grown.get(buffer)?.endBytes === endBytes))
      throw new Refusal(
        `Nothing in the workspace launches it, and \`${name}\` decides how much work it does.`,
      );
    shaping.add(choice.key);
  }
  for (const arg of args) {
    const key =
      arg.kind === 'number' && !arg.isFloat && arg.value === host.choices.size ? arg.choice?.key : undefined;
    // An integer that affects no size is ordinary data, and is set to 1.
    if (key !== undefined && !shaping.has(key)) host.choices.set(key, 1);
  }
  return siteWith(grid, block);
}
