// The library that a user's program loads by CUDA_INJECTION64_PATH and NVTX_INJECTION64_PATH.
#include <mutex>
#include <utility>

#include "capture.h"
#include "outcome.h"
#include "tracing.h"

namespace {

using namespace kl::inject;

bool is_wanted() {
  // A process may outlive the request, and one that has PyTorch's profiler is recorded by that.
  return access(path_of("").c_str(), W_OK) == 0 && !requested("FOLDER").empty() &&
         requested("TORCH_PROCESS") != std::to_string(getpid());
}

bool begin() {
  // Starting CUPTI may start the driver, which calls this function again.
  static std::recursive_mutex mutex;
  static bool has_begun = false;
  if (!is_wanted()) return false;
  const std::lock_guard lock(mutex);
  if (!std::exchange(has_begun, true)) {
    or_end(requested("KERNEL").empty() ? trace_process : watch_for_launch);
  }
  return true;
}

}  // namespace

extern "C" __attribute__((visibility("default"))) int InitializeInjection() {
  begin();
  return 1;
}

extern "C" __attribute__((visibility("default"))) int InitializeInjectionNvtx2(
    const void* (*get_export_table)(uint32_t)) {
  return requested("KERNEL").empty() && begin() && attach_to_nvtx(get_export_table);
}
