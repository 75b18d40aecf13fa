// The bindings of recorded calls and tensor maps. Only the addon has these, so they bypass the C
// interface.
#include "../calls/recorded_call.h"
#include "../core/kernel.h"
#include "values.h"

namespace kl::addon {
namespace {

using calls::RecordedCall;

template <class Body>
Napi::Value guarded(Call call, Body body) {
  try {
    return body();
  } catch (const Error& error) {
    Napi::Error thrown = Napi::Error::New(call.Env(), error.what());
    thrown.Set("code", error.code());
    throw thrown;
  }
}

Napi::Value load_call(Call call) {
  const Napi::Object given = call[1].As<Napi::Object>();
  const ParameterList parameters(given.Get("parameters"));
  RecordedCall::Setup setup{};
  setup.library = to_text(given.Get("library"));
  setup.runtime = to_text(given.Get("runtime"));
  setup.packages = to_texts(given.Get("packages"));
  setup.parameters = parameters.view();
  if (given.Get("cublas").IsString()) setup.cublas = to_text(given.Get("cublas"));
  if (given.Get("cublasLt").IsString()) setup.cublas_lt = to_text(given.Get("cublasLt"));
  if (given.Get("current").IsArray()) {
    const std::vector<std::string> symbols = to_texts(given.Get("current"));
    setup.current.emplace(symbols.begin(), symbols.end());
  }
  const Napi::Array swaps = given.Get("swaps").As<Napi::Array>();
  for (uint32_t i = 0; i < swaps.Length(); i++) {
    const Napi::Object swap = swaps.Get(i).As<Napi::Object>();
    setup.swaps[to_text(swap.Get("replaces"))] =
        to_handle<kl_kernel>(swap.Get("kernel"))->function();
  }
  return guarded(call, [&] {
    return Napi::External<RecordedCall>::New(call.Env(), new RecordedCall(*gpu_of(call), setup));
  });
}

Napi::Value run_call(Call call) {
  const Napi::Object given = call[1].As<Napi::Object>();
  RecordedCall::Request request{given.Get("isRecorded").As<Napi::Boolean>().Value(), "", {}};
  if (given.Get("last").IsObject()) {
    const Napi::Object last = given.Get("last").As<Napi::Object>();
    request.last_kernel = to_text(last.Get("symbol"));
    for (uint32_t axis = 0; axis < 3; axis++) {
      request.most_blocks[axis] = unsigned(to_whole(last.Get("grid").As<Napi::Array>()[axis]));
    }
  }
  return guarded(call, [&] {
    return Napi::String::New(call.Env(), to_handle<RecordedCall>(call[0])->run(request).text);
  });
}

void limit_steps(Call call) { to_handle<RecordedCall>(call[0])->step_limit = to_whole(call[1]); }

void restore_call(Call call) {
  guarded(call, [&] { return to_handle<RecordedCall>(call[0])->memory.restore(), Napi::Value(); });
}

void move_tensor_map(Call call) {
  Napi::Uint8Array bytes = call[0].As<Napi::Uint8Array>();
  CUtensorMap map;
  std::memcpy(&map, bytes.Data(), sizeof map);
  guarded(call, [&] {
    const Library library("libcuda.so.1", "KL_NO_DRIVER");
    const char* name = "cuTensorMapReplaceAddress";
    kl::check(CUresult(kl::call_in(library, name, &map, to_whole(call[1]))), name);
    return Napi::Value();
  });
  std::memcpy(bytes.Data(), &map, sizeof map);
}

void unload_call(Call call) { delete to_handle<RecordedCall>(call[0]); }

// The core catches what these two throw.
kl_status replay(void* call, void* stream) {
  return static_cast<RecordedCall*>(call)->replay(static_cast<CUstream>(stream)), 0;
}

kl_status run_again(void* call, void*) {
  return static_cast<RecordedCall*>(call)->run_or_throw(), 0;
}

}  // namespace

kl_work to_call_work(Napi::Object work) {
  const bool is_replay = work.Get("isReplay").As<Napi::Boolean>().Value();
  return {is_replay ? replay : run_again, to_handle<RecordedCall>(work.Get("recorded"))};
}

void define_call_functions(Napi::Object exports) {
  define(exports, "loadCall", load_call);
  define(exports, "runCall", run_call);
  define(exports, "limitSteps", limit_steps);
  define(exports, "restoreCall", restore_call);
  define(exports, "moveTensorMap", move_tensor_map);
  define(exports, "unloadCall", unload_call);
}

}  // namespace kl::addon
