// The Node bindings of the C interface. extension/worker/addon.ts declares the same functions.
#pragma once

#include <napi.h>

#include "../include/kernel_lens.h"

namespace kl::addon {

inline void check(Napi::Env env, kl_status status) {
  if (status == 0) return;
  Napi::Error error = Napi::Error::New(env, kl_error_message());
  error.Set("code", kl_error_code());
  throw error;
}

inline std::string to_text(Napi::Value value) { return value.As<Napi::String>(); }

template <class Function>
void define(Napi::Object exports, const char* name, Function function) {
  exports.Set(name, Napi::Function::New(exports.Env(), function, name));
}

void define_call_functions(Napi::Object exports);
void define_gpu_functions(Napi::Object exports);
void define_memory_functions(Napi::Object exports);
void define_nvrtc_functions(Napi::Object exports);
void define_process_functions(Napi::Object exports);

}  // namespace kl::addon
