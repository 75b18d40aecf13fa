#include "driver.h"

#include "library.h"

namespace kl {

const Driver& driver() {
  static const Driver loaded = [] {
    const Library library("libcuda.so.1", "KL_NO_DRIVER");
    Driver functions{};
#define KL_BIND(name, symbol) library.bind(functions.name, #symbol);
    KL_DRIVER_FUNCTIONS(KL_BIND)
#undef KL_BIND
    library.try_bind(functions.cuCtxRecordEvent, "cuCtxRecordEvent");
    library.try_bind(functions.cuCtxWaitEvent, "cuCtxWaitEvent");
    return functions;
  }();
  return loaded;
}

void check(CUresult result, const char* call) {
  if (result == CUDA_SUCCESS) return;
  const char* name = nullptr;
  const char* text = nullptr;
  driver().cuGetErrorName(result, &name);
  driver().cuGetErrorString(result, &text);
  throw Error(name ? name : "CUDA_ERROR_" + std::to_string(result),
              std::string(text ? text : "unknown error") + " in " + call);
}

}  // namespace kl
