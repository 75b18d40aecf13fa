// The PTX that is put before an instruction, to call the functions of native/kernels/counting.cu.
import type { Access, Address, LaneAccess, TileAccess } from './accesses';
import { IS_MATRIX, MATRIX_ROW_BYTES, READS } from './layout';

const MOST_AXES = 5;

/** What a probe needs to know of the instruction that it comes before. */
export interface Site {
  readonly guard: string | undefined;
  readonly isPredicate: (name: string) => boolean;
  readonly spaces: ReadonlyMap<string, string>;
}

/** Starts each function. Patterns are sampled in one block of `stride`. */
export function prologue(stride: number): string[] {
  return [
    '.reg .b64 %kl_address, %kl_wide;',
    '.reg .b32 %kl_size, %kl_pattern, %kl_a, %kl_b, %kl_at<5>;',
    '.reg .pred %kl_sampled, %kl_global, %kl_off;',
    'mov.u32 %kl_a, %ctaid.z;',
    ...['y', 'x'].flatMap((axis) => [
      `mov.u32 %kl_b, %nctaid.${axis};`,
      `mov.u32 %kl_size, %ctaid.${axis};`,
      'mad.lo.u32 %kl_a, %kl_a, %kl_b, %kl_size;',
    ]),
    `rem.u32 %kl_a, %kl_a, ${stride};`,
    'setp.eq.u32 %kl_sampled, %kl_a, 0;',
  ];
}

const isNumber = (operand: string): boolean => /^-?\d/.test(operand);
const call = (name: string, ...values: (string | number)[]): string =>
  `call kl_count_${name}, (${values.join(', ')});`;

/** `cvt` takes the low half of a wider register, and `mov` takes a number or a variable's address. */
const narrowed = (target: string, operand: string, isVariable = false): string =>
  `${isVariable || isNumber(operand) ? 'mov.u32' : 'cvt.u32.u32'} ${target}, ${operand};`;

/** Sets `%kl_size`, which is 0 in the lanes whose instruction is switched off. */
function sizeOf(size: string | number, { guard }: Pick<Site, 'guard'>): string[] {
  const off = guard?.startsWith('!') ? guard.slice(1) : `!${guard ?? ''}`;
  return [narrowed('%kl_size', String(size)), ...(guard ? [`@${off} mov.u32 %kl_size, 0;`] : [])];
}

const onlyFirst = (lanes: number): string[] => [
  'mov.u32 %kl_a, %laneid;',
  `setp.ge.u32 %kl_off, %kl_a, ${lanes};`,
  '@%kl_off mov.u32 %kl_size, 0;',
];

/** Sets `%kl_address` to a generic address. */
function genericAddress({ base, offset }: Address, space: string, { spaces }: Site): string[] {
  const isNarrow = space === 'shared' && !spaces.has(base) && !isNumber(base);
  const own = spaces.get(base) ?? space;
  return [
    `${isNarrow ? 'cvt.u64.u32' : 'mov.b64'} %kl_address, ${base};`,
    ...(own === 'generic' ? [] : [`cvta.${own}.u64 %kl_address, %kl_address;`]),
    `add.s64 %kl_address, %kl_address, ${offset};`,
  ];
}

export function runProbe(counter: number, guard?: string): string[] {
  return [...sizeOf(1, { guard }), call('run', '%kl_size', counter)];
}

function laneProbe(access: LaneAccess, pattern: number, site: Site): string[] {
  const { space, address, flags, lanes, limit } = access;
  const size = [
    ...sizeOf(access.sizeBytes, site),
    ...(lanes === undefined ? [] : onlyFirst(lanes)),
    ...(limit === undefined
      ? []
      : site.isPredicate(limit.replace('!', ''))
        ? [`@${limit} mov.u32 %kl_size, 0;`]
        : [`min.u32 %kl_size, %kl_size, ${limit};`]),
  ];
  if (space === 'shared')
    return [
      ...size,
      narrowed('%kl_a', address.base, site.spaces.has(address.base)),
      `add.s32 %kl_a, %kl_a, ${address.offset};`,
      `@%kl_sampled ${call('shared', '%kl_a', '%kl_size', flags, pattern)}`,
    ];
  return [
    ...size,
    ...genericAddress(address, space, site),
    `selp.u32 %kl_pattern, ${pattern}, 0, %kl_sampled;`,
    call(space, '%kl_address', '%kl_size', flags, '%kl_pattern'),
  ];
}

/** Whether a tile in shared memory is loaded by `ldmatrix`, so that its passes are known. */
export const isLoadedAsMatrix = ({ valueBits, flags, rows, rowBytes, isOperand }: TileAccess): boolean =>
  isOperand && flags === READS && valueBits === 16 && (rows * rowBytes) / MATRIX_ROW_BYTES <= 32;

/** Each lane stands for one row, and the lanes after the last row for the rows' later pieces. */
function tileProbe(access: TileAccess, pattern: number, site: Site): string[] {
  const { space, address, flags, rows, rowBytes, valueBits, stride } = access;
  const row = [
    ...genericAddress(address, space, site),
    // ptxas often knows the answer, and then drops the call, which would take long to assemble.
    'isspacep.global %kl_global, %kl_address;',
    'mov.u32 %kl_a, %laneid;',
    `rem.u32 %kl_b, %kl_a, ${rows};`,
    `mul.lo.u32 %kl_b, %kl_b, ${valueBits};`,
    `mul.wide.u32 %kl_wide, %kl_b, ${stride};`,
    'shr.u64 %kl_wide, %kl_wide, 3;',
    'add.s64 %kl_address, %kl_address, %kl_wide;',
  ];
  const bytes = [
    ...sizeOf(rowBytes, site),
    ...onlyFirst(rows),
    `@%kl_global ${call('range', '%kl_address', '%kl_size', flags)}`,
  ];
  const passes = [
    ...sizeOf(MATRIX_ROW_BYTES, site),
    ...onlyFirst((rows * rowBytes) / MATRIX_ROW_BYTES),
    'isspacep.shared %kl_off, %kl_address;',
    '@!%kl_off mov.u32 %kl_size, 0;',
    'cvta.to.shared.u64 %kl_wide, %kl_address;',
    'cvt.u32.u64 %kl_b, %kl_wide;',
    `div.u32 %kl_a, %kl_a, ${rows};`,
    `mad.lo.u32 %kl_a, %kl_a, ${MATRIX_ROW_BYTES}, %kl_b;`,
    `@%kl_sampled ${call('shared', '%kl_a', '%kl_size', flags | IS_MATRIX, pattern)}`,
  ];
  return [
    ...row,
    ...(space === 'shared' ? [] : bytes),
    ...(space !== 'global' && isLoadedAsMatrix(access) ? passes : []),
  ];
}

/** `pattern` is the first of the access's counters. */
export function accessProbe(access: Access, pattern: number, site: Site): string[] {
  switch (access.kind) {
    case 'lanes':
      return access.space === 'local' ? [] : laneProbe(access, pattern, site);
    case 'tile':
      return tileProbe(access, pattern, site);
    case 'range':
      return [
        ...sizeOf(access.size, site),
        ...genericAddress(access.address, 'global', site),
        call('range', '%kl_address', '%kl_size', access.flags),
      ];
    case 'box': {
      const at = Array.from({ length: MOST_AXES }, (_, axis) => `%kl_at${axis}`);
      return [
        ...sizeOf(access.at.length, site),
        ...genericAddress(access.map, 'generic', site),
        ...at.map((register, axis) => narrowed(register, access.at[axis] ?? '0')),
        call('box', '%kl_address', '%kl_size', access.flags, ...at),
      ];
    }
    case 'factors':
    case 'hidden':
      return [];
  }
}
