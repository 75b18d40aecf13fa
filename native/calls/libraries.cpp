#include "libraries.h"

#include <optional>

namespace kl::calls {
namespace {

std::optional<Library> runtime;
std::string runtime_path;

}  // namespace

void load_runtime(const std::string& path) {
  if (runtime) {
    if (path == runtime_path) return;
    throw Error("KL_OTHER_RUNTIME", runtime_path);
  }
  Dl_info own;
  dladdr(reinterpret_cast<void*>(load_runtime), &own);
  Library(own.dli_fname, "KL_CALL_NOT_LOADED", RTLD_LAZY | RTLD_GLOBAL | RTLD_NOLOAD);
  runtime.emplace(path, "KL_CALL_NOT_LOADED", RTLD_LAZY | RTLD_GLOBAL);
  runtime_path = path;
  driver_library();
}

const Library& runtime_library() { return runtime.value(); }

const Library& driver_library() {
  static const Library library("libcuda.so.1", "KL_NO_DRIVER", RTLD_LAZY | RTLD_GLOBAL);
  return library;
}

}  // namespace kl::calls
