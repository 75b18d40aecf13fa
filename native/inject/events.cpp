#include "events.h"

#include <unistd.h>

#include <array>

#include "../core/names.h"
#include "cupti_library.h"

namespace kl::inject {
namespace {

// Each CUPTI hands out its own version of a record. Later versions only append fields.
using Kernel = CUpti_ActivityKernel9;
using Copy = CUpti_ActivityMemcpy5;
#if CUDA_VERSION >= 13000
static_assert(offsetof(Kernel, name) == offsetof(CUpti_ActivityKernel10, name));
static_assert(offsetof(Copy, correlationId) == offsetof(CUpti_ActivityMemcpy6, correlationId));
#endif

// Writes exact decimals, since a double holds a time from 1970 only to 256 ns.
Json microseconds(uint64_t ns) {
  return {std::to_string(ns / 1000) + "." + std::to_string(1000 + ns % 1000).substr(1)};
}

std::string name_of_copy(unsigned kind) {
  // In the order of CUpti_ActivityMemcpyKind.
  constexpr std::array kinds = {"",     "HtoD", "DtoH", "HtoA", "AtoH", "AtoA",
                                "AtoD", "DtoA", "DtoD", "HtoH", "PtoP"};
  return std::string("Memcpy ") + (kind < kinds.size() ? kinds[kind] : "");
}

}  // namespace

bool Events::add_slice(const Slice& slice, const Object& args) {
  if (slice.start_ns == 0 || slice.end_ns < slice.start_ns) return false;
  Object event;
  event.set("ph", "X").set("cat", slice.category).set("name", slice.name);
  event.set("pid", slice.process).set("tid", slice.thread);
  event.set("ts", microseconds(slice.start_ns));
  event.set("dur", microseconds(slice.end_ns - slice.start_ns));
  text_ += ",\n" + event.set("args", args.json()).json().text;
  return true;
}

void Events::name_track(const char* what, uint32_t process, uint32_t thread,
                        const std::string& name) {
  Object event;
  event.set("ph", "M").set("name", what).set("pid", process).set("tid", thread);
  text_ += ",\n" + event.set("args", Object().set("name", name).json()).json().text;
}

template <class Work>
void Events::add_work(const Work& work, const char* category, const std::string& name,
                      Object args) {
  const uint32_t device = work.deviceId, stream = work.streamId, correlation = work.correlationId;
  if (named_streams_.insert(uint64_t(device) << 32 | stream).second) {
    name_track("process_name", device, 0, "GPU " + std::to_string(device));
    name_track("thread_name", device, stream, "stream " + std::to_string(stream));
  }
  args.set("device", device).set("stream", stream).set("correlation", correlation);
  untimed_count_ += !add_slice({category, name, device, stream, work.start, work.end}, args);
}

void Events::add_call(const CUpti_ActivityAPI& call) {
  const bool is_runtime = call.kind == CUPTI_ACTIVITY_KIND_RUNTIME;
  const char* given = nullptr;
  cupti().cuptiGetCallbackName(
      is_runtime ? CUPTI_CB_DOMAIN_RUNTIME_API : CUPTI_CB_DOMAIN_DRIVER_API, call.cbid, &given);
  std::string name = given ? given : "call";
  // Such as cudaMalloc_v3020.
  if (is_runtime) name = name.substr(0, name.rfind("_v"));
  const uint32_t correlation = call.correlationId;
  add_slice({is_runtime ? "cuda_runtime" : "cuda_driver", name, call.processId, call.threadId,
             call.start, call.end},
            Object().set("correlation", correlation));
}

void Events::add(const CUpti_Activity& activity) {
  const auto add_copy = [&](const auto& copy) {
    add_work(copy, "gpu_memcpy", name_of_copy(copy.copyKind), Object().set("bytes", +copy.bytes));
  };
  switch (activity.kind) {
    case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL: {
      const auto& kernel = reinterpret_cast<const Kernel&>(activity);
      const auto [name, is_new] = kernel_names_.try_emplace(kernel.name ? kernel.name : "kernel");
      if (is_new) name->second = demangled(name->first.c_str());
      const std::array<int, 3> grid = {kernel.gridX, kernel.gridY, kernel.gridZ};
      const std::array<int, 3> block = {kernel.blockX, kernel.blockY, kernel.blockZ};
      return add_work(kernel, "kernel", name->second,
                      Object().set("grid", json_list(grid)).set("block", json_list(block)));
    }
    case CUPTI_ACTIVITY_KIND_MEMCPY:
      return add_copy(reinterpret_cast<const Copy&>(activity));
    case CUPTI_ACTIVITY_KIND_MEMCPY2:
      return add_copy(reinterpret_cast<const CUpti_ActivityMemcpyPtoP4&>(activity));
    case CUPTI_ACTIVITY_KIND_MEMSET: {
      const auto& set = reinterpret_cast<const CUpti_ActivityMemset4&>(activity);
      return add_work(set, "gpu_memset", "Memset", Object().set("bytes", +set.bytes));
    }
    case CUPTI_ACTIVITY_KIND_RUNTIME:
    case CUPTI_ACTIVITY_KIND_DRIVER:
      return add_call(reinterpret_cast<const CUpti_ActivityAPI&>(activity));
    default:
      return;
  }
}

void Events::add_range(const std::string& name, uint32_t thread, uint64_t start_ns,
                       uint64_t end_ns) {
  add_slice({"user_annotation", name, uint32_t(getpid()), thread, start_ns, end_ns}, {});
}

}  // namespace kl::inject
