import { analysedOnce, type Instruction, type Routine } from './routines';
import { usesTensorCores, type PeakName } from './peaks';

const ARITHMETIC = /^(?:add|sub|mul|fma|mad|div|rcp|sqrt|rsqrt|ex2|lg2|sin|cos|tanh|min|max|atom|red)$/;

/** By the instruction's type: its peak, and how many values it computes. */
const ORDINARY: Record<string, readonly [PeakName, number]> = {
  f64: ['fp64', 1],
  f32: ['fp32', 1],
  f32x2: ['fp32', 2],
  f16: ['half2', 1],
  f16x2: ['half2', 2],
  bf16: ['bfloat162', 1],
  bf16x2: ['bfloat162', 2],
};

/**
 * The first pattern that matches a part of the opcode gives the peak. In `kind::f8f6f4`, narrower operands
 * are no faster than fp8.
 */
const TENSOR_OPERANDS: readonly (readonly [RegExp, PeakName])[] = [
  [/^kind::mxf4/, 'fp4'],
  [/^kind::mxf8f6f4$/, 'mxfp8'],
  [/^e4m3$|^e5m2$|^kind::f8f6f4$/, 'fp8'],
  [/^[su]8$|^kind::i8$/, 'int8'],
  [/^[su]4$/, 'int4'],
  [/^b1$/, 'int1'],
  [/^(?:kind::)?tf32$/, 'tf32'],
  [/^bf16$/, 'bf16'],
  [/^f64$/, 'fp64_tensor'],
];

function tensorPeak(parts: readonly string[]): PeakName {
  // wmma names no operand type when it is fp16.
  const name = TENSOR_OPERANDS.find(([type]) => parts.some((part) => type.test(part)))?.[1] ?? 'fp16';
  const accumulatesInHalf = parts.includes('f16') && !parts.includes('f32');
  return accumulatesInHalf && (name === 'fp16' || name === 'fp8') ? `${name}_acc16` : name;
}

/** The peak of an arithmetic instruction, and how many values it computes. */
export function classify({ parts }: Instruction): readonly [PeakName, number] | undefined {
  const [operation = '', variant] = parts;
  if (operation === 'mma' || variant === 'mma' || variant === 'mma_async') return [tensorPeak(parts), 1];
  if (operation === 'dp4a') return ['dp4a', 4];
  if (operation === 'dp2a') return ['dp4a', 2];
  if (!ARITHMETIC.test(operation)) return undefined;
  return parts.map((part) => ORDINARY[part]).find((kind) => kind !== undefined);
}

/** Whether a double feeds back into itself without becoming a float on the way, as a loop's sum does. */
function accumulatesDoubles({ instructions }: Routine): boolean {
  const sources = new Map<string, string[]>();
  for (const { parts, operands } of instructions) {
    const [target = '', ...others] = operands;
    if (/^(?:add|sub|mul|fma|mov)$/.test(parts[0] ?? '') && /^[fb]64$/.test(parts.at(-1) ?? ''))
      sources.set(target, [...(sources.get(target) ?? []), ...others]);
  }
  // Repeatedly remove the registers that have no sources left. Those that remain depend on a cycle.
  for (let before = Infinity; sources.size < before;) {
    before = sources.size;
    for (const [target, own] of sources) if (!own.some((name) => sources.has(name))) sources.delete(target);
  }
  return instructions.some(
    ({ parts, operands: [target = ''] }) =>
      parts[0] !== 'mov' && parts.at(-1) === 'f64' && sources.has(target),
  );
}

const arithmeticOf = analysedOnce((routines) => {
  const instructions = routines.flatMap((routine) => routine.instructions);
  const counts = new Map<PeakName, number>();
  for (const [name, values] of instructions.map(classify).filter((kind) => kind !== undefined)) {
    counts.set(name, (counts.get(name) ?? 0) + values);
  }

  // A literal without its `f` converts floats to double and back. That double code may have the most
  // instructions, but it must not decide the peak.
  const converts = (types: string): boolean =>
    instructions.some(({ parts }) => parts[0] === 'cvt' && parts.slice(-2).join('.') === types);
  const doublesAreStray = converts('f64.f32') && converts('f32.f64') && !routines.some(accumulatesDoubles);
  const weight = (name: PeakName): number => {
    const count = counts.get(name) ?? 0;
    return name !== 'fp64' ? count : doublesAreStray ? 0 : count - 0.5;
  };
  return [...counts.keys()].sort(
    (a, b) => Number(usesTensorCores(b)) - Number(usesTensorCores(a)) || weight(b) - weight(a),
  );
});

/**
 * The kinds of arithmetic in a kernel and its callees. The first is the one whose peak applies by
 * default: tensor cores before the rest, then whichever has the most instructions.
 */
export function readArithmetic(ptx: string, symbol: string): PeakName[] {
  return [...arithmeticOf(ptx, symbol)];
}
