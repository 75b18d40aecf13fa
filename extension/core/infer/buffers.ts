// The length and the contents of each buffer of a launch.
import { integerRange } from '../compile/scalars';
import { builtinType } from '../compile/types';
import { flatten, laneOf, type Argument } from './arguments';
import { footprintOf, withDoubled, withValues, type Largest, type Shaped } from './device/footprint';
import type { Findings, Use } from './device/thread';
import type { Goal } from './host/site';
import { choicesIn, combine, dividedBy, literal, valueWith, type Term } from './machine/terms';
import { numberType } from './machine/types';
import { sizeOf, type Buffer, type Contents, type Type } from './machine/values';
import { Refusal, TooLarge } from './refusal';

/** The largest buffer of an open size: many times any L2, and small enough for the sanitizer. */
const MAX_OPEN_BYTES = 160 << 20;
const MAX_SIZE_VARIABLES = 6;
const DATA_RANGE = 100;

export interface Recipe {
  readonly name: string;
  readonly element: Type;
  readonly count: Term;
  readonly maker: 'rand' | 'randint' | 'zeros' | 'full' | 'iota' | 'empty';
  readonly extra: readonly Term[];
  readonly isSizedByUse: boolean;
  /** Whether the buffer's integers were chosen to be valid indices, or are arbitrary. */
  readonly guess?: 'indices' | 'integers';
}

interface Slot {
  readonly name: string;
  readonly buffer: Buffer;
  readonly element: Type;
  readonly contents: Contents;
}

function slotsOf(site: Shaped, args: readonly Argument[]): Slot[] {
  const slots = new Map<Buffer, Slot>();
  for (const arg of flatten(args)) {
    if (arg.kind !== 'pointer' || slots.has(arg.pointer.buffer)) continue;
    const { buffer, pointee } = arg.pointer;
    const element = pointee.name === 'void' ? (numberType('unsigned char') ?? pointee) : pointee;
    const held = site.contents.get(buffer) ?? buffer.contents;
    // If the kernel reads the buffer with another element size than it was filled with, its values are
    // unknown.
    const isReshaped =
      'elementBytes' in held &&
      held.elementBytes !== undefined &&
      held.elementBytes !== laneOf(element)?.sizeBytes;
    slots.set(buffer, { name: arg.name, buffer, element, contents: isReshaped ? { kind: 'unknown' } : held });
  }
  return [...slots.values()];
}

const knownCount = ({ buffer, element }: Slot): Term | undefined =>
  buffer.bytes && dividedBy(buffer.bytes, sizeOf(element));

function boundOf(element: Type): number {
  const type = builtinType(laneOf(element)?.name ?? '');
  return type?.kind === 'scalar' ? Math.min(Number(integerRange(type.scalar)[1]) + 1, 2 ** 32) : 2;
}

function overruns({ buffer, element }: Slot, use: Use | undefined): boolean {
  return (
    use !== undefined &&
    element.sizeBytes !== undefined &&
    use.endBytes > (buffer.bytes?.value ?? MAX_OPEN_BYTES)
  );
}

/**
 * If the kernel indexes a buffer as an array of a type whose size only the compiler knows, gives that
 * `sizeof`. The length must then be a multiple of it, since the addresses that were seen are estimates.
 */
function viewOf({ name, element }: Slot, { estimates, isCountedInBytes }: Use): Term | undefined {
  const own = sizeOf(element);
  const [view, another] = estimates.values();
  if (!view || estimates.has(own.name ?? '')) return undefined;
  if (another !== undefined || isCountedInBytes || own.isEstimate)
    throw new Refusal(
      `The length of \`${name}\` could not be worked out, because its addresses mix \`${view.name ?? ''}\` with other strides.`,
    );
  return view;
}

const elementsIn = (bytes: Term, element: Type): Term =>
  element.sizeBytes === 1 ? bytes : combine('cdiv', bytes, sizeOf(element));

/** `extent` as a product of the variables that it grows with. */
function formulaFor(extent: number, growth: readonly { variable: Term; power: number }[]): Term {
  const product = combine(
    '*',
    literal(1),
    ...growth.flatMap(({ variable, power }) => Array<Term>(power).fill(variable)),
  );
  const ratio = extent / product.value;
  if (product.op === 'literal') return literal(extent);
  if (ratio <= 0.5) return combine('cdiv', product, literal(2 ** Math.floor(-Math.log2(ratio))));
  if (ratio > 1 && ratio < 1.1) return combine('+', product, literal(extent - product.value));
  return combine('*', literal(Math.ceil(ratio)), product);
}

export class Buffers {
  findings: Findings;
  /**
   * The variables that must keep their values, because no formula describes how a buffer's length follows
   * them.
   */
  readonly pinned = new Set<Term>();
  private readonly slots: Slot[];
  private readonly integers: Term[];
  /** One more than the largest integer in each buffer whose integers are chosen here. */
  private readonly bounds = new Map<Buffer, Term>();

  constructor(
    private readonly goal: Goal,
    private readonly site: Shaped,
    args: readonly Argument[],
  ) {
    this.slots = slotsOf(site, args);
    this.integers = flatten(args).flatMap((arg) =>
      arg.kind === 'number' && arg.type.form === 'integer' ? [arg.term] : [],
    );
    this.findings = footprintOf(goal, site, this.largest);
  }

  private readonly largest: Largest = (buffer) => {
    const slot = this.slots.find((each) => each.buffer === buffer);
    const contents = slot?.contents;
    if (contents?.kind === 'constant') return contents.value;
    if (contents?.kind === 'iota' && slot) return (knownCount(slot)?.value ?? 2) - 1;
    return (contents?.kind === 'random' ? contents.high : (this.bounds.get(buffer)?.value ?? 1)) - 1;
  };

  /** The name of the first buffer that the threads were seen to access out of bounds. */
  get overrun(): string | undefined {
    return this.slots.find((slot) => overruns(slot, this.findings.uses.get(slot.buffer)))?.name;
  }

  /** Whether doubling the variable moves the end of any buffer. */
  growsWith(variable: Term): boolean {
    const { uses } = footprintOf(this.goal, withDoubled(this.site, variable), this.largest);
    return this.slots.some(
      ({ buffer }) => uses.get(buffer)?.endBytes !== this.findings.uses.get(buffer)?.endBytes,
    );
  }

  /** What the threads do with other values for some choices. Undefined if they would leave a buffer. */
  findingsWith(
    changed: ReadonlyMap<string, number>,
    recipes: ReadonlyMap<Buffer, Recipe>,
  ): Findings | undefined {
    const largest: Largest = (buffer, type) => {
      const recipe = recipes.get(buffer);
      const bound = recipe?.maker === 'iota' ? recipe.count : this.bounds.get(buffer);
      return bound ? valueWith(bound, changed) - 1 : this.largest(buffer, type);
    };
    const findings = footprintOf(this.goal, withValues(this.site, changed), largest);
    const fits = [...recipes].every(
      ([buffer, { count, element }]) =>
        (findings.uses.get(buffer)?.endBytes ?? 0) <= valueWith(count, changed) * sizeOf(element).value,
    );
    return fits && !findings.leavesArray ? findings : undefined;
  }

  /** Gives each buffer of indices the widest range that keeps every access inside. */
  private chooseIndices(): void {
    for (const slot of this.slots) {
      const use = this.findings.uses.get(slot.buffer);
      if (!use || /random|iota/.test(slot.contents.kind)) continue;
      if (use.steers && !use.isAtomic)
        throw new Refusal(
          `What \`${slot.name}\` holds decides how much work there is, and could not be worked out.`,
        );
      if (!use.indexes || use.isAtomic || slot.contents.kind === 'constant') continue;
      const most = boundOf(slot.element);
      const { turnedAway } = this.findings;
      const candidates = [
        literal(most),
        ...this.integers,
        ...this.slots.flatMap((other) => knownCount(other) ?? []),
        // The small ranges are tried only if all lengths are known. If a length is open, it is better to
        // shrink the sizes than to narrow the indices.
        ...[...this.findings.arrayLengths, ...(this.slots.every(knownCount) ? [256, 2] : [])].map((length) =>
          literal(length),
        ),
      ];
      const fits = candidates
        .filter(
          ({ value }, i) =>
            value > 1 && value <= most && candidates.findIndex((other) => other.value === value) === i,
        )
        .sort((a, b) => b.value - a.value)
        .some((bound) => {
          this.bounds.set(slot.buffer, bound);
          this.findings = footprintOf(this.goal, this.site, this.largest);
          return (
            !this.findings.leavesArray && this.findings.turnedAway <= turnedAway && this.overrun === undefined
          );
        });
      if (!fits) throw new TooLarge(`No valid indices were found for \`${slot.name}\`.`);
    }
  }

  /** `variables` are those that a buffer's length may follow. */
  recipes(variables: readonly Term[]): Map<Buffer, Recipe> {
    this.chooseIndices();
    const { uses, isComplete } = this.findings;
    const isOpen = (term: Term | undefined): boolean =>
      term !== undefined && choicesIn(term).some(({ choice }) => choice?.kind === 'open');
    for (const { name, buffer, element } of this.slots) {
      const bytes =
        buffer.bytes?.value ??
        Math.max(uses.get(buffer)?.endBytes ?? 0, (buffer.count?.value ?? 0) * sizeOf(element).value);
      if (bytes > MAX_OPEN_BYTES && (buffer.bytes ? isOpen(buffer.bytes) : variables.some(isOpen)))
        throw new TooLarge(`\`${name}\` would be too large.`);
    }
    const doubled = this.slots.every(knownCount)
      ? []
      : variables.slice(0, MAX_SIZE_VARIABLES).map((variable) => {
          const { bounds } = this;
          const largest: Largest = (buffer, type) =>
            this.largest(buffer, type) + (bounds.get(buffer) === variable ? variable.value : 0);
          return {
            variable,
            uses: footprintOf(this.goal, withDoubled(this.site, variable), largest).uses,
          };
        });
    const countOf = (slot: Slot): Term | undefined => {
      const { buffer, element } = slot;
      const use = uses.get(buffer);
      const { endBytes = 0, structEndBytes = 0, isVague = true } = use ?? {};
      if (buffer.bytes) return knownCount(slot);
      const view = use && viewOf(slot, use);
      const extent = Math.ceil(Math.max(endBytes, structEndBytes) / (view ?? sizeOf(element)).value);
      if (!view && buffer.count && buffer.count.value >= extent) return buffer.count;
      const growth = doubled.map(({ variable, uses: grown }) => ({
        variable,
        power: Math.min(
          Math.max(Math.round(Math.log2((grown.get(buffer)?.endBytes ?? endBytes) / endBytes)), 0),
          3,
        ),
      }));
      if (extent === 0 || (isVague && growth.every(({ power }) => power === 0))) return undefined;
      // The threads that were followed may stop just short of a count that the kernel is given.
      const fitted = formulaFor(extent, growth);
      const units =
        this.integers.find(({ value }) => value > fitted.value && value < 1.2 * fitted.value) ?? fitted;
      const count = view ? elementsIn(combine('*', units, view), element) : units;
      for (const { variable, uses: grown } of doubled) {
        const expected =
          valueWith(count, new Map([[variable.choice?.key ?? '', 2 * variable.value]])) *
          sizeOf(element).value;
        const seen = grown.get(buffer)?.endBytes ?? 0;
        if (seen > expected || seen / endBytes < (0.8 * expected) / (count.value * sizeOf(element).value))
          this.pinned.add(variable);
      }
      return count;
    };
    const counts = this.slots.map(countOf);
    const [longest] = counts.flatMap((count) => count ?? []).sort((a, b) => b.value - a.value);
    return new Map(
      this.slots.map((slot, i) => {
        // A buffer that the threads at the grid's corners do not touch may still be used by other threads.
        const count = counts[i] ?? (isComplete && !uses.has(slot.buffer) ? longest : undefined);
        if (!count || count.value < 1)
          throw new Refusal(`The length of \`${slot.name}\` could not be worked out.`);
        return [
          slot.buffer,
          {
            ...slot,
            count,
            isSizedByUse: !slot.buffer.bytes && count !== slot.buffer.count,
            ...this.fillOf(slot, count),
          },
        ];
      }),
    );
  }

  private fillOf(
    { name, buffer, element, contents }: Slot,
    count: Term,
  ): Pick<Recipe, 'maker' | 'extra' | 'guess'> {
    const use = this.findings.uses.get(buffer);
    const lane = laneOf(element);
    const isOutput = this.findings.isComplete && use?.isWritten === true && !use.isRead && !use.isAtomic;
    const bound = this.bounds.get(buffer);
    const integers = (low: Term, high: Term): Pick<Recipe, 'maker' | 'extra'> => ({
      maker: 'randint',
      extra: [low, high],
    });
    // Poison reveals every write, even of a zero, but poison that remains in a float buffer would be
    // reported.
    if (isOutput && (lane?.form !== 'float' || use.endBytes === count.value * sizeOf(element).value))
      return { maker: 'empty', extra: [] };
    if ((contents.kind === 'constant' && contents.value === 0) || use?.isAtomic)
      return { maker: 'zeros', extra: [] };
    if (lane?.form === 'float') return { maker: 'rand', extra: [] };
    if (!lane)
      throw new Refusal(`\`${name}\` holds \`${element.name}\`, for which no sensible values are known.`);
    if (bound) return { ...integers(literal(0), bound), guess: 'indices' };
    if (contents.kind === 'constant') return { maker: 'full', extra: [literal(contents.value)] };
    if (contents.kind === 'iota') return { maker: 'iota', extra: [] };
    const most = boundOf(element);
    if (contents.kind === 'random')
      return integers(literal(contents.low), literal(Math.min(contents.high, most)));
    if (contents.kind === 'unset' && buffer.bytes) return { maker: 'zeros', extra: [] };
    return { ...integers(literal(0), literal(most <= 256 ? most : DATA_RANGE)), guess: 'integers' };
  }
}
