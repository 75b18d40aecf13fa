#include "host_call.h"

#include "library.h"

namespace {

void check_call(const char* failure) {
  if (failure) throw kl::Error("KL_CALL_FAILED", failure);
}

}  // namespace

kl_host_call::kl_host_call(const std::vector<std::string>& libraries,
                           const kl_parameters& parameters, CUstream stream)
    : parameters_(parameters) {
  for (size_t i = 0; i + 1 < libraries.size(); i++) {
    kl::Library(libraries[i], "KL_CALL_NOT_LOADED", RTLD_LAZY | RTLD_GLOBAL);
  }
  // Symbols are bound lazily, since the user's file may hold other host code whose libraries are
  // not loaded.
  const kl::Library library(libraries.at(libraries.size() - 1), "KL_CALL_NOT_LOADED",
                            RTLD_LAZY | RTLD_LOCAL);
  const char* (*open)(void* stream);
  library.bind(open, "kl_call_open");
  library.bind(enqueue_, "kl_call_enqueue");
  library.bind(close_, "kl_call_close");
  check_call(open(stream));
}

kl_host_call::~kl_host_call() { close_(); }

void kl_host_call::enqueue() { check_call(enqueue_(parameters_.pointers())); }
