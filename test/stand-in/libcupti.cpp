// A stand-in for CUPTI, which records the stand-in driver's launches and waits, the harness's too.
// As the real one may, it misses the kernels of its first pass. Words in a kernel's name make it
// misbehave; see observe.
#include <cupti.h>
#include <unistd.h>

#include <cmath>
#include <cstdlib>
#include <cstring>
#include <set>
#include <utility>
#include <vector>

#include "observer.h"

namespace {

// Too large for a double to hold to the nanosecond, as real timestamps are.
constexpr uint64_t kEpochNs = 1'750'000'000'000'000'001;
constexpr uint32_t kStream = 13;
constexpr double kCallUs = 2;

union Record {
  CUpti_ActivityKernel9 kernel;
  CUpti_ActivityAPI call;
};

CUpti_BuffersCallbackRequestFunc request_buffer;
CUpti_BuffersCallbackCompleteFunc complete_buffer;
std::set<CUpti_ActivityKind> enabled;
std::vector<Record> records;
uint32_t correlation = 0;
size_t dropped_count = 0;
bool is_first_pass = !std::getenv("CUDA_INJECTION64_PATH");
CUpti_CallbackFunc subscriber;
std::set<CUpti_CallbackId> followed;
CUptiResult flush_result = CUPTI_SUCCESS;

uint64_t timestamp(double us) { return kEpochNs + uint64_t(std::llround(us * 1000)); }

void add_call(CUpti_CallbackId id, double start_us, double end_us) {
  if (!enabled.count(CUPTI_ACTIVITY_KIND_DRIVER)) return;
  records.emplace_back().call = {CUPTI_ACTIVITY_KIND_DRIVER,
                                 id,
                                 timestamp(start_us),
                                 timestamp(end_us),
                                 uint32_t(getpid()),
                                 uint32_t(getpid()),
                                 correlation,
                                 0};
}

void add_kernel(const StandInCall& launch) {
  if (!enabled.count(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL)) return;
  CUpti_ActivityKernel9& kernel = records.emplace_back().kernel;
  kernel.kind = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL;
  kernel.start = timestamp(launch.start_us);
  kernel.end = timestamp(launch.end_us);
  kernel.streamId = kStream;
  kernel.correlationId = correlation;
  kernel.gridX = launch.config->gridDimX;
  kernel.gridY = launch.config->gridDimY;
  kernel.gridZ = launch.config->gridDimZ;
  kernel.blockX = launch.config->blockDimX;
  kernel.blockY = launch.config->blockDimY;
  kernel.blockZ = launch.config->blockDimZ;
  kernel.name = launch.kernel;
}

void observe(const StandInCall& call) {
  correlation++;
  if (!call.kernel) {
    return add_call(CUPTI_DRIVER_TRACE_CBID_cuStreamSynchronize, call.start_us,
                    call.end_us + kCallUs);
  }
  const auto says = [&](const char* word) { return std::strstr(call.kernel, word) != nullptr; };
  add_call(CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx, call.start_us - kCallUs, call.start_us);
  if (says("refused")) flush_result = CUPTI_ERROR_INSUFFICIENT_PRIVILEGES;
  if (says("stalls_cupti")) sleep(15);
  if (says("dropped")) dropped_count++;
  if (is_first_pass || says("unrecorded") || (says("half_recorded") && correlation % 2)) return;
  add_kernel(call);
}

void intercept(unsigned id, const char* name, const void* parameters, CUresult* result) {
  CUpti_CallbackData call{result ? CUPTI_API_EXIT : CUPTI_API_ENTER, name, parameters, result};
  if (followed.count(id)) subscriber(nullptr, CUPTI_CB_DOMAIN_DRIVER_API, id, &call);
}

}  // namespace

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle*, CUpti_CallbackFunc callback, void*) {
  subscriber = callback;
  stand_in_intercept(intercept);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiEnableCallback(uint32_t, CUpti_SubscriberHandle, CUpti_CallbackDomain domain,
                                CUpti_CallbackId id) {
  if (domain == CUPTI_CB_DOMAIN_DRIVER_API) followed.insert(id);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiGetTimestamp(uint64_t* ns) {
  return *ns = timestamp(stand_in_now_us()), CUPTI_SUCCESS;
}

CUptiResult cuptiActivityDisable(CUpti_ActivityKind kind) {
  return enabled.erase(kind), CUPTI_SUCCESS;
}

CUptiResult cuptiGetResultString(CUptiResult, const char** name) {
  return *name = "CUPTI_ERROR_INSUFFICIENT_PRIVILEGES", CUPTI_SUCCESS;
}

CUptiResult cuptiGetCallbackName(CUpti_CallbackDomain, uint32_t id, const char** name) {
  *name =
      id == CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx ? "cuLaunchKernelEx" : "cuStreamSynchronize";
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc request,
                                           CUpti_BuffersCallbackCompleteFunc complete) {
  request_buffer = request;
  complete_buffer = complete;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiSetThreadIdType(CUpti_ActivityThreadIdType) { return CUPTI_SUCCESS; }

CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind) {
  enabled.insert(kind);
  stand_in_observe(observe);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityFlushAll(uint32_t flags) {
  // No buffer is ever full, and it has no locks for a thread that flushes now and then.
  if (!flags) return CUPTI_SUCCESS;
  for (size_t next = 0; next < records.size();) {
    uint8_t* buffer;
    size_t size_bytes, max_records, valid_bytes = 0;
    request_buffer(&buffer, &size_bytes, &max_records);
    for (; next < records.size() && valid_bytes + sizeof(Record) <= size_bytes; next++) {
      std::memcpy(buffer + valid_bytes, &records[next], sizeof(Record));
      valid_bytes += sizeof(Record);
    }
    complete_buffer(nullptr, 0, buffer, size_bytes, valid_bytes);
    is_first_pass = false;
  }
  records.clear();
  return flush_result;
}

CUptiResult cuptiActivityGetNextRecord(uint8_t* buffer, size_t valid_bytes,
                                       CUpti_Activity** record) {
  uint8_t* next = *record ? reinterpret_cast<uint8_t*>(*record) + sizeof(Record) : buffer;
  if (next >= buffer + valid_bytes) return CUPTI_ERROR_MAX_LIMIT_REACHED;
  return *record = reinterpret_cast<CUpti_Activity*>(next), CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext, uint32_t, size_t* dropped) {
  return *dropped = std::exchange(dropped_count, 0), CUPTI_SUCCESS;
}
