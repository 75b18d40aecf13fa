// What stands in for the headers that a slice leaves out.
import type { Macro } from '../source/macros';
import { HOST_MACROS } from '../source/preprocessor';
import { spell } from '../source/tokens';

/** Ends the part of a source that NVRTC may precompile. */
export const HEADER_STOP = '#pragma nv_hdrstop';

export interface Needs {
  /** The names that the slice uses, and the program does not declare. */
  readonly foreign: readonly string[];
  /** The headers that the program asks for, and that were not read. */
  readonly includes: readonly string[];
  readonly macros: ReadonlyMap<string, Macro>;
}

/**
 * Each header is included when the code uses one of its names, since programs often get it through torch or
 * cuBLAS.
 */
const DEVICE_HEADERS: readonly (readonly [string, RegExp])[] = [
  ['cuda_fp16.h', /^(?:__)?(?:nv_)?half(?:2|2?_raw)?$|^(?:__|make_)\w*half/],
  ['cuda_bf16.h', /^(?:__|nv_|make_)\w*bfloat16/],
  ['cuda_fp8.h', /^__nv_\w*fp8/],
  ['cuda_fp4.h', /^__nv_\w*fp4/],
  ['cuComplex.h', /^(?:make_)?cu(?:Float|Double)?Complex|^cuC(?:add|sub|mul|div|abs|real|imag|fma)|^cuConj/],
  ['math_constants.h', /^CUDART_(?!VERSION|CB|\w*[FB]P?F?16$)/],
  ['cuda_pipeline.h', /^__pipeline_/],
  ['cuda_awbarrier.h', /^__mbarrier_/],
  ['mma.h', /^(?:nvcuda|wmma)$/],
  ['cooperative_groups.h', /^cooperative_groups$/],
  ['curand_kernel.h', /^curand(?:State|_)/],
];

/** The same for names in `std`. */
const STANDARD_HEADERS: typeof DEVICE_HEADERS = [
  ['algorithm', /^(?:(?:min|max|minmax)(?:_element)?|clamp)$/],
  ['array', /^array$/],
  ['functional', /^(?:plus|multiplies|less|greater)$/],
  ['numeric', /^(?:gcd|lcm)$/],
  ['tuple', /^(?:(?:make_)?tuple(?:_\w+)?|tie)$/],
  ['utility', /^(?:(?:make_)?(?:pair|(?:index|integer)_sequence)|forward|move|swap|declval)$/],
];

/** Libraries whose headers lie in a folder that is named for their namespace. */
export const TOOLKIT_LIBRARIES = /^(cuda|cub|thrust|nv|cooperative_groups)\//;
/** These headers take over a second to compile, and are worth a precompiled header of 100 MB. */
const SLOW_HEADERS = /^(?:cuda\/|cub\/|thrust\/|cooperative_groups|curand)/;
/** Macros that configure the toolkit's headers, and so must come before them. */
const CONFIGURING = /^(?:__CUDA_NO_|_CG_|_?CCCL_|_?LIBCUDACXX_|CUB_|THRUST_|NDEBUG$)/;

const INTEGERS: Record<string, string> = Object.fromEntries(
  Object.entries({ 8: 'char', 16: 'short', 32: 'int', 64: 'long', ptr: 'long' }).flatMap(([bits, type]) => [
    [`int${bits}_t`, `signed ${type}`],
    [`uint${bits}_t`, `unsigned ${type}`],
  ]),
);
const SHORT_NAMES: Record<string, string> = {
  uint: 'unsigned',
  ushort: 'unsigned short',
  ulong: 'unsigned long',
  ssize_t: 'long',
};

/** Constants from the C library's headers, which NVRTC cannot read. */
const CONSTANTS: Record<string, string> = {
  INFINITY: '__builtin_bit_cast(float, 0x7f800000)',
  HUGE_VALF: '__builtin_bit_cast(float, 0x7f800000)',
  HUGE_VAL: '__builtin_bit_cast(double, 0x7ff0000000000000)',
  NAN: '__builtin_bit_cast(float, 0x7fc00000)',
  FLT_MAX: '0x1.fffffep127f',
  FLT_MIN: '0x1p-126f',
  FLT_EPSILON: '0x1p-23f',
  DBL_MAX: '0x1.fffffffffffffp1023',
  DBL_MIN: '0x1p-1022',
  DBL_EPSILON: '0x1p-52',
  INT_MAX: '2147483647',
  INT_MIN: '(-2147483647 - 1)',
  UINT_MAX: '4294967295U',
  M_PI: String(Math.PI),
  M_E: String(Math.E),
  M_SQRT2: String(Math.SQRT2),
  M_SQRT1_2: String(Math.SQRT1_2),
  M_LOG2E: String(Math.LOG2E),
  M_2_SQRTPI: '1.12837916709551257390',
  M_LN2: String(Math.LN2),
};

/**
 * For NVRTC 12.2, which lacks `__builtin_bit_cast` (12.4 has it). These go into constexpr variables, because
 * the GPU would otherwise do the divisions at run time.
 */
const CONSTANTS_WITHOUT_BIT_CAST: Record<string, string> = {
  INFINITY: '1.0f / 0.0f',
  HUGE_VALF: '1.0f / 0.0f',
  HUGE_VAL: '1.0 / 0.0',
  NAN: '-(0.0f / 0.0f)',
};

/** The opaque struct of cuda.h, which NVRTC cannot read. CUDA 13 doubled its alignment. */
const TENSOR_MAP =
  'typedef struct CUtensorMap_st { alignas(__CUDACC_VER_MAJOR__ >= 13 ? 128 : 64) unsigned long opaque[16]; } CUtensorMap;';

/** Whether a name looks like a macro of the C library or the toolkit, whose value only nvcc knows. */
export function isLibraryMacro(name: string): boolean {
  return /^(?:U?INT\w*|U?L?LONG|U?SHRT|[SU]?CHAR|SIZE|PTRDIFF|RAND|FLT|DBL)_(?:MAX|MIN|BIT|\w*DIG)$|^__CUDA_(?!ARCH|NO_)|^__(?:SIZEOF_|WORDSIZE|GLIBC|BYTE_ORDER|LP64)|^_GLIBCXX|^(?:CUB|THRUST|CCCL)_\w*VERSION/.test(
    name,
  );
}

export function isToolkitNamespace(name: string, includes: readonly string[]): boolean {
  return (
    /^(?:std|nvcuda|cooperative_groups)$/.test(name) ||
    includes.some((header) => header.startsWith(`${name}/`))
  );
}

const lines = (all: readonly string[]): string => all.map((line) => `${line}\n`).join('');

function configuration({ macros }: Needs): string[] {
  return [...macros].flatMap(([name, { parameters, body }]) =>
    CONFIGURING.test(name) && !parameters ? [`#define ${name} ${spell(body)}`] : [],
  );
}

function headersFor(headers: typeof DEVICE_HEADERS, { foreign }: Needs): string[] {
  return headers.filter(([, names]) => foreign.some((name) => names.test(name))).map(([header]) => header);
}

const deviceHeaders = (needs: Needs): string[] => headersFor(DEVICE_HEADERS, needs);

const include = (header: string): string => `#include <${header}>`;

/** The text before a slice for nvcc. The program's own includes are kept too, if the headers exist. */
export function nvccPrelude(needs: Needs): string {
  const standard = [
    'cassert',
    'cfloat',
    'climits',
    'cstdint',
    'cstdio',
    ...(needs.foreign.includes('std')
      ? ['limits', 'type_traits', ...headersFor(STANDARD_HEADERS, needs)]
      : []),
  ];
  return lines([...configuration(needs), ...[...standard, ...deviceHeaders(needs)].map(include)]);
}

/**
 * The text before a slice for NVRTC: the includes, then the macros that make `#if`s go as they do under nvcc.
 */
export function nvrtcPrelude(needs: Needs): string {
  const { foreign, includes, macros } = needs;
  const uses = (name: string): boolean => foreign.includes(name);
  const libraries = includes.filter((header) => uses(TOOLKIT_LIBRARIES.exec(header)?.[1] ?? ''));
  const headers = [...new Set([...deviceHeaders(needs), ...libraries])];
  const isSlow = headers.some((header) => SLOW_HEADERS.test(header));
  const integers = Object.keys(INTEGERS).filter(uses);
  const version = '(__CUDACC_VER_MAJOR__ * 1000 + __CUDACC_VER_MINOR__ * 10)';
  const defaults = [
    ...Object.entries({ ...HOST_MACROS, CUDART_VERSION: version, CUDA_VERSION: version }),
    ...Object.entries(CONSTANTS).filter(([name]) => uses(name)),
  ];
  return lines([
    ...configuration(needs),
    ...headers.map(include),
    // libcu++ declares the integer types itself, and differently.
    ...(isSlow ? [include('cuda/std/cstdint'), HEADER_STOP] : []),
    ...Object.entries({ ...SHORT_NAMES, ...(!isSlow && INTEGERS) }).flatMap(([name, type]) =>
      uses(name) ? [`typedef ${type} ${name};`] : [],
    ),
    ...(uses('CUtensorMap') || uses('CUtensorMap_st') ? [TENSOR_MAP] : []),
    `namespace std { ${['size_t', 'ptrdiff_t', ...integers].map((name) => `using ::${name};`).join(' ')} }`,
    ...Object.entries(CONSTANTS_WITHOUT_BIT_CAST)
      .filter(([name]) => uses(name))
      .flatMap(([name, value]) => [
        `#if ${version} < 12040 && !defined(${name})`,
        `constexpr auto kl_${name} = ${value};`,
        `#define ${name} (+::kl_${name})`,
        '#endif',
      ]),
    ...defaults.map(([name, value]) => `#ifndef ${name}\n#define ${name} ${value}\n#endif`),
    ...(macros.has('NDEBUG') ? ['#undef assert', '#define assert(...) static_cast<void>(0)'] : []),
    '#undef __CUDACC_RTC__',
  ]);
}
