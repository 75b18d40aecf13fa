// One call of a PyTorch operator, with its recorded inputs under the names of its parameters.
import { sum } from '../../aggregation';
import { typeOfCode, type ElementType } from './elementTypes';
import { isScalar, isTensor, product, type Input, type Tensor } from './inputs';

/** Why a call's operations and bytes are unknown. */
export type NoWork =
  | 'no-shapes'
  | 'no-formula'
  | 'no-values'
  | 'long-list'
  | 'list-type'
  | 'depends-on-data'
  | 'other-arguments'
  | 'communication'
  | 'transfer';

/** A formula throws this when the trace lacks what it needs. */
export class Unknown extends Error {
  constructor(readonly reason: NoWork) {
    super(reason);
  }
}

export function expectThat(condition: boolean): asserts condition {
  if (!condition) throw new Unknown('other-arguments');
}

/** The work of one call. Only products of matrices have `flops`, as in the runner's estimates. */
export interface Work {
  /** Read and written, together. */
  readonly bytes: number;
  readonly flops?: number | undefined;
  /** The type whose peak applies to `flops`. */
  readonly operand?: ElementType | undefined;
  readonly hasBlockScales?: boolean;
  /** What the formula had to assume. */
  readonly caveat?: 'least-bytes' | 'full-groups' | undefined;
}

export interface Definition {
  /**
   * The parameters of each overload, since a trace does not name the overload. A name that ends in `=` is never
   * a tensor, and one that ends in `?` is a string, which is not recorded. Those after `*` go by keyword.
   */
  readonly signatures: readonly string[];
  readonly work: (call: OperatorCall) => Work;
  /** Set if the operators that it calls are better counted by themselves. */
  readonly leavesInnerWork?: boolean;
  /** The element type of a list's tensor, where the kernel's name does not give it. */
  readonly typeInList?: (call: OperatorCall, list: string, index: number) => ElementType | undefined;
}

export type Definitions = readonly (readonly [names: string, definition: Definition])[];

export interface Parameter {
  readonly name: string;
  readonly takes: 'anything' | 'setting' | 'string';
  readonly isKeyword: boolean;
}

export function parametersOf(signature: string): Parameter[] {
  return signature.split(' * ').flatMap((part, i) =>
    part.split(' ').map((word) => ({
      name: word.replace(/[=?]$/, ''),
      takes: word.endsWith('=') ? 'setting' : word.endsWith('?') ? 'string' : 'anything',
      isKeyword: i > 0,
    })),
  );
}

/** Inputs past the parameters are `out` tensors, or the unused options of a later version. */
function fits(parameters: readonly Parameter[], inputs: readonly Input[]): boolean {
  return (
    parameters.length <= inputs.length &&
    inputs.every(({ kind }, i) => {
      const takes = parameters[i]?.takes;
      if (takes === undefined) return kind === 'tensor' || kind === 'absent';
      if (takes === 'string') return kind === 'absent';
      return kind !== 'unreadable' && (takes === 'anything' || (kind !== 'tensor' && kind !== 'tensors'));
    })
  );
}

const overloadsOf = new Map<Definition, readonly (readonly Parameter[])[]>();

/** The longest of the signatures that fit the inputs. */
export function parametersFor(
  definition: Definition,
  inputs: readonly Input[],
): readonly Parameter[] | undefined {
  const overloads =
    overloadsOf.get(definition) ??
    definition.signatures.map(parametersOf).sort((a, b) => b.length - a.length);
  overloadsOf.set(definition, overloads);
  return overloads.find((parameters) => fits(parameters, inputs));
}

export const elementsOf = ({ dims }: Tensor): number => product(dims);

export const denseBytes = (tensor: Tensor): number => elementsOf(tensor) * tensor.type.bytes;

/** The bytes of a tensor's elements, counting a broadcast dimension once. */
export function distinctBytes({ dims, strides, type }: Tensor): number {
  return product(dims.filter((size, i) => strides?.[i] !== 0 || size === 0)) * type.bytes;
}

export interface Recorded {
  readonly inputs: readonly Input[];
  /** Before PyTorch 2.1, a trace has no values of scalars, and a list of numbers looks like `None`. */
  readonly hasValues: boolean;
  /** The element type that the kernels' names show for lists of tensors. */
  readonly listType: ElementType | undefined;
}

export class OperatorCall {
  readonly parameters: readonly Parameter[];
  /** The tensor given as `out`. Its sizes are from before the call, which may have resized it. */
  readonly out: Tensor | undefined;

  /** `name` is without `aten::`. It must be the name under which `definition` is listed. */
  constructor(
    readonly name: string,
    readonly definition: Definition,
    readonly recorded: Recorded,
  ) {
    const parameters = parametersFor(definition, recorded.inputs);
    expectThat(parameters !== undefined);
    this.parameters = parameters;
    this.out = recorded.inputs.slice(parameters.length).find(isTensor);
  }

  get isInPlace(): boolean {
    return /[^_]_$/.test(this.name);
  }

  input(name: string): Input {
    return this.recorded.inputs[this.parameters.findIndex((own) => own.name === name)] ?? { kind: 'absent' };
  }

  has(name: string): boolean {
    return this.input(name).kind !== 'absent';
  }

  tensor(name: string, rank?: number): Tensor {
    const input = this.input(name);
    expectThat(isTensor(input) && (rank === undefined || input.dims.length === rank));
    return input;
  }

  /** The tensors that a parameter was given: none, one, or a list's. */
  tensors(name: string): readonly Tensor[] {
    const input = this.input(name);
    if (input.kind === 'indices') return input.items;
    if (input.kind !== 'tensors') return isTensor(input) ? [input] : [];
    return input.items.map((shape, i) => {
      const type = this.definition.typeInList?.(this, name, i) ?? this.recorded.listType;
      if (!type) throw new Unknown('list-type');
      return { kind: 'tensor', type, ...shape };
    });
  }

  /** A number as a list of one, and `None` as an empty list. */
  numbers(name: string): number[] {
    const input = this.input(name);
    if (isScalar(input)) return [input.value];
    if (input.kind === 'scalars') return input.items.map(({ value }) => value);
    const isParameter = this.parameters.some((own) => own.name === name);
    if (input.kind === 'unrecorded' || (isParameter && !this.recorded.hasValues))
      throw new Unknown('no-values');
    return [];
  }

  number(name: string): number {
    const [value] = this.numbers(name);
    expectThat(value !== undefined && Number.isSafeInteger(value));
    return value;
  }

  isSet(name: string): boolean {
    return Boolean(this.numbers(name)[0]);
  }

  /** The dimension of a tensor that a parameter names, counted from the front. */
  dimension(name: string, { dims }: Tensor): number {
    const [given, rank] = [this.number(name), Math.max(dims.length, 1)];
    expectThat(given >= -rank && given < rank);
    return (given + rank) % rank;
  }

  /** The type that a parameter asks for, or else that of `out`. */
  wantedType(name: string): ElementType | undefined {
    if (!this.has(name)) return this.out?.type;
    const type = typeOfCode(this.number(name));
    expectThat(type !== undefined);
    return type;
  }

  bytesOf(...names: string[]): number {
    return sum(names.flatMap((name) => this.tensors(name)).map(distinctBytes));
  }

  /** The bytes of all inputs but the named ones. */
  readBytes(...unread: string[]): number {
    return this.bytesOf(...this.parameters.map(({ name }) => name).filter((name) => !unread.includes(name)));
  }
}
