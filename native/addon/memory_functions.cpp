#include <cstring>

#include "values.h"

namespace kl::addon {
namespace {

// The region at call[1], which must be as long as the bytes at call[2].
std::pair<kl_region, uint8_t*> to_transfer(Call call) {
  const kl_region region = to_region(call[1]);
  Napi::Uint8Array bytes = call[2].As<Napi::Uint8Array>();
  if (bytes.ByteLength() != region.size_bytes) {
    throw Napi::RangeError::New(call.Env(), "The bytes and the region differ in size");
  }
  return {region, bytes.Data()};
}

Napi::Value allocate(Call call) {
  kl_region region;
  check(call.Env(), kl_memory_allocate(gpu_of(call), to_whole(call[1]), &region));
  return from_region(call.Env(), region);
}

void free(Call call) { check(call.Env(), kl_memory_free(gpu_of(call), to_region(call[1]))); }

Napi::Value map(Call call) {
  const Napi::Array given = call[1].As<Napi::Array>();
  std::vector<kl_region> regions;
  for (uint32_t i = 0; i < given.Length(); i++) regions.push_back(to_region(given.Get(i)));
  kl_mapping* mapping;
  check(call.Env(), kl_memory_map(gpu_of(call), regions.data(), regions.size(), &mapping));
  return Napi::External<kl_mapping>::New(call.Env(), mapping);
}

void unmap(Call call) { kl_memory_unmap(to_handle<kl_mapping>(call[0])); }

void set(Call call) {
  check(call.Env(), kl_memory_set(gpu_of(call), to_region(call[1]), uint8_t(to_whole(call[2]))));
}

void write(Call call) {
  const auto [region, bytes] = to_transfer(call);
  check(call.Env(), kl_memory_write(gpu_of(call), region, bytes));
}

void read(Call call) {
  const auto [region, bytes] = to_transfer(call);
  check(call.Env(), kl_memory_read(gpu_of(call), region, bytes));
}

void fill(Call call) {
  const Napi::Value given = call[2];
  const kl_fill fill{field(given, "strideBytes"), field(given, "offsetBytes"),
                     field(given, "lanes"),       field(given, "seed"),
                     field(given, "first"),       field(given, "span"),
                     int(field(given, "scalar")), int(field(given, "pattern"))};
  check(call.Env(), kl_memory_fill(gpu_of(call), to_region(call[1]), &fill));
}

Napi::Value survey(Call call) {
  kl_survey survey;
  check(call.Env(),
        kl_memory_survey(gpu_of(call), to_region(call[1]), kl_scalar(to_whole(call[2])), &survey));
  Napi::Object object = Napi::Object::New(call.Env());
  object.Set("digest", Napi::BigInt::New(call.Env(), survey.digest));
  object.Set("nanCount", double(survey.nan_count));
  object.Set("poisonCount", double(survey.poison_count));
  object.Set("fractionCount", double(survey.fraction_count));
  return object;
}

void copy(Call call) {
  check(call.Env(), kl_memory_copy(gpu_of(call), to_region(call[1]), to_region(call[2]).address));
}

void dither(Call call) {
  const Napi::Value given = call[2];
  const kl_dither dither{
      field(given, "strideBytes"), field(given, "offsetBytes"),
      field(given, "lanes"),       field(given, "seed"),
      int(field(given, "scalar")), int(field(given, "mantissaBits")),
      /* only_shrinks */ false,    given.As<Napi::Object>().Get("truncates").ToBoolean().Value()};
  check(call.Env(), kl_memory_dither(gpu_of(call), to_region(call[1]), &dither));
}

Napi::Value compare(Call call) {
  const Napi::Object given = call[2].As<Napi::Object>();
  const auto real = [&](const char* name) {
    return given.Get(name).As<Napi::Number>().DoubleValue();
  };
  const kl_comparison comparison{field(given, "strideBytes"),
                                 field(given, "offsetBytes"),
                                 field(given, "lanes"),
                                 field(given, "expected"),
                                 field(given, "initial"),
                                 field(given, "movement"),
                                 field(given, "rival"),
                                 real("atol"),
                                 real("rtol"),
                                 real("leastSpread"),
                                 real("movementFactor"),
                                 real("changeFactor"),
                                 real("mostSpreadLog"),
                                 int(field(given, "scalar")),
                                 given.Get("isSigned").As<Napi::Boolean>().Value()};
  kl_differences found;
  check(call.Env(), kl_memory_compare(gpu_of(call), to_region(call[1]), &comparison, &found));
  Napi::Float64Array totals = Napi::Float64Array::New(call.Env(), sizeof found / sizeof(double));
  std::memcpy(totals.Data(), &found, sizeof found);
  return totals;
}

Napi::Value time_copies(Call call) {
  std::vector<double> times_us(to_whole(call[2]));
  check(call.Env(),
        kl_memory_time_copies(gpu_of(call), to_whole(call[1]), times_us.size(), times_us.data()));
  Napi::Array list = Napi::Array::New(call.Env(), times_us.size());
  for (uint32_t i = 0; i < times_us.size(); i++) list[i] = times_us[i];
  return list;
}

}  // namespace

void define_memory_functions(Napi::Object exports) {
  define(exports, "allocate", allocate);
  define(exports, "free", free);
  define(exports, "map", map);
  define(exports, "unmap", unmap);
  define(exports, "set", set);
  define(exports, "write", write);
  define(exports, "read", read);
  define(exports, "fill", fill);
  define(exports, "survey", survey);
  define(exports, "copy", copy);
  define(exports, "dither", dither);
  define(exports, "compare", compare);
  define(exports, "timeCopies", time_copies);
}

}  // namespace kl::addon
