// CUPTI, loaded at run time.
#pragma once

#include <cupti.h>

#include "../core/library.h"
#include "request.h"

namespace kl::inject {

#define KL_INJECT_CUPTI_FUNCTIONS(X) \
  X(cuptiGetResultString)            \
  X(cuptiSubscribe)                  \
  X(cuptiEnableCallback)             \
  X(cuptiGetTimestamp)               \
  X(cuptiSetThreadIdType)            \
  X(cuptiGetCallbackName)            \
  X(cuptiActivityRegisterCallbacks)  \
  X(cuptiActivityEnable)             \
  X(cuptiActivityDisable)            \
  X(cuptiActivityFlushAll)           \
  X(cuptiActivityGetNextRecord)      \
  X(cuptiActivityGetNumDroppedRecords)

struct Cupti {
#define KL_DECLARE(name) decltype(&::name) name;
  KL_INJECT_CUPTI_FUNCTIONS(KL_DECLARE)
#undef KL_DECLARE
};

inline const Cupti& cupti() {
  static const Cupti loaded = [] {
    // A program that has already loaded CUPTI, as PyTorch does, must not load a second copy.
    const std::string path = requested("CUPTI"), name = path.substr(path.rfind('/') + 1);
    const Library library(dlopen(name.c_str(), RTLD_NOW | RTLD_NOLOAD) ? name : path,
                          "KL_NO_CUPTI");
    Cupti functions{};
#define KL_BIND(name) library.bind(functions.name, #name);
    KL_INJECT_CUPTI_FUNCTIONS(KL_BIND)
#undef KL_BIND
    return functions;
  }();
  return loaded;
}

inline void check_cupti(CUptiResult result, const char* call) {
  if (result == CUPTI_SUCCESS) return;
  const char* name = nullptr;
  cupti().cuptiGetResultString(result, &name);
  throw Error("KL_CUPTI_REFUSED", (name ? name : std::to_string(result)) + " in " + call);
}

#define KL_CUPTI(name, ...) \
  ::kl::inject::check_cupti(::kl::inject::cupti().name(__VA_ARGS__), #name)

}  // namespace kl::inject
