// What a PTX instruction does to memory.
import type { Instruction } from '../roofline/routines';
import { IS_MATRIX, MATRIX_ROW_BYTES, PASS_BYTES, READS, WARPS_IN_GROUP, WRITES } from './layout';
import { shapeOf, vectorLength } from './operations';

/** `base` is a register, a variable or a number. */
export interface Address {
  readonly base: string;
  readonly offset: number;
}

/** Each lane accesses `sizeBytes` at its address. The space of a generic address shows only at run time. */
export interface LaneAccess {
  readonly kind: 'lanes';
  readonly space: 'global' | 'shared' | 'local' | 'generic';
  readonly address: Address;
  readonly sizeBytes: number;
  readonly flags: number;
  /** How many of the warp's lanes give an address, if not all. */
  readonly lanes?: number;
  /** Whether it stands for several narrower instructions, which ptxas makes into one. */
  readonly isMerged?: boolean;
  /** For `cp.async`: an operand that is either how many of the bytes are read, or whether none are. */
  readonly limit?: string | undefined;
}

/** A warp loads or stores a tile whose rows are `stride` values apart. */
export interface TileAccess {
  readonly kind: 'tile';
  readonly space: 'global' | 'shared' | 'generic';
  readonly address: Address;
  readonly flags: number;
  /** Whether it is a factor of the product, and not the accumulator. */
  readonly isOperand: boolean;
  readonly rows: number;
  readonly rowBytes: number;
  readonly valueBits: number;
  readonly stride: string;
}

export type Access =
  | LaneAccess
  | TileAccess
  | { readonly kind: 'range'; readonly address: Address; readonly size: string; readonly flags: number }
  | { readonly kind: 'box'; readonly map: Address; readonly at: readonly string[]; readonly flags: number }
  /** `wgmma` reads its factors from shared memory, in layouts that have no conflicts. */
  | { readonly kind: 'factors'; readonly passesPerWarp: number }
  /** Global memory is accessed at addresses that cannot be known. `through` says how. */
  | { readonly kind: 'hidden'; readonly through: string };

const DIRECTIONS: Partial<Record<string, number>> = {
  ld: READS,
  ldu: READS,
  st: WRITES,
  atom: READS | WRITES,
  red: READS | WRITES,
};
const MATRIX_ROWS = 8;
const FACTOR_ROW_BYTES = 32;

/** The offset is NaN if it is an expression. */
function addressIn(operand = ''): Address {
  const [, base = '0', rest = ''] = /^\[\s*([\w$%]+)([^,\]]*)/.exec(operand) ?? [];
  const [, sign = '', digits] =
    /^\s*\+?\s*(-?)\s*(0x[\da-f]+|0|[1-9]\d*)U?\s*$/i.exec(rest.trim() || '0') ?? [];
  return { base, offset: (sign ? -1 : 1) * Number(digits) };
}

function valueBitsOf({ parts }: Instruction): number {
  const types = parts.flatMap(
    (part) => /^(?:[bsuf]|[bt]f)(\d+)(?:x(\d))?$/.exec(part)?.slice(1, 3).join() ?? [],
  );
  const [bits, packed] = (types.at(-1) ?? '8').split(',').map(Number);
  return (bits ?? 8) * Math.max(packed ?? 1, 1);
}

function copyAccesses({ parts, operands }: Instruction): Access[] {
  const [target, source, size = '0', limit] = operands;
  if (parts.some((part) => /^(?:prefetch|commit_group|wait_group|wait_all|mbarrier)$/.test(part))) return [];
  if (!parts.includes('bulk')) {
    const copy = { kind: 'lanes', sizeBytes: Number(size) } as const;
    const hasLimit = operands.length > (parts.includes('L2::cache_hint') ? 4 : 3);
    return [
      {
        ...copy,
        space: 'global',
        address: addressIn(source),
        flags: READS,
        limit: hasLimit ? limit : undefined,
      },
      { ...copy, space: 'shared', address: addressIn(target), flags: WRITES },
    ];
  }
  const side = parts.filter((part) => /^(?:global|shared)/.test(part)).indexOf('global');
  if (side < 0) return [];
  const flags = side === 1 ? READS : parts.includes('reduce') ? READS | WRITES : WRITES;
  const address = addressIn(operands[side]);
  if (!parts.includes('tensor')) return [{ kind: 'range', address, size, flags }];
  if (parts.some((part) => /^(?:im2col|tile::)/.test(part)))
    return [{ kind: 'hidden', through: 'a tensor map in the im2col, gather or scatter mode' }];
  const at = /\{(.*)\}/s.exec(operands[side] ?? '')?.[1]?.split(',') ?? [];
  return [{ kind: 'box', map: address, at: at.map((each) => each.trim()), flags }];
}

function tileAccess(instruction: Instruction, space: TileAccess['space'], address: Address): Access {
  const { parts, operands } = instruction;
  const [m = 0, n = 0, k = 0] = shapeOf(instruction) ?? [];
  const sizes = parts[2] === 'a' ? [m, k] : parts[2] === 'b' ? [k, n] : [m, n];
  const [rows = 0, columns = 0] = parts.includes('col') ? sizes.reverse() : sizes;
  const valueBits = valueBitsOf(instruction);
  const [flags, stride] = [parts[1] === 'load' ? READS : WRITES, operands[2] ?? String(columns)];
  return {
    kind: 'tile',
    space,
    address,
    flags,
    isOperand: parts[2] === 'a' || parts[2] === 'b',
    rows,
    rowBytes: (columns * valueBits) / 8,
    valueBits,
    stride,
  };
}

/** Each of a group's four warps is given a quarter of the passes. The first factor may be in registers. */
function factorsAccess(instruction: Instruction): Access {
  const [m = 0, n = 0] = shapeOf(instruction) ?? [];
  const isInRegisters = instruction.operands[1]?.startsWith('{');
  const rows = (isInRegisters ? 0 : m) + n * (instruction.parts.includes('sp') ? 2 : 1);
  return { kind: 'factors', passesPerWarp: (rows * FACTOR_ROW_BYTES) / PASS_BYTES / WARPS_IN_GROUP };
}

function readAccesses(instruction: Instruction, spaces: ReadonlyMap<string, string>): Access[] {
  const { parts, operands } = instruction;
  const [operation = '', variant = ''] = parts;
  if (operation === 'wgmma' && variant === 'mma_async') return [factorsAccess(instruction)];
  if (operation === 'cp') return copyAccesses(instruction);
  if (/^(?:tex|tld4|suld|sust|sured)$/.test(operation))
    return [{ kind: 'hidden', through: 'a texture or a surface' }];
  if (operation === 'multimem') return [{ kind: 'hidden', through: 'a multicast address' }];
  const operand = operands.find((each) => each.startsWith('['));
  if (operand === undefined) return [];
  const address = addressIn(operand);
  const named = parts.find((part) => /^(?:global|shared|local|const|param)(?:::|$)/.test(part));
  const space = (named ?? spaces.get(address.base) ?? 'generic').replace('::cta', '');
  // What is left are parameters, constants, and the shared memory of other blocks.
  if (space !== 'global' && space !== 'shared' && space !== 'generic' && space !== 'local') return [];
  if (operation === 'wmma') return space === 'local' ? [] : [tileAccess(instruction, space, address)];
  if (operation === 'ldmatrix' || operation === 'stmatrix') {
    const matrices = Number(parts.find((part) => /^x\d$/.test(part))?.slice(1) ?? 1);
    const lanes = matrices * MATRIX_ROWS * (parts.includes('m16n16') ? 2 : 1);
    const flags = IS_MATRIX | (operation === 'ldmatrix' ? READS : WRITES);
    return [{ kind: 'lanes', space, address, sizeBytes: MATRIX_ROW_BYTES, flags, lanes }];
  }
  const flags = DIRECTIONS[operation];
  if (flags === undefined || variant === 'bulk' || (variant === 'async' && space !== 'global')) return [];
  return [
    {
      kind: 'lanes',
      space,
      address,
      sizeBytes: (valueBitsOf(instruction) / 8) * vectorLength(instruction),
      flags,
    },
  ];
}

/** `spaces` has the state space of each variable, which a generic instruction may name. */
export function accessesOf(instruction: Instruction, spaces: ReadonlyMap<string, string>): Access[] {
  return readAccesses(instruction, spaces).flatMap((access): Access | [] => {
    const address = 'address' in access ? access.address : 'map' in access ? access.map : undefined;
    if (!Number.isNaN(address?.offset)) return access;
    return 'space' in access && access.space === 'shared'
      ? []
      : { kind: 'hidden', through: 'an address whose offset is an expression' };
  });
}
