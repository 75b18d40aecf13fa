// The C++ that calls a host function. native/calls/recorded_call.h has its interface.
import { insertProbe } from '../compile/probe';
import type { Question } from '../compile/questions';
import { lineDirective } from '../source/directives';
import type { Kernel } from '../source/kernels';
import type { CallCode } from './lowering';

export const CALL_FILE = 'kernel-lens-call';
export const CALL_ENTRY = 'kl_call_run';

const HEADERS = ['cstdio', 'cstring', 'exception', 'tuple', 'type_traits'];

const LIBRARY = String.raw`
template <class kl_T> using kl_plain = std::remove_cv_t<std::remove_reference_t<kl_T>>;
template <class kl_T> using kl_element = std::remove_extent_t<kl_plain<kl_T>>;
template <class kl_T> using kl_pointee = kl_plain<std::remove_pointer_t<kl_plain<kl_T>>>;
template <class kl_T> kl_pointee<kl_T>& kl_target();
// A pointer that is filled by field name points to a struct on the host, which needs room of its own.
template <class kl_T> using kl_room = std::conditional_t<std::is_pointer<kl_plain<kl_T>>::value, kl_pointee<kl_T>, char>;
template <class kl_T, class kl_R> auto& kl_within(kl_T& kl_place, kl_R& kl_own) {
  if constexpr (std::is_pointer<kl_T>::value) return kl_place = &kl_own, kl_own;
  else return kl_place;
}
template <class kl_T> void kl_store(kl_T& kl_place, const void* kl_bytes) {
  std::memcpy((void*)&kl_place, kl_bytes, sizeof kl_place);
}
template <class kl_T> void kl_store_list(kl_T& kl_place, const void* kl_bytes) {
  kl_store(kl_place, std::is_pointer<kl_T>::value ? &kl_bytes : kl_bytes);
}
template <class kl_F> const char* kl_failure(kl_F kl_function) {
  static char kl_text[512];
  try {
    if constexpr (std::is_same<decltype(kl_function()), cudaError_t>::value) {
      const cudaError_t kl_status = kl_function();
      return kl_status == cudaSuccess ? nullptr : cudaGetErrorName(kl_status);
    } else {
      return kl_function(), nullptr;
    }
  } catch (const std::exception& kl_error) {
    return std::snprintf(kl_text, sizeof kl_text, "the exception \"%s\"", kl_error.what()), kl_text;
  } catch (...) {
    return "an exception";
  }
}`;

/** Of several overloads, the one with exactly as many parameters as the call has arguments is deduced. */
function signatureOf({ callee, argumentCount }: CallCode, isOverloaded: boolean): string {
  const types = isOverloaded ? Array.from({ length: argumentCount }, (_, i) => `kl_T${i}`) : ['kl_T...'];
  const declared = isOverloaded ? types.map((type) => `class ${type}`) : ['class... kl_T'];
  return `template <${['class kl_R', ...declared].join(', ')}> std::tuple<${types.join(', ')}>* kl_signature(kl_R (*)(${types.join(', ')}));
using kl_arguments = kl_pointee<decltype(kl_signature(&${callee}))>;
static_assert(std::tuple_size<kl_arguments>::value >= ${argumentCount}, "it has fewer parameters than the call has arguments");
template <int kl_i> using kl_argument = kl_plain<std::tuple_element_t<kl_i, kl_arguments>>;`;
}

/**
 * The text to append to the translation unit. It stands in the kernel's namespaces, and holds the questions
 * about the function's types too.
 */
export function callSource(
  code: CallCode,
  kernel: Kernel,
  questions: readonly Question[],
  isOverloaded: boolean,
): string {
  const namespaces = kernel.qualifiedName.split('::').slice(0, -1);
  const args = Array.from({ length: code.argumentCount }, (_, i) => `kl_argument_${i}`);
  const text = `
${lineDirective(1, CALL_FILE)}${HEADERS.map((header) => `#include <${header}>`).join('\n')}
${namespaces.map((name) => `namespace ${name} {`).join(' ')}
namespace kl_call {${LIBRARY}
${signatureOf(code, isOverloaded)}
}
extern "C" __attribute__((visibility("default"))) const char* ${CALL_ENTRY}(void* const* kl_parameters, void* kl_stream) {
  [[maybe_unused]] cudaStream_t stream = static_cast<cudaStream_t>(kl_stream);
  return kl_call::kl_failure([&] {
    ${code.statements.join('\n    ')}
    return ${code.callee}(${args.join(', ')});
  });
}
`;
  const probed = insertProbe(text, CALL_FILE, { ...kernel, end: text.length }, questions, new Map());
  return `${probed}${'}'.repeat(namespaces.length)}\n`;
}
