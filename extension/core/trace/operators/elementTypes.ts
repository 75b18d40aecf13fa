// PyTorch's element types, by their names in a trace and their numbers in its arguments.

/** The kinds, in the order in which PyTorch promotes them. */
const KINDS = ['bool', 'integer', 'float', 'complex'] as const;

export interface ElementType {
  /** Its name in Python, after `torch.`. */
  readonly name: string;
  readonly bytes: number;
  readonly kind: (typeof KINDS)[number];
}

type Row = readonly [code: number, name: string, bytes: number, kind: ElementType['kind'], ...cpp: string[]];

/** The code is that of `c10::ScalarType`. GCC, Clang and MSVC spell the integers differently. */
const ROWS: readonly Row[] = [
  [0, 'uint8', 1, 'integer', 'unsigned char'],
  [1, 'int8', 1, 'integer', 'signed char'],
  [2, 'int16', 2, 'integer', 'short int', 'short'],
  [3, 'int32', 4, 'integer', 'int'],
  [4, 'int64', 8, 'integer', 'long int', 'long', 'long long', 'long long int', '__int64'],
  [5, 'float16', 2, 'float', 'c10::Half'],
  [6, 'float32', 4, 'float', 'float'],
  [7, 'float64', 8, 'float', 'double'],
  [8, 'complex32', 4, 'complex', 'c10::complex<c10::Half>'],
  [9, 'complex64', 8, 'complex', 'c10::complex<float>'],
  [10, 'complex128', 16, 'complex', 'c10::complex<double>'],
  [11, 'bool', 1, 'bool', 'bool'],
  [15, 'bfloat16', 2, 'float', 'c10::BFloat16'],
  [23, 'float8_e5m2', 1, 'float', 'c10::Float8_e5m2'],
  [24, 'float8_e4m3fn', 1, 'float', 'c10::Float8_e4m3fn'],
  [25, 'float8_e5m2fnuz', 1, 'float', 'c10::Float8_e5m2fnuz'],
  [26, 'float8_e4m3fnuz', 1, 'float', 'c10::Float8_e4m3fnuz'],
  [27, 'uint16', 2, 'integer', 'short unsigned int', 'unsigned short'],
  [28, 'uint32', 4, 'integer', 'unsigned int'],
  [29, 'uint64', 8, 'integer', 'long unsigned int', 'unsigned long'],
  [44, 'float8_e8m0fnu', 1, 'float', 'c10::Float8_e8m0fnu'],
  [45, 'float4_e2m1fn_x2', 1, 'float', 'c10::Float4_e2m1fn_x2'],
];

const byCode = new Map(ROWS.map(([code, name, bytes, kind]) => [code, { name, bytes, kind }]));
const byCppName = new Map(
  ROWS.flatMap(([code, , , , ...names]) => names.map((name) => [name, byCode.get(code)!] as const)),
);

export const typeOfCode = (code: number | undefined): ElementType | undefined => byCode.get(code ?? -1);

export const typeOfName = (name: string): ElementType | undefined =>
  [...byCode.values()].find((type) => type.name === name);

export const typeOfCppName = (name: string): ElementType | undefined =>
  byCppName.get(name.replace(/^(?:struct|class) /, '').replace('torch::headeronly::', 'c10::'));

export const INT32 = typeOfName('int32')!;
export const INT64 = typeOfName('int64')!;
export const FLOAT32 = typeOfName('float32')!;
export const BOOL = typeOfName('bool')!;

export const rankOfKind = ({ kind }: Pick<ElementType, 'kind'>): number => KINDS.indexOf(kind);

export function typeOfSize(kind: ElementType['kind'], bytes: number): ElementType | undefined {
  return [...byCode.values()].find((type) => type.kind === kind && type.bytes === bytes);
}

/** The type that holds both, as `torch.promote_types` gives it. */
export function promoted(a: ElementType, b: ElementType): ElementType {
  const [low, high] = rankOfKind(a) <= rankOfKind(b) ? [a, b] : [b, a];
  if (high.kind === 'complex' && low.kind === 'float')
    return typeOfSize('complex', Math.max(high.bytes, 2 * low.bytes)) ?? high;
  if (low.kind !== high.kind || low === high) return high;
  if (a.bytes !== b.bytes) return a.bytes > b.bytes ? a : b;
  return typeOfSize(a.kind, 2 * a.bytes) ?? a;
}
