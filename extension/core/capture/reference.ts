// Lets a reference name the parameters of a captured launch.
import { isFloat, readScalar } from '../compile/scalars';
import type { Type } from '../compile/types';
import { AnnotationError } from '../expression/errors';
import type { Case } from '../launch/annotation';
import type { Memory } from '../launch/memory';
import { describeValue } from '../launch/values';
import {
  lowerReference,
  type Argument,
  type KernelLaunch,
  type LoweredReference,
} from '../reference/lowering';
import { readReference, type WrittenReference } from '../reference/syntax';
import type { Token } from '../source/tokens';
import { viewOf, type SavedLaunch } from './capture';
import type { TypedMemory } from './memory';

/** A value of the captured launch that a reference may name. */
export interface CapturedValue {
  readonly name: string;
  readonly type: Type | undefined;
  /** Its index among the kernel's parameters. It is absent for `buffer_of(...)`. */
  readonly parameter?: number;
  /** For `buffer_of(...)`: where it points, among the capture's allocations. */
  readonly target?: { readonly allocation: number; readonly offsetBytes: number };
}

/** A captured number as an annotation would write it. */
export function numberText(type: Type | undefined, hex: string): string | undefined {
  if (type?.kind !== 'scalar') return undefined;
  const value = readScalar(viewOf(hex), 0, type.scalar);
  if (type.scalar === 'bool') return String(Number(value) !== 0);
  if (!isFloat(type.scalar)) return String(value);
  return describeValue({ kind: 'number', value, suffix: type.scalar === 'f64' ? undefined : 'f' });
}

/** Those of the values that are floats of 0 or 1, where each is the parameter of the same index. */
export function neutralFieldsOf(
  values: readonly (CapturedValue | undefined)[],
  parameters: readonly { hex: string }[],
): NonNullable<Memory['neutralFields']> {
  return parameters.flatMap(({ hex }, parameter) => {
    const { name = '', type } = values[parameter] ?? {};
    if (type?.kind !== 'scalar' || !isFloat(type.scalar)) return [];
    const value = Number(readScalar(viewOf(hex), 0, type.scalar));
    return [0, 1].includes(value)
      ? [{ parameter, at: 0, scalar: type.scalar, value, label: name, variable: name }]
      : [];
  });
}

/** The one buffer that a tensor map or a struct leads to, whether it is passed by value or by pointer. */
function bufferBehind(
  token: Token,
  parameters: readonly CapturedValue[],
  memory: TypedMemory,
  { allocations }: SavedLaunch,
): CapturedValue['target'] {
  const index = parameters.findIndex(({ name }) => name === token.text);
  const own = memory.parameters[index]?.pointers ?? [];
  // A capture does not say where in an allocation a stored pointer points, unless it is the start.
  const targets =
    parameters[index]?.type?.kind === 'pointer'
      ? own
          .flatMap(({ allocation }) => allocations[allocation]?.pointers ?? [])
          .map(({ allocation }) =>
            allocations[allocation]?.hasInnerPointer ? undefined : { allocation, offsetBytes: 0 },
          )
      : own;
  if (targets.length === 1 && targets[0]) return targets[0];
  throw new AnnotationError(
    `\`${token.text}\` is not a parameter whose tensor map or struct leads to one known buffer.`,
    token,
  );
}

/** Replaces each `buffer_of(parameter)` in a host call by a name, which it adds to `values`. */
function withBuffersNamed(
  written: WrittenReference,
  values: CapturedValue[],
  find: (token: Token) => CapturedValue['target'],
): WrittenReference {
  if (written.kind !== 'host') return written;
  const tokens = [...written.tokens];
  for (const [i, token] of tokens.entries()) {
    const [open, parameter, close] = tokens.slice(i + 1, i + 4);
    if (token.text !== 'buffer_of' || open?.text !== '(' || !parameter || close?.text !== ')') continue;
    const name = `buffer_of_${parameter.text}`;
    values.push({ name, type: undefined, target: find(parameter) });
    tokens.splice(i, 4, { ...token, text: name });
  }
  return { ...written, tokens };
}

/**
 * Lowers the reference of a replay. A host call's captured values get no bytes here, since the replay's memory
 * is planned later.
 */
export function lowerReplayReference(
  parameters: readonly { name: string; type: Type }[],
  memory: TypedMemory,
  launch: SavedLaunch,
  { target, evaluator, context }: Pick<KernelLaunch, 'target' | 'evaluator' | 'context'>,
): { reference: LoweredReference | undefined; values: CapturedValue[] } {
  const values = parameters.map(({ name, type }, parameter): CapturedValue => ({ name, type, parameter }));
  const read = readReference(target);
  if (!read) return { reference: undefined, values };
  const written = withBuffersNamed(read, values, (token) => bufferBehind(token, values, memory, launch));
  const args = values.map(({ name, type }): Argument => ({
    name,
    type: type?.name ?? 'void*',
    value: { kind: 'null', span: written.span },
    packed: { bytes: new Uint8Array(), uses: [] },
  }));
  const reference = lowerReference(written, {
    // The replay has already read `output`, by the capture's names.
    target: without(target, (name) => name === 'output'),
    evaluator,
    args,
    memory: { parameters: [], allocations: [], sources: [] },
    context,
  });
  return { reference, values };
}

export function without(target: Case, isLeftOut: (name: string) => boolean): Case {
  return { ...target, definitions: new Map([...target.definitions].filter(([name]) => !isLeftOut(name))) };
}
