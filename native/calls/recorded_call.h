#pragma once

#include <array>
#include <csetjmp>
#include <map>
#include <optional>
#include <set>
#include <thread>

#include "../core/gpu.h"
#include "../core/json.h"
#include "../core/parameters.h"
#include "../core/tensor_maps.h"
#include "libraries.h"
#include "ordering.h"
#include "own_memory.h"
#include "steps.h"

namespace kl::calls {

using Sizes = std::array<unsigned, 3>;

struct Launch {
  Sizes grid, block;
  size_t shared_bytes;
  CUstream stream;
  std::vector<CUlaunchAttribute> attributes;
  void** parameters;
};

// A user's host function in a shared object, and the GPU work that it queued when it last ran.
// The object has `const char* kl_call_run(void* const* parameters, void* stream)`, which gives null
// or what went wrong. Its calls of CUDA arrive here through the functions in intercepted_*.cpp.
class RecordedCall {
 public:
  struct Setup {
    // The file must be one that no other call has loaded, so that its static variables are fresh.
    std::string library, runtime;
    // The other libraries that it is linked with.
    std::vector<std::string> packages;
    std::optional<std::string> cublas, cublas_lt;
    // The kernels that run in place of the library's own, by the symbols of those.
    std::map<std::string, CUfunction> swaps;
    // If the library's device code is out of date, the kernels of it that are still current.
    std::optional<std::set<std::string>> current;
    kl_parameters parameters;
  };

  struct Request {
    // Whether the work will be replayed. What the call frees is then kept until it is unloaded.
    bool is_recorded;
    // The call ends after its first launch of this kernel, whose grid is cut to `most_blocks`.
    std::string last_kernel;
    Sizes most_blocks;
  };

  RecordedCall(kl_gpu& gpu, Setup setup);
  RecordedCall(const RecordedCall&) = delete;
  ~RecordedCall();

  // Runs the function and waits for the GPU. Describes what it did, with the error if it failed.
  Json run(const Request& request);
  // The same without recording, and it throws the error.
  void run_or_throw();
  // Queues the recorded steps, or the first `step_limit` of them.
  void replay(CUstream stream) const { steps_.enqueue(stream, step_limit); }
  size_t step_limit = SIZE_MAX;

  // The rest is for the intercepted functions.

  // The call whose code is running, or null.
  static RecordedCall* active() { return active_; }
  // Gives what `handle` returns. If that throws, the user's function is abandoned with the error.
  int intercept(const std::function<int()>& handle);

  // The swapped kernel for a host-side kernel address, or else the library's own.
  CUfunction function_of(const void* address) const;
  void launch(const void* address, Launch launch);
  // Adds work that is not a kernel of the library. It does not run that work.
  void add_step(const char* name, CUstream stream, Steps::Enqueue enqueue);
  // Runs `release` now, or when the call is unloaded if a replay may need what it frees.
  void release_later(std::function<void()> release);
  Stream stream_of(CUstream handle) const;

  const Setup& setup() const { return setup_; }
  bool is_recorded() const { return request_.is_recorded; }
  bool has_steps() const { return steps_.size() > 0; }
  // It must come before the work of each step is queued.
  void before_step();

  Ordering ordering;
  OwnMemory memory;
  TensorMaps tensor_maps;

 private:
  void enter(const std::function<void()>& users_code);
  void add_step(Object description, CUstream stream, Steps::Enqueue enqueue);
  void unload();

  static inline RecordedCall* active_ = nullptr;

  kl_gpu& gpu_;
  Setup setup_;
  Parameters parameters_;
  void* library_ = nullptr;
  Request request_{};
  Steps steps_;
  std::vector<Json> descriptions_;
  std::vector<std::function<void()>> releases_;

  std::thread::id thread_;
  std::jmp_buf abandon_{};
  bool is_abandoned_ = false;
  std::optional<Error> error_;
};

// Handles an intercepted function within the active call. With none, there is nothing to handle.
template <class Handle>
int intercepted(Handle handle) {
  RecordedCall* const call = RecordedCall::active();
  if (!call) return CUDA_ERROR_NOT_PERMITTED;
  return call->intercept([&] {
    if constexpr (std::is_void_v<decltype(handle(*call))>) {
      return handle(*call), 0;
    } else {
      return int(handle(*call));
    }
  });
}

}  // namespace kl::calls

#define KL_INTERCEPTED extern "C" __attribute__((visibility("default"))) int
// With a default stream for each thread, the runtime's headers add a suffix to a function's name.
#define KL_ALSO_AS(name, suffix) \
  extern "C" __attribute__((visibility("default"), alias(#name))) decltype(name) name##suffix
