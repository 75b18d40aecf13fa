#pragma once

#include <dlfcn.h>

#include <string>

#include "error.h"

namespace kl {

// A shared library loaded at run time. It is never closed: NVIDIA's libraries leave threads behind.
class Library {
 public:
  Library(const std::string& path, const char* missing_code, int mode = RTLD_NOW | RTLD_LOCAL)
      : path_(path), handle_(dlopen(path.c_str(), mode)) {
    if (!handle_) throw Error(missing_code, dlerror());
  }

  template <class Function>
  void bind(Function*& function, const char* name) const {
    if (!try_bind(function, name)) throw Error("KL_LIBRARY_TOO_OLD", path_ + " has no " + name);
  }

  template <class Function>
  bool try_bind(Function*& function, const char* name) const {
    function = reinterpret_cast<Function*>(dlsym(handle_, name));
    return function != nullptr;
  }

 private:
  std::string path_;
  void* handle_;
};

// Calls a function by name. Its parameters are taken to have exactly the types of the arguments.
template <class... Arguments>
int call_in(const Library& library, const char* name, Arguments... arguments) {
  int (*function)(Arguments...);
  library.bind(function, name);
  return function(arguments...);
}

}  // namespace kl
