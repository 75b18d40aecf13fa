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
    library.try_bind(functions.cuFuncGetParamInfo, "cuFuncGetParamInfo");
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

std::vector<size_t> parameter_sizes_of(CUfunction function) {
  const auto query = driver().cuFuncGetParamInfo;
  if (!query) throw Error("KL_LIBRARY_TOO_OLD", "libcuda.so.1 has no cuFuncGetParamInfo");
  std::vector<size_t> sizes;
  for (size_t offset, size_bytes; !query(function, sizes.size(), &offset, &size_bytes);) {
    sizes.push_back(size_bytes);
  }
  return sizes;
}

}  // namespace kl
