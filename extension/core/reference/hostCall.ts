// The C++ around a reference such as `cublasSgemm(cublas, ...)`. native/include/kernel_lens.h has its interface.
import { builtinType } from '../compile/types';
import { lineDirective } from '../source/directives';
import { tokenize } from '../source/tokens';

export interface HostCall {
  readonly text: string;
  /** The variables that the call uses, in the order of the plan's parameters. */
  readonly bindings: readonly { readonly name: string; readonly type: string }[];
}

export interface CudaLibrary {
  readonly title: string;
  /** The name as it appears in the file name, such as `cublas` in `libcublas.so`. */
  readonly name: string;
  readonly header: string;
  readonly usedBy: RegExp;
}

const library = (title: string, name: string, header: string, usedBy: RegExp): CudaLibrary => ({
  title,
  name,
  header,
  usedBy,
});

const LIBRARIES = [
  library('cuBLAS', 'cublas', 'cublas_v2.h', /\bcublas(?:\b|(?!Lt)[A-Z]\w*\s*\()/),
  library('cuBLASLt', 'cublasLt', 'cublasLt.h', /\bcublasLt\w*\s*\(/),
  library('cuSPARSE', 'cusparse', 'cusparse.h', /\bcusparse[A-Z]\w*\s*\(/),
  library('cuSOLVER', 'cusolver', 'cusolverDn.h', /\bcusolver[A-Z]\w*\s*\(/),
  library('cuFFT', 'cufft', 'cufft.h', /\bcufft[A-Z]\w*\s*\(/),
  library('cuRAND', 'curand', 'curand.h', /\bcurand(?:Create|Generate)\w*\s*\(/),
];

const HEADERS: readonly (readonly [RegExp, string])[] = [
  [/half\d?\b/, 'cuda_fp16.h'],
  [/bfloat16/, 'cuda_bf16.h'],
  [/__nv_fp8/, 'cuda_fp8.h'],
  [/\bcub::/, 'cub/cub.cuh'],
];

const KNOWN_WITHOUT_SOURCE =
  /^(?:cu(?:da|blas|sparse|solver|fft|rand|b|Complex|DoubleComplex)(?:[A-Z]\w*)?|CU[A-Z]*_\w+|stream|cdiv|std|nullptr|NULL|true|false|sizeof|const|void|signed|unsigned|\w+_cast|(?:u?(?:char|short|int|long)|float|double|__half|__nv_bfloat16)[1-4])$/;

export const HOST_CALL_FILE = 'kernel-lens-reference';

const declarationsOf = ({ bindings }: HostCall): string[] =>
  bindings.map(({ name, type }, i) => `  auto ${name} = *static_cast<${type}*>(kl_parameters[${i}]);`);

/** The names that only the user's file can supply: its functions, types, constants and macros. */
export function foreignNames(call: HostCall): string[] {
  const tokens = tokenize([call.text, ...call.bindings.map(({ type }) => type)].join(', '));
  return tokens.flatMap(({ kind, text }, i) => {
    const isKnown =
      KNOWN_WITHOUT_SOURCE.test(text) ||
      builtinType(text) !== undefined ||
      call.bindings.some(({ name }) => name === text);
    return kind !== 'name' || isKnown || /^(?:::|\.|->)$/.test(tokens[i - 1]?.text ?? '') ? [] : [text];
  });
}

export function librariesUsedBy(code: string): CudaLibrary[] {
  return LIBRARIES.filter(({ usedBy }) => usedBy.test(code));
}

/** Whether the call has device code, and so cannot be built by a plain C++ compiler. */
export function hasDeviceCode({ text }: HostCall): boolean {
  return /\bcub::/.test(text);
}

/** Whether the call is given the timer's stream, directly or inside the cuBLAS handle. */
export function usesOwnStream({ text }: HostCall): boolean {
  return /\b(?:cublas|stream)\b/.test(text);
}

export function hostCallCode(call: HostCall): string {
  const declarations = declarationsOf(call);
  const mentioned = [call.text, ...declarations].join('\n');
  const hasHandle = /\bcublas\b/.test(call.text);
  const withHandle = (code: string): string => (hasHandle ? code : '');
  const headers = [
    ...['cstdint', 'cstdio', 'type_traits', 'cuda_runtime.h'],
    ...librariesUsedBy(call.text).map(({ header }) => header),
    ...HEADERS.filter(([pattern]) => pattern.test(mentioned)).map(([, header]) => header),
  ];
  return `
${lineDirective(1, HOST_CALL_FILE)}${headers.map((header) => `#include <${header}>`).join('\n')}
namespace kl_call {
static cudaStream_t stream;
${withHandle('static cublasHandle_t cublas;')}
[[maybe_unused]] static long long cdiv(long long kl_a, long long kl_b) { return (kl_a + kl_b - 1) / kl_b; }

${withHandle('static const char* kl_name(cublasStatus_t kl_status) { return cublasGetStatusName(kl_status); }')}
[[maybe_unused]] static const char* kl_name(cudaError_t kl_status) { return cudaGetErrorName(kl_status); }
template <class kl_T> const char* kl_name(kl_T kl_status) {
  static char kl_text[32];
  std::snprintf(kl_text, sizeof kl_text, "status %d", int(kl_status));
  return kl_text;
}
template <class kl_F> const char* kl_failure(kl_F kl_function) {
  if constexpr (std::is_enum<decltype(kl_function())>::value) {
    const auto kl_status = kl_function();
    return int(kl_status) == 0 ? nullptr : kl_name(kl_status);
  } else {
    kl_function();
    return nullptr;
  }
}

#define KL_EXPORT extern "C" __attribute__((visibility("default")))
KL_EXPORT const char* kl_call_open(void* kl_stream) {
  stream = static_cast<cudaStream_t>(kl_stream);
  ${withHandle(`if (const char* kl_text = kl_failure([] { return cublasCreate(&cublas); })) return kl_text;
  if (const char* kl_text = kl_failure([] { return cublasSetStream(cublas, stream); })) return kl_text;`)}
  return nullptr;
}
KL_EXPORT void kl_call_close() { ${withHandle('cublasDestroy(cublas);')} }
KL_EXPORT const char* kl_call_enqueue(void* const* kl_parameters) {
${declarations.join('\n')}
  return kl_failure([&] { return (${call.text}); });
}
}
`;
}
