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

inline std::vector<std::string> to_texts(Napi::Value value) {
  const Napi::Array list = value.As<Napi::Array>();
  std::vector<std::string> texts;
  for (uint32_t i = 0; i < list.Length(); i++) texts.push_back(to_text(list.Get(i)));
  return texts;
}

// Points into an array of Uint8Array, which must outlive this list.
class ParameterList {
 public:
  explicit ParameterList(Napi::Value value) {
    const Napi::Array list = value.As<Napi::Array>();
    for (uint32_t i = 0; i < list.Length(); i++) {
      const Napi::Uint8Array bytes = list.Get(i).As<Napi::Uint8Array>();
      values_.push_back(bytes.Data());
      sizes_.push_back(bytes.ByteLength());
    }
  }

  kl_parameters view() const { return {values_.data(), sizes_.data(), values_.size()}; }

 private:
  std::vector<const void*> values_;
  std::vector<size_t> sizes_;
};

// The work that runs a recorded call again, or replays it.
kl_work to_call_work(Napi::Object work);

}  // namespace kl::addon
