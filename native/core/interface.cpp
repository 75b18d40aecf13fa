// The C interface: it turns exceptions into statuses, and adds nothing else.
#include <algorithm>
#include <chrono>

#include "bandwidth.h"
#include "error.h"
#include "gpu.h"
#include "host_call.h"
#include "kernel.h"
#include "mapping.h"
#include "nvrtc.h"
#include "recorder.h"
#include "status.h"
#include "timer.h"

namespace {

using kl::guarded;
using kl::last_error;

template <class Body>
kl_status guarded_on(kl_gpu* gpu, void* stream, Body body) noexcept {
  return guarded([&] {
    // This thread may have no context yet.
    gpu->start();
    const kl::Harness::StreamOverride on_other_stream(gpu->harness(),
                                                      static_cast<CUstream>(stream));
    body();
  });
}

kl_timer::Work bind_work(kl_gpu* gpu, kl_work work) {
  return [=, stream = gpu->harness().stream()] {
    // The default error. If the callback fails inside this library, its own error replaces this
    // one.
    static const kl::Error unexplained("KL_ENQUEUE_FAILED", "The work could not be queued");
    last_error = unexplained;
    if (work.enqueue(work.context, stream) != 0) throw last_error;
  };
}

// Waits for earlier work now, so that the burst contains only its own launches.
kl_timer::Work bind_burst(kl_gpu* gpu, kl_work work, uint32_t launch_count) {
  gpu->harness().synchronize();
  return [=, enqueue = bind_work(gpu, work)] {
    for (uint32_t i = 0; i < launch_count; i++) enqueue();
    gpu->harness().synchronize();
  };
}

kl_turn turn_of(kl_gpu* gpu, bool is_ours) {
  kl_turn turn{is_ours, {}};
  if (!is_ours) gpu->lock().describe_holder().copy(turn.holder, sizeof turn.holder - 1);
  return turn;
}

}  // namespace

const char* kl_error_code() { return last_error.code().c_str(); }

const char* kl_error_message() { return last_error.what(); }

kl_status kl_gpu_open(int ordinal, kl_gpu** gpu) {
  return guarded([&] { *gpu = new kl_gpu(ordinal); });
}

kl_status kl_gpu_start(kl_gpu* gpu) {
  return guarded([&] { gpu->start(); });
}

kl_status kl_gpu_use_default_stream(kl_gpu* gpu) {
  return guarded([&] { gpu->harness().use_default_stream(); });
}

kl_status kl_gpu_describe(kl_gpu* gpu, kl_gpu_info* info) {
  return guarded([&] { *info = gpu->info(); });
}

kl_status kl_gpu_read_health(kl_gpu* gpu, kl_gpu_health* health) {
  return guarded([&] { *health = gpu->read_health(); });
}

void kl_gpu_close(kl_gpu* gpu) { delete gpu; }

kl_status kl_lock_acquire(kl_gpu* gpu, unsigned clock_mhz, kl_use first_use, kl_turn* turn) {
  return guarded([&] { *turn = turn_of(gpu, gpu->lock().try_acquire(clock_mhz, first_use)); });
}

kl_status kl_lock_resume(kl_gpu* gpu, kl_use use, kl_turn* turn) {
  return guarded([&] { *turn = turn_of(gpu, gpu->lock().try_resume(use)); });
}

kl_status kl_lock_rest(kl_gpu* gpu) {
  return guarded([&] { gpu->lock().rest(); });
}

kl_status kl_lock_release(kl_gpu* gpu) {
  return guarded([&] { gpu->lock().release(); });
}

kl_status kl_memory_allocate(kl_gpu* gpu, uint64_t size_bytes, kl_region* region) {
  return guarded([&] {
    // The placement of its buffers moves a kernel's time by up to 4% on an H100. Freeing the
    // eviction buffer first lets them lie where they would in a new process.
    gpu->harness().release_eviction();
    *region = kl::allocate(size_bytes);
  });
}

kl_status kl_memory_free(kl_gpu*, kl_region region) {
  return guarded([&] { KL_CALL(cuMemFree, region.address); });
}

kl_status kl_memory_map(kl_gpu* gpu, const kl_region* regions, size_t count, kl_mapping** mapping) {
  return guarded([&] {
    gpu->harness().release_eviction();
    *mapping = new kl_mapping(gpu->device(), {regions, regions + count});
  });
}

void kl_memory_unmap(kl_mapping* mapping) {
  // Unlike freeing, unmapping does not wait for the work that uses the memory.
  kl::driver().cuCtxSynchronize();
  delete mapping;
}

kl_status kl_memory_set(kl_gpu* gpu, kl_region region, uint8_t byte) {
  return guarded([&] {
    KL_CALL(cuMemsetD8Async, region.address, byte, region.size_bytes, gpu->harness().stream());
  });
}

kl_status kl_memory_write(kl_gpu* gpu, kl_region region, const void* bytes) {
  return guarded([&] {
    KL_CALL(cuMemcpyHtoDAsync, region.address, bytes, region.size_bytes, gpu->harness().stream());
    gpu->harness().synchronize();
  });
}

kl_status kl_memory_read(kl_gpu* gpu, kl_region region, void* bytes) {
  return guarded([&] {
    KL_CALL(cuMemcpyDtoHAsync, bytes, region.address, region.size_bytes, gpu->harness().stream());
    gpu->harness().synchronize();
  });
}

kl_status kl_memory_fill(kl_gpu* gpu, kl_region region, const kl_fill* fill) {
  return guarded([&] { gpu->harness().fill(region, *fill); });
}

kl_status kl_memory_survey(kl_gpu* gpu, kl_region region, kl_scalar scalar, kl_survey* survey) {
  return guarded([&] { *survey = gpu->harness().survey(region, scalar); });
}

kl_status kl_memory_copy(kl_gpu* gpu, kl_region from, uint64_t to) {
  return guarded([&] { gpu->harness().copy(from, {to, from.size_bytes}); });
}

kl_status kl_memory_dither(kl_gpu* gpu, kl_region region, const kl_dither* dither) {
  return guarded([&] { gpu->harness().dither(region, *dither); });
}

kl_status kl_memory_compare(kl_gpu* gpu, kl_region actual, const kl_comparison* comparison,
                            kl_differences* differences) {
  return guarded([&] { *differences = gpu->harness().compare(actual, *comparison); });
}

kl_status kl_memory_time_copies(kl_gpu* gpu, uint64_t size_bytes, size_t count, double* times_us) {
  return guarded([&] { kl::time_copies(gpu->harness(), size_bytes, count, times_us); });
}

kl_status kl_run_once(kl_gpu* gpu, kl_work work) {
  return guarded([&] {
    // Finish filling the inputs first, since the work may use other streams.
    gpu->harness().synchronize();
    bind_work(gpu, work)();
    KL_CALL(cuCtxSynchronize);
  });
}

kl_status kl_enqueue_copy(kl_gpu* gpu, kl_region from, uint64_t to, void* stream) {
  return guarded_on(gpu, stream, [&] { gpu->harness().copy(from, {to, from.size_bytes}); });
}

kl_status kl_enqueue_mark(kl_gpu* gpu, void* stream) {
  return guarded_on(gpu, stream, [&] { gpu->harness().mark(); });
}

kl_status kl_kernel_load(kl_gpu*, const void* cubin, const char* symbol, kl_kernel** kernel) {
  return guarded([&] { *kernel = new kl_kernel(cubin, symbol); });
}

kl_status kl_kernel_variable(kl_kernel* kernel, const char* symbol, kl_region* region) {
  return guarded([&] { *region = kernel->variable(symbol); });
}

kl_status kl_kernel_configure(kl_kernel* kernel, const kl_launch* launch, int* blocks_per_sm) {
  return guarded([&] { *blocks_per_sm = kernel->configure(*launch); });
}

kl_status kl_kernel_function(kl_kernel* kernel, uint32_t shared_bytes, void** function) {
  return guarded([&] {
    kernel->allow_shared(shared_bytes);
    *function = kernel->function();
  });
}

kl_status kl_kernel_enqueue(void* kernel, void* stream) {
  return guarded([&] { static_cast<kl_kernel*>(kernel)->enqueue(static_cast<CUstream>(stream)); });
}

void kl_kernel_unload(kl_kernel* kernel) { delete kernel; }

kl_status kl_host_call_load(kl_gpu* gpu, const char* const* libraries, size_t library_count,
                            const kl_parameters* parameters, kl_host_call** call) {
  return guarded([&] {
    *call = new kl_host_call({libraries, libraries + library_count}, *parameters,
                             gpu->harness().stream());
  });
}

kl_status kl_host_call_enqueue(void* call, void*) {
  return guarded([&] { static_cast<kl_host_call*>(call)->enqueue(); });
}

void kl_host_call_unload(kl_host_call* call) { delete call; }

kl_status kl_timer_create(kl_gpu* gpu, const kl_work* works, size_t work_count,
                          const kl_buffer* buffers, size_t buffer_count, kl_timer** timer) {
  return guarded([&] {
    std::vector<kl_timer::Work> bound;
    for (size_t i = 0; i < work_count; i++) bound.push_back(bind_work(gpu, works[i]));
    *timer = new kl_timer(gpu->harness(), bound, {buffers, buffers + buffer_count});
  });
}

kl_status kl_timer_sample(kl_timer* timer, const kl_sampling* sampling, kl_sample* samples,
                          uint32_t* kept) {
  return guarded([&] {
    const std::vector<kl_sample> taken = timer->sample(*sampling);
    std::copy(taken.begin(), taken.end(), samples);
    *kept = uint32_t(taken.size());
  });
}

void kl_timer_destroy(kl_timer* timer) { delete timer; }

kl_status kl_burst_time(kl_gpu* gpu, kl_work work, uint32_t launch_count, double* wall_us) {
  return guarded([&] {
    using Clock = std::chrono::steady_clock;
    const kl_timer::Work burst = bind_burst(gpu, work, launch_count);
    const Clock::time_point start = Clock::now();
    burst();
    *wall_us = std::chrono::duration<double, std::micro>(Clock::now() - start).count();
  });
}

kl_status kl_burst_record(kl_gpu* gpu, kl_work work, uint32_t launch_count, const char* library,
                          kl_records* records) {
  thread_local kl::Recording latest;
  return guarded([&] {
    latest = kl::record(library, bind_burst(gpu, work, launch_count));
    *records = {latest.kernels.data(), latest.calls.data(), latest.kernels.size(),
                latest.calls.size(), latest.dropped_count};
  });
}

kl_status kl_nvrtc_version(const char* library, int* major, int* minor) {
  return guarded([&] {
    const kl::Nvrtc nvrtc(library);
    *major = nvrtc.major();
    *minor = nvrtc.minor();
  });
}

kl_status kl_nvrtc_compile(const char* library, const char* source, const char* file_name,
                           const char* const* options, int option_count, kl_compiled* compiled) {
  thread_local kl::Compiled latest;
  return guarded([&] {
    latest = kl::Nvrtc(library).compile(source, file_name, options, option_count);
    *compiled = {latest.status, latest.log.c_str(), latest.ptx.c_str(), latest.cubin.data(),
                 latest.cubin.size()};
  });
}
