import { scalarBytes, type Scalar } from './scalars';

export interface Field {
  readonly offsetBytes: number;
  readonly type: Type;
}

/** A C++ type as the compiler lays it out. */
export type Type = { readonly name: string; readonly sizeBytes: number } & (
  | { readonly kind: 'scalar'; readonly scalar: Scalar }
  | { readonly kind: 'pointer'; readonly pointee: Type }
  /** An array, or a vector such as `float4` or `half2`. */
  | { readonly kind: 'array'; readonly element: Type; readonly count: number }
  /** `fields` is empty until the layout has been asked for, and where it cannot be had. */
  | {
      readonly kind: 'struct';
      readonly fields: readonly Field[];
      readonly defaultsToZero: boolean;
      /** The bytes of its default value. They are known if fields were asked for by name. */
      readonly defaultBytes?: Uint8Array;
      /** Whether it has more fields than the probe could count. */
      readonly hasUncountedFields?: boolean;
    }
);

const NAMES: Record<Scalar, string> = {
  bool: 'bool',
  i8: '(?:signed )?char|int8_t',
  u8: 'unsigned char|uint8_t',
  i16: '(?:signed )?short(?: int)?|int16_t',
  u16: 'unsigned short(?: int)?|uint16_t|ushort',
  i32: 'signed|(?:signed )?int|int32_t',
  u32: 'unsigned(?: int)?|uint32_t|uint',
  i64: '(?:signed )?long(?: long)?(?: int)?|int64_t|ptrdiff_t|intptr_t|longlong',
  u64: 'unsigned long(?: long)?(?: int)?|uint64_t|size_t|uintptr_t|ulong|ulonglong',
  e4m3: '__nv_fp8_e4m3|cutlass::float_e4m3_t|c10::Float8_e4m3fn',
  e5m2: '__nv_fp8_e5m2|cutlass::float_e5m2_t|c10::Float8_e5m2',
  f16: '(?:__)?(?:nv_)?half|_Float16|cutlass::half_t|c10::Half',
  bf16: '(?:__)?nv_bfloat16|__bf16|cutlass::bfloat16_t|c10::BFloat16',
  f32: 'float',
  f64: 'double',
};
const SCALAR_PATTERNS = Object.entries(NAMES).map(
  ([scalar, names]) => [scalar as Scalar, new RegExp(`^(?:std::)?(?:${names})$`)] as const,
);

export function scalarType(name: string, scalar: Scalar): Type {
  return { kind: 'scalar', name, scalar, sizeBytes: scalarBytes(scalar) };
}

/** The scalar types that are known by name, as Linux lays them out. */
export function builtinType(name: string): Type | undefined {
  const scalar = SCALAR_PATTERNS.find(([, pattern]) => pattern.test(name))?.[0];
  return scalar && scalarType(name, scalar);
}

const VECTOR_NAMES: readonly (readonly [RegExp, string])[] = [
  [/^uchar([1-4])$/, 'unsigned char $1'],
  [/^(char|u?short|u?int|u?long|u?longlong|float|double)([1-4])(?:_16a|_32a)?$/, '$1 $2'],
  [/^(__half|__nv_bfloat16)2$/, '$1 2'],
  [/^__nv_fp8x([24])_(e4m3|e5m2)$/, '__nv_fp8_$2 $1'],
  [/^(?:[\w:]*std::(?:\w+::)?|thrust::(?:\w+::)?)complex<(.+)>$/, '$1 2'],
  [/^[\w:]*std::(?:\w+::)?array<(.+), (\d+)\w*>$/, '$1 $2'],
  [/^dim3$/, 'unsigned int 3'],
];

/** Turns CUDA's own number and vector structs, such as `half` and `float4`, into scalar and array types. */
export function recognise(struct: Type): Type {
  const { name, sizeBytes } = struct;
  const [pattern, replacement = ''] = VECTOR_NAMES.find(([candidate]) => candidate.test(name)) ?? [];
  const spelled = pattern ? name.replace(pattern, replacement) : `${name} 1`;
  const element = builtinType(spelled.slice(0, spelled.lastIndexOf(' ')));
  const count = Number(spelled.split(' ').at(-1));
  if (!element || element.sizeBytes * count !== sizeBytes) return struct;
  return pattern ? { kind: 'array', name, sizeBytes, element, count } : element;
}

/** The one scalar type that a type consists of, if it is a scalar or nested arrays of one. */
export function uniformScalar(type: Type): Scalar | undefined {
  if (type.kind === 'array') return uniformScalar(type.element);
  return type.kind === 'scalar' ? type.scalar : undefined;
}
