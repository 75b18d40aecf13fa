import { namesIn, type Instruction, type Routine } from './routines';

/** Some bytes of a kernel's parameter, and what is done at the addresses computed from them. */
export interface ParameterUse {
  readonly parameter: number;
  readonly startByte: number;
  readonly endByte: number;
  read: boolean;
  written: boolean;
  /** Whether the addresses go where they cannot be followed: into memory, or to a call. */
  escapes: boolean;
}

type Effect = 'read' | 'written' | 'escapes';

const isAddress = (operand: string): boolean => operand.startsWith('[');
const inSpace = ({ parts }: Instruction, space: RegExp): boolean => parts.some((part) => space.test(part));

/** The operands that may pass an address on to the result. An index or a comparison cannot. */
function addressSources({ parts: [operation = ''], operands }: Instruction): readonly string[] {
  if (operands.some(isAddress) || /^(?:setp|set|mul|div|rem|shr|neg|call)$/.test(operation)) return [];
  if (operation === 'and' && /^\d{1,4}$/.test(operands[2] ?? '')) return [];
  if (operation === 'mad') return operands.slice(3);
  return operation === 'sub' ? operands.slice(1, 2) : operands.slice(1);
}

function effectsOf(instruction: Instruction): [operand: string | undefined, effect: Effect][] {
  const { parts, operands } = instruction;
  const [operation = '', variant] = parts;
  const escaping = (some: readonly string[]): [string, Effect][] =>
    some.map((operand) => [operand, 'escapes']);
  if (operation === 'call') return escaping(operands);
  const addresses = operands.filter(isAddress);
  if (addresses.length === 0 || parts.some((part) => part.startsWith('prefetch'))) return [];

  const [first, second] = addresses;
  if (operation === 'cp' && !parts.includes('tensor')) {
    const reduces = variant === 'reduce';
    return [
      [first, 'written'],
      [reduces ? first : undefined, 'read'],
      [second, 'read'],
    ];
  }
  const address = inSpace(instruction, /^(?:shared|local|param)/) ? undefined : first;
  const values = escaping(operands.slice(operands.findIndex(isAddress) + 1));
  if (/^ld(?:u|matrix)?$/.test(operation) || variant === 'load') return [[address, 'read']];
  if (/^st(?:matrix)?$/.test(operation) || variant === 'store') return [[address, 'written'], ...values];
  if (/^(?:atom|red)$/.test(operation)) return [[address, 'read'], [address, 'written'], ...values];
  return escaping(operands);
}

/**
 * Finds where parameters are loaded into registers. A parameter whose address is used in any other way
 * escapes.
 */
function findLoads({ parameters, instructions }: Routine): [register: string, use: ParameterUse][] {
  const parameterAt = new Map(parameters.map((name, index) => [name, index]));
  const loads: [string, ParameterUse][] = [];
  const add = (register: string, parameter: number, startByte: number, endByte: number): void => {
    const escapes = endByte === Infinity;
    loads.push([register, { parameter, startByte, endByte, read: false, written: false, escapes }]);
  };
  for (const instruction of instructions) {
    const { parts, operands } = instruction;
    const [target = '', source = ''] = operands;
    const parameter = parameterAt.get(namesIn(source)[0] ?? '');
    if (parameter !== undefined && parts[0] === 'ld') {
      const offset = Number(/\+\s*(\d+)/.exec(source)?.[1] ?? 0);
      const size = Number(parts.at(-1)?.slice(1)) / 8;
      namesIn(target).forEach((register, i) => {
        add(register, parameter, offset + i * size, offset + (i + 1) * size);
      });
    } else if (parameter !== undefined && parts[0] === 'mov' && !parameterAt.has(target)) {
      parameterAt.set(target, parameter);
    } else {
      for (const name of operands.flatMap((operand) => namesIn(operand))) {
        const used = parameterAt.get(name);
        if (used !== undefined) add('', used, 0, Infinity);
      }
      if (parameter !== undefined) add('', parameter, 0, Infinity);
    }
  }
  return loads;
}

/** Control flow is ignored: a register holds everything that any instruction puts into it. */
export function followParameters(kernel: Routine): ParameterUse[] {
  const flowsTo = new Map<string, string[]>();
  const effects = new Map<string, Set<Effect>>();
  for (const instruction of kernel.instructions) {
    for (const source of addressSources(instruction).flatMap((operand) => namesIn(operand))) {
      const targets = flowsTo.get(source) ?? [];
      targets.push(...namesIn(instruction.operands[0]));
      flowsTo.set(source, targets);
    }
    for (const [operand, effect] of effectsOf(instruction)) {
      for (const name of namesIn(operand)) effects.set(name, (effects.get(name) ?? new Set()).add(effect));
    }
  }
  return findLoads(kernel).map(([register, use]) => {
    const reached = new Set([register]);
    for (const name of reached) {
      for (const effect of effects.get(name) ?? []) use[effect] = true;
      for (const target of flowsTo.get(name) ?? []) reached.add(target);
    }
    return use;
  });
}
