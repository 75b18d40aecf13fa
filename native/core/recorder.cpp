#include "recorder.h"

#include "library.h"

// CUPTI's headers include the runtime's, which some installations lack.
#if __has_include(<cupti_activity.h>) && __has_include(<crt/host_defines.h>)

#include <cupti_activity.h>

#include <algorithm>
#include <cstddef>
#include <cstdlib>
#include <mutex>
#include <utility>

namespace kl {
namespace {

// A library hands out its own version of the kernel record. Later versions only append fields, so
// the leading ones are read through the version of CUDA 12.0.
using KernelActivity = CUpti_ActivityKernel9;

template <class Activity>
constexpr bool kHasKnownLayout =
    offsetof(Activity, start) == 16 && offsetof(Activity, end) == 24 &&
    offsetof(Activity, streamId) == 48 && offsetof(Activity, gridX) == 52 &&
    offsetof(Activity, blockX) == 64 && offsetof(Activity, correlationId) == 92;

static_assert(kHasKnownLayout<KernelActivity>);
#if CUDA_VERSION >= 13000
static_assert(kHasKnownLayout<CUpti_ActivityKernel10>);
#endif
static_assert(offsetof(CUpti_ActivityAPI, cbid) == 4 && offsetof(CUpti_ActivityAPI, start) == 8 &&
              offsetof(CUpti_ActivityAPI, correlationId) == 32);

// The buffer is small, because CUPTI requests and clears one inside a recorded call.
constexpr size_t kBufferBytes = 256 << 10;

#define KL_CUPTI_FUNCTIONS(X)       \
  X(cuptiGetResultString)           \
  X(cuptiSetThreadIdType)           \
  X(cuptiGetCallbackName)           \
  X(cuptiActivityRegisterCallbacks) \
  X(cuptiActivityEnable)            \
  X(cuptiActivityFlushAll)          \
  X(cuptiActivityGetNextRecord)     \
  X(cuptiActivityGetNumDroppedRecords)

class Cupti {
 public:
  // Never destroyed: CUPTI's own thread may return a buffer while the process exits.
  static Cupti& attach(const std::string& path) {
    if (!instance_) instance_ = new Cupti(path);
    instance_->enable();
    return *instance_;
  }

  // The records since the last call.
  Recording take() {
    check(cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED), "cuptiActivityFlushAll");
    size_t dropped = 0;
    check(cuptiActivityGetNumDroppedRecords(nullptr, 0, &dropped),
          "cuptiActivityGetNumDroppedRecords");
    const std::lock_guard lock(mutex_);
    recording_.dropped_count += dropped;
    return std::exchange(recording_, {});
  }

 private:
  explicit Cupti(const std::string& path) {
    const Library library(path, "KL_NO_CUPTI");
#define KL_BIND(name) library.bind(name, #name);
    KL_CUPTI_FUNCTIONS(KL_BIND)
#undef KL_BIND
  }

  void enable() {
    if (enabled_) return;
    // If this call fails, threads are identified by their pthread ids, which works too.
    cuptiSetThreadIdType(CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM);
    check(cuptiActivityRegisterCallbacks(lend_buffer, read_buffer),
          "cuptiActivityRegisterCallbacks");
    // CUPTI_ACTIVITY_KIND_KERNEL would run the launches one by one.
    for (const auto kind : {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, CUPTI_ACTIVITY_KIND_DRIVER}) {
      check(cuptiActivityEnable(kind), "cuptiActivityEnable");
    }
    enabled_ = true;
  }

  void check(CUptiResult result, const char* call) const {
    if (result == CUPTI_SUCCESS) return;
    const char* name = nullptr;
    cuptiGetResultString(result, &name);
    throw Error("KL_CUPTI_REFUSED",
                (name ? name : "error " + std::to_string(result)) + " in " + call);
  }

  static void CUPTIAPI lend_buffer(uint8_t** buffer, size_t* size_bytes, size_t* max_records) {
    *buffer = static_cast<uint8_t*>(std::malloc(kBufferBytes));
    *size_bytes = *buffer ? kBufferBytes : 0;
    *max_records = 0;
  }

  // May run on a thread of CUPTI's.
  static void CUPTIAPI read_buffer(CUcontext, uint32_t, uint8_t* buffer, size_t,
                                   size_t valid_bytes) {
    CUpti_Activity* activity = nullptr;
    while (valid_bytes > 0 &&
           instance_->cuptiActivityGetNextRecord(buffer, valid_bytes, &activity) == CUPTI_SUCCESS) {
      if (activity->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) {
        instance_->add(*reinterpret_cast<const KernelActivity*>(activity));
      } else if (activity->kind == CUPTI_ACTIVITY_KIND_DRIVER) {
        instance_->add(*reinterpret_cast<const CUpti_ActivityAPI*>(activity));
      }
    }
    std::free(buffer);
  }

  void add(const KernelActivity& kernel) {
    keep(recording_.kernels, {kernel.start,
                              kernel.end,
                              kernel.correlationId,
                              kernel.streamId,
                              {kernel.gridX, kernel.gridY, kernel.gridZ},
                              {kernel.blockX, kernel.blockY, kernel.blockZ}});
  }

  void add(const CUpti_ActivityAPI& call) {
    const char* name = nullptr;
    cuptiGetCallbackName(CUPTI_CB_DOMAIN_DRIVER_API, call.cbid, &name);
    keep(recording_.calls, {call.start, call.end, call.correlationId, call.processId, call.threadId,
                            name ? name : "driver call"});
  }

  // Times are 0 where CUPTI had no memory to take them.
  template <class Record>
  void keep(std::vector<Record>& records, const Record& record) {
    const std::lock_guard lock(mutex_);
    if (record.start_ns != 0 && record.end_ns >= record.start_ns) {
      records.push_back(record);
    } else {
      recording_.dropped_count++;
    }
  }

#define KL_DECLARE(name) decltype(&::name) name;
  KL_CUPTI_FUNCTIONS(KL_DECLARE)
#undef KL_DECLARE

  static inline Cupti* instance_ = nullptr;
  bool enabled_ = false;
  std::mutex mutex_;
  Recording recording_;
};

// CUPTI counts from 1970, and a double holds such a time only to 256 ns.
void rebase(Recording& recording) {
  const auto for_each_record = [&](auto visit) {
    for (auto& kernel : recording.kernels) visit(kernel);
    for (auto& call : recording.calls) visit(call);
  };
  uint64_t first_ns = UINT64_MAX;
  for_each_record([&](auto& record) { first_ns = std::min(first_ns, record.start_ns); });
  for_each_record([&](auto& record) {
    record.start_ns -= first_ns;
    record.end_ns -= first_ns;
  });
}

}  // namespace

Recording record(const std::string& library, const std::function<void()>& work) {
  Cupti& cupti = Cupti::attach(library);
  // CUPTI stays enabled between recordings, so it has seen the harness fill the buffers.
  cupti.take();
  work();
  Recording recording = cupti.take();
  rebase(recording);
  return recording;
}

}  // namespace kl

#else

kl::Recording kl::record(const std::string&, const std::function<void()>&) {
  throw Error("KL_BUILT_WITHOUT_CUPTI", "This build has no CUPTI support");
}

#endif
