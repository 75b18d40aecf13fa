// The real functions of the CUDA runtime and driver, some of which the addon defines again.
#pragma once

#include <string>

#include "../core/driver.h"
#include "../core/library.h"

namespace kl::calls {

// Puts the addon, the runtime at `path` and the driver into the global scope, in that order. Host
// code that is loaded afterwards then binds to the addon's definitions first.
void load_runtime(const std::string& path);

const Library& runtime_library();
const Library& driver_library();

template <class... Arguments>
int call_runtime(const char* name, Arguments... arguments) {
  return call_in(runtime_library(), name, arguments...);
}

template <class... Arguments>
CUresult call_driver(const char* name, Arguments... arguments) {
  return CUresult(call_in(driver_library(), name, arguments...));
}

// These two throw on failure. The runtime's errors have the numbers of the driver's.
template <class... Arguments>
void require_runtime(const char* name, Arguments... arguments) {
  check(CUresult(call_runtime(name, arguments...)), name);
}

template <class... Arguments>
void require_driver(const char* name, Arguments... arguments) {
  check(call_driver(name, arguments...), name);
}

}  // namespace kl::calls
