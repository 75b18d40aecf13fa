// Finds the numbers of a CUDA launch that are 0 or 1 among its reference's, and writes other values for them.
import { scalarBytes, writeScalar } from '../compile/scalars';
import type { Memory } from '../launch/memory';
import type { Packed } from '../launch/plan';
import type { NeutralNumber, OtherNumber } from './neutralNumbers';

type Field = NonNullable<Memory['neutralFields']>[number];
type Side = Pick<Memory, 'neutralFields'> & { readonly computedWith?: ReadonlySet<string> };

export interface NeutralParameter extends NeutralNumber {
  /** Where the kernel's parameters have the number, and where the reference's do. */
  readonly ours: readonly Field[];
  readonly theirs: readonly Field[];
}

/**
 * Pairs the numbers by the annotation's variable, then by the parameter's name, and then by their value if
 * each side has only one left with it. A host call that names a parameter gets the kernel's own argument.
 */
export function pairNumbers(kernel: Side, reference: Side, isHostCall: boolean): NeutralParameter[] {
  const groups = new Map<string | Field, Field[]>();
  for (const field of kernel.neutralFields ?? []) {
    const key = field.variable ?? field;
    groups.set(key, [...(groups.get(key) ?? []), field]);
  }
  const left = new Set(reference.neutralFields);
  const paired = new Map<Field[], Pick<NeutralParameter, 'theirs' | 'sharing'>>();
  const pair = (sharing: NeutralNumber['sharing'], fits: (our: Field, their: Field) => boolean): void => {
    for (const ours of [...groups.values()].filter((each) => !paired.has(each))) {
      const theirs = [...left].filter((their) =>
        ours.some((our) => our.value === their.value && fits(our, their)),
      );
      if (theirs.length > 0) paired.set(ours, { theirs, sharing });
      for (const their of theirs) left.delete(their);
    }
  };
  pair('certain', (our, their) =>
    our.variable === undefined
      ? isHostCall && their.variable === undefined && our.label === their.label
      : our.variable === their.variable,
  );
  pair('likely', (our, their) => our.label === their.label);
  const open = [...groups.values()].filter((each) => !paired.has(each)).flat();
  const isOnly = (fields: Field[], { value }: Field): boolean =>
    fields.filter((each) => each.value === value).length === 1;
  pair('likely', (our, their) => isOnly(open, our) && isOnly([...left], their));

  return [...groups.values()].flatMap((ours) =>
    ours.slice(0, 1).map(({ variable, label, value }) => {
      const { theirs = [], sharing = 'none' } = paired.get(ours) ?? {};
      const hasCopies = [kernel, reference].some(({ computedWith }) => computedWith?.has(variable ?? ''));
      const name = ours.length > 1 ? (variable ?? label) : label;
      return { name, value, ours, theirs, sharing: sharing === 'certain' && hasCopies ? 'likely' : sharing };
    }),
  );
}

/** One side's parameters with the other values in them. */
export function withNumbers(
  parameters: readonly Packed[],
  side: 'ours' | 'theirs',
  others: readonly OtherNumber<NeutralParameter>[],
): Packed[] {
  const changed = parameters.map((packed) => ({ ...packed }));
  for (const { number, value } of others) {
    for (const { parameter, at, scalar } of number[side]) {
      const packed = changed[parameter];
      if (!packed) throw new Error(`There is no parameter ${parameter}.`);
      const bytes = new Uint8Array(scalarBytes(scalar));
      writeScalar(new DataView(bytes.buffer), 0, scalar, value);
      const hex = Array.from(bytes, (byte) => byte.toString(16).padStart(2, '0')).join('');
      packed.hex = packed.hex.slice(0, 2 * at) + hex + packed.hex.slice(2 * at + hex.length);
    }
  }
  return changed;
}
