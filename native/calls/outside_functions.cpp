// The functions that a call's library does not have, or must not reach directly. The build gives
// each of them a stub that passes its name and the words of its arguments to `kl_call_outside`.
#include <memory>

#include "recorded_call.h"

using namespace kl::calls;

namespace {

// Every argument of cuBLAS is an integer or a pointer, and so is passed in one word.
using Words = std::array<uintptr_t, 32>;

// The place of the stream among the arguments of the cuBLASLt functions that queue work.
const std::map<std::string, size_t> kStreamAt = {{"cublasLtMatmul", 15},
                                                 {"cublasLtMatrixTransform", 10}};

bool starts_with(const std::string& text, const char* prefix) { return text.rfind(prefix, 0) == 0; }

// Functions of the classic interface that compute. The others only manage or copy.
bool computes(const std::string& name) {
  for (const char* prefix : {"cublasCreate", "cublasSet", "cublasGet", "cublasLt", "cublasLog"}) {
    if (starts_with(name, prefix)) return false;
  }
  return true;
}

template <size_t... kIndices>
uintptr_t forward(void* function, const Words& words, std::index_sequence<kIndices...>) {
  return reinterpret_cast<uintptr_t (*)(decltype(uintptr_t(kIndices))...)>(function)(
      words[kIndices]...);
}

// Captures the work that `queue` puts on a stream as a graph, which becomes a step of `stream`.
uintptr_t add_graph(RecordedCall& call, const std::string& name, CUstream stream,
                    const std::function<uintptr_t(CUstream)>& queue) {
  call.before_step();
  kl::Owned<CUstream> capturing{kl::driver().cuStreamDestroy};
  kl::Owned<CUgraph> graph{kl::driver().cuGraphDestroy};
  KL_CALL(cuStreamCreate, capturing.out(), CU_STREAM_NON_BLOCKING);
  KL_CALL(cuStreamBeginCapture, capturing.get(), CU_STREAM_CAPTURE_MODE_RELAXED);
  const uintptr_t status = queue(capturing.get());
  if (kl::driver().cuStreamEndCapture(capturing.get(), graph.out()) || int(status) != 0) {
    throw kl::Error("KL_CALL_UNSUPPORTED", name + " in a way that fails or waits for the GPU");
  }
  const auto exec = std::make_shared<kl::Owned<CUgraphExec>>(kl::driver().cuGraphExecDestroy);
  KL_CALL(cuGraphInstantiateWithFlags, exec->out(), graph.get(),
          CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH);
  const auto enqueue = [exec](CUstream own) { KL_CALL(cuGraphLaunch, exec->get(), own); };
  call.add_step(name.c_str(), stream, enqueue);
  enqueue(stream);
  return status;
}

uintptr_t call_cublas(RecordedCall& call, const std::string& name, Words words) {
  const auto& path = starts_with(name, "cublasLt") ? call.setup().cublas_lt : call.setup().cublas;
  if (!path) throw kl::Error("KL_CALL_MISSING", name);
  const kl::Library library(*path, "KL_CALL_NOT_LOADED", RTLD_LAZY | RTLD_LOCAL);
  void* function;
  library.bind(function, name.c_str());
  const auto run = [function](const Words& given) {
    return forward(function, given, std::make_index_sequence<std::tuple_size_v<Words>>());
  };
  if (name == "cublasDestroy_v2" || name == "cublasLtDestroy") {
    return call.release_later([=] { run(words); }), 0;
  }
  if (!call.is_recorded()) return run(words);
  if (const auto place = kStreamAt.find(name); place != kStreamAt.end()) {
    return add_graph(call, name, CUstream(words[place->second]), [&](CUstream capturing) {
      words[place->second] = uintptr_t(capturing);
      return run(words);
    });
  }
  if (!computes(name)) return run(words);
  CUstream stream = nullptr;
  call_in(library, "cublasGetStream_v2", words[0], &stream);
  return add_graph(call, name, stream, [&](CUstream capturing) {
    call_in(library, "cublasSetStream_v2", words[0], capturing);
    const uintptr_t status = run(words);
    call_in(library, "cublasSetStream_v2", words[0], stream);
    return status;
  });
}

}  // namespace

extern "C" __attribute__((visibility("default"))) uintptr_t kl_call_outside(const char* name,
                                                                            const Words* words) {
  uintptr_t result = 0;
  intercepted([&](RecordedCall& call) {
    if (!starts_with(name, "cublas")) throw kl::Error("KL_CALL_MISSING", name);
    result = call_cublas(call, name, *words);
  });
  return result;
}
