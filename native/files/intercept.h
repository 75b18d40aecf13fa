// Defines one of the C library's functions anew, for a process that preloads this library.
#pragma once

#include <dlfcn.h>

// The replacement has its own C++ name but the C library's symbol, so that it cannot clash with the
// declaration in the library's headers. `name##_original()` returns the library's function.
#define KL_INTERCEPT(result, name, parameters)                                              \
  extern "C" __attribute__((visibility("default"))) result kl_##name parameters asm(#name); \
  static auto name##_original() {                                                           \
    static void* found;                                                                     \
    if (!found) found = dlsym(RTLD_NEXT, #name);                                            \
    return reinterpret_cast<decltype(&kl_##name)>(found);                                   \
  }                                                                                         \
  result kl_##name parameters
