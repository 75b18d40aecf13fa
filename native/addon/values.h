// Converts between JavaScript's values and those of the C interface.
#pragma once

#include <vector>

#include "addon.h"

namespace kl::addon {

using Call = const Napi::CallbackInfo&;

template <class Handle>
Handle* to_handle(Napi::Value value) {
  return value.As<Napi::External<Handle>>().Data();
}

inline kl_gpu* gpu_of(Call call) { return to_handle<kl_gpu>(call[0]); }

inline uint64_t to_whole(Napi::Value value) {
  bool lossless;
  if (value.IsBigInt()) return value.As<Napi::BigInt>().Uint64Value(&lossless);
  return uint64_t(value.As<Napi::Number>().Int64Value());
}

inline uint64_t field(Napi::Value object, const char* name) {
  return to_whole(object.As<Napi::Object>().Get(name));
}

inline kl_region to_region(Napi::Value value) {
  return {field(value, "address"), field(value, "sizeBytes")};
}

inline Napi::Value from_region(Napi::Env env, kl_region region) {
  Napi::Object object = Napi::Object::New(env);
  object.Set("address", Napi::BigInt::New(env, region.address));
  object.Set("sizeBytes", double(region.size_bytes));
  return object;
}

}  // namespace kl::addon
