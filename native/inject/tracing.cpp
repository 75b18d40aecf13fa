#include "tracing.h"

#include <sys/syscall.h>

#include <atomic>
#include <chrono>
#include <mutex>
#include <optional>
#include <thread>

#include "../core/driver.h"
#include "cupti_library.h"
#include "events.h"
#include "outcome.h"

namespace kl::inject {
namespace {

using Seconds = std::chrono::duration<double>;

constexpr size_t kBufferBytes = 1 << 20;
// How often finished records are written to the file, where they survive a crash.
constexpr Seconds kFlushPeriod(0.5);
// Extra time for work that was queued just before the end of a timed recording.
constexpr Seconds kGrace(0.2);
constexpr CUpti_ActivityKind kCalls[] = {CUPTI_ACTIVITY_KIND_RUNTIME, CUPTI_ACTIVITY_KIND_DRIVER};
constexpr CUpti_ActivityKind kWork[] = {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
                                        CUPTI_ACTIVITY_KIND_MEMCPY, CUPTI_ACTIVITY_KIND_MEMCPY2,
                                        CUPTI_ACTIVITY_KIND_MEMSET};

struct Tracer {
  const pid_t process = getpid();
  const std::string scope = requested("SCOPE");
  const std::chrono::steady_clock::time_point earliest =
      std::chrono::steady_clock::now() +
      std::chrono::duration_cast<std::chrono::nanoseconds>(Seconds(requested_number("DELAY")));
  std::atomic<int64_t> scopes_to_skip{int64_t(requested_number("SKIP"))};

  // Held while tracing starts, flushes or ends. CUPTI's callbacks never take it.
  std::mutex control;
  std::atomic<bool> is_recording{false};
  bool has_ended = false;

  std::mutex output;
  Events events;
  std::optional<File> file;
};

// Never destroyed: CUPTI's own thread may return a buffer while the process exits.
Tracer* tracer;

std::string trace_path(const char* ending) {
  return path_of(std::to_string(tracer->process) + ending);
}

uint64_t now_ns() {
  uint64_t ns = 0;
  cupti().cuptiGetTimestamp(&ns);
  return ns;
}

void CUPTIAPI lend_buffer(uint8_t** buffer, size_t* size_bytes, size_t* max_records) {
  *buffer = static_cast<uint8_t*>(std::malloc(kBufferBytes));
  *size_bytes = *buffer ? kBufferBytes : 0;
  *max_records = 0;
}

void CUPTIAPI read_buffer(CUcontext, uint32_t, uint8_t* buffer, size_t, size_t valid_bytes) {
  or_end([&] {
    const std::lock_guard lock(tracer->output);
    CUpti_Activity* activity = nullptr;
    while (valid_bytes > 0 &&
           cupti().cuptiActivityGetNextRecord(buffer, valid_bytes, &activity) == CUPTI_SUCCESS) {
      tracer->events.add(*activity);
    }
    if (tracer->file) tracer->file->write(tracer->events.take());
  });
  std::free(buffer);
}

// Ends the recording. Without `wait_for_gpu`, it ends because this process exits, and the program's
// other processes may go on.
void end(const std::function<void()>& wait_for_gpu) {
  // A fork inherits the exit handler, and none of CUPTI's threads.
  if (getpid() != tracer->process) return;
  const std::lock_guard control(tracer->control);
  if (!tracer->is_recording.exchange(false)) return;
  tracer->has_ended = true;
  for (const auto kind : kCalls) cupti().cuptiActivityDisable(kind);
  if (wait_for_gpu) wait_for_gpu();
  cupti().cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
  for (const auto kind : kWork) cupti().cuptiActivityDisable(kind);
  size_t dropped_count = 0;
  cupti().cuptiActivityGetNumDroppedRecords(nullptr, 0, &dropped_count);

  const std::lock_guard lock(tracer->output);
  Object facts;
  facts.set("version", 1).set("lostCount", dropped_count + tracer->events.untimed_count());
  if (const std::string us = requested("UNPROFILED_US"); !us.empty()) {
    facts.set("unprofiledWallUs", Json{us});
  }
  tracer->file->write(tracer->events.take() + "\n],\"kernelLens\":" + facts.json().text + "}\n");
  tracer->file.reset();
  std::rename(trace_path(".part").c_str(), trace_path(".json").c_str());
  if (wait_for_gpu) File(path_of("over"), "w");
}

void flush_until_end() {
  const Seconds duration(requested_number("DURATION"));
  const auto start = std::chrono::steady_clock::now();
  while (tracer->is_recording) {
    const Seconds left = duration - (std::chrono::steady_clock::now() - start);
    const bool is_last = duration.count() > 0 && left <= kFlushPeriod;
    std::this_thread::sleep_for(is_last ? left : kFlushPeriod);
    if (is_last) {
      return end([] {
        for (const auto kind : kWork) cupti().cuptiActivityDisable(kind);
        std::this_thread::sleep_for(kGrace);
      });
    }
    const std::lock_guard control(tracer->control);
    if (tracer->is_recording) cupti().cuptiActivityFlushAll(0);
  }
}

void start() {
  const std::lock_guard control(tracer->control);
  if (tracer->is_recording || tracer->has_ended) return;
  Object naming;
  naming.set("ph", "M").set("name", "process_name").set("pid", tracer->process).set("tid", 0);
  naming.set("args", Object().set("name", program_invocation_short_name).json());
  {
    const std::lock_guard lock(tracer->output);
    tracer->file.emplace(trace_path(".part"), "w");
    tracer->file->write("{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n" + naming.json().text);
  }
  for (const auto kind : kWork) KL_CUPTI(cuptiActivityEnable, kind);
  for (const auto kind : kCalls) KL_CUPTI(cuptiActivityEnable, kind);
  tracer->is_recording = true;
  std::thread([] { or_end(flush_until_end); }).detach();
}

// The result is ignored, since the call fails without a context or while the driver shuts down.
void synchronize() { driver().cuCtxSynchronize(); }

}  // namespace

void trace_process() {
  tracer = new Tracer;
  cupti().cuptiSetThreadIdType(CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM);
  KL_CUPTI(cuptiActivityRegisterCallbacks, lend_buffer, read_buffer);
  std::atexit([] { or_end([] { end(nullptr); }); });
  if (!tracer->scope.empty()) return;
  if (requested_number("DELAY") == 0) return start();
  std::thread([] {
    std::this_thread::sleep_until(tracer->earliest);
    or_end(start);
  }).detach();
}

OpenRange open_range(std::string name) {
  const bool is_chosen = !tracer->scope.empty() && name == tracer->scope &&
                         std::chrono::steady_clock::now() >= tracer->earliest &&
                         tracer->scopes_to_skip-- == 0;
  if (is_chosen) or_end(start);
  return {std::move(name), now_ns(), uint32_t(syscall(SYS_gettid)), is_chosen};
}

void close_range(const OpenRange& range) {
  or_end([&] {
    if (!tracer->is_recording) return;
    {
      const std::lock_guard lock(tracer->output);
      tracer->events.add_range(range.name, range.thread, range.start_ns, now_ns());
    }
    if (range.is_chosen) end(synchronize);
  });
}

}  // namespace kl::inject
