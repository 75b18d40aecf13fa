#include "gpu.h"

#include <cstdio>
#include <cstring>

#include "error.h"

namespace {

// CU_DEVICE_ATTRIBUTE_MPS_ENABLED, which the headers of CUDA 12.0 lack.
constexpr int kMpsEnabled = 133;

// Formats a UUID as nvidia-smi and NVML spell it.
void format_uuid(const CUuuid& uuid, bool is_slice, char* text) {
  text += std::sprintf(text, is_slice ? "MIG" : "GPU");
  for (int i = 0; i < 16; i++) {
    const bool starts_group = i == 0 || i == 4 || i == 6 || i == 8 || i == 10;
    text += std::sprintf(text, starts_group ? "-%02x" : "%02x", uint8_t(uuid.bytes[i]));
  }
}

}  // namespace

kl_gpu::kl_gpu(int ordinal) {
  KL_CALL(cuInit, 0);
  KL_CALL(cuDeviceGetCount, &info_.gpu_count);
  if (info_.gpu_count == 0) kl::check(CUDA_ERROR_NO_DEVICE, "cuDeviceGetCount");
  if (ordinal >= info_.gpu_count) {
    throw kl::Error("KL_NO_SUCH_GPU", "There is no GPU " + std::to_string(ordinal) + ": " +
                                          std::to_string(info_.gpu_count) + " visible");
  }
  KL_CALL(cuDeviceGet, &device_, ordinal);
  KL_CALL(cuDriverGetVersion, &info_.driver_cuda_version);
  KL_CALL(cuDeviceGetName, info_.name, sizeof info_.name, device_);
  CUuuid uuid;
  KL_CALL(cuDeviceGetUuid_v2, &uuid, device_);
  format_uuid(uuid, std::strstr(info_.name, " MIG ") != nullptr, info_.uuid);
  size_t memory_bytes;
  KL_CALL(cuDeviceTotalMem, &memory_bytes, device_);
  info_.memory_bytes = memory_bytes;

  const std::pair<int*, CUdevice_attribute> attributes[] = {
      {&info_.major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR},
      {&info_.minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR},
      {&info_.sm_count, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT},
      {&info_.max_threads_per_sm, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR},
      {&info_.max_blocks_per_sm, CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR},
      {&info_.registers_per_sm, CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR},
      {&info_.shared_bytes_per_sm, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR},
      {&info_.max_shared_bytes_per_block, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN},
      {&info_.reserved_shared_bytes_per_block,
       CU_DEVICE_ATTRIBUTE_RESERVED_SHARED_MEMORY_PER_BLOCK},
      {&info_.l2_bytes, CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE},
      {&info_.sm_clock_khz, CU_DEVICE_ATTRIBUTE_CLOCK_RATE},
      {&info_.memory_clock_khz, CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE},
      {&info_.memory_bus_bits, CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH},
  };
  for (const auto& [value, attribute] : attributes) {
    KL_CALL(cuDeviceGetAttribute, value, attribute, device_);
  }
  // An older driver rejects this attribute, which leaves the value at 0.
  int uses_mps = 0;
  kl::driver().cuDeviceGetAttribute(&uses_mps, CUdevice_attribute(kMpsEnabled), device_);
  uses_mps_ = uses_mps != 0;
}

kl_gpu::~kl_gpu() {
  lock_.reset();
  harness_.reset();
  if (context_) kl::driver().cuDevicePrimaryCtxRelease(device_);
}

void kl_gpu::start() {
  // The primary context is the one that the CUDA runtime and PyTorch use too.
  if (!context_) {
    CUcontext retained{};
    KL_CALL(cuDevicePrimaryCtxRetain, &retained, device_);
    context_ = retained;
  }
  KL_CALL(cuCtxSetCurrent, context_);
  if (!harness_) harness_ = std::make_unique<kl::Harness>(info_);
}

kl::Harness& kl_gpu::harness() const {
  if (!harness_) throw kl::Error("KL_NOT_STARTED", "kl_gpu_start has not been called");
  return *harness_;
}

kl_gpu_health kl_gpu::read_health() {
  if (!nvml_) nvml_ = std::make_unique<kl::Nvml>(info_.uuid);
  return nvml_->read(uses_mps_);
}

kl::GpuLock& kl_gpu::lock() {
  if (!lock_) {
    lock_ = std::make_unique<kl::GpuLock>(kl::GpuLock::Device{
        info_.uuid, [this](unsigned mhz, int descriptor) { hold_clock(mhz, descriptor); },
        [this] { return is_idle(); }});
  }
  return *lock_;
}

bool kl_gpu::is_idle() const {
  if (!context_) return true;
  // Another thread may be capturing a graph. Waiting for the whole context would invalidate that
  // capture, and so would a query in any mode but the relaxed one.
  CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
  kl::driver().cuThreadExchangeStreamCaptureMode(&mode);
  kl::driver().cuCtxSetCurrent(context_);
  const CUresult state = kl::driver().cuStreamQuery(CU_STREAM_LEGACY);
  kl::driver().cuThreadExchangeStreamCaptureMode(&mode);
  return state != CUDA_ERROR_NOT_READY;
}

void kl_gpu::hold_clock(unsigned mhz, int gpu_lock) {
  if (clock_lock_ && mhz == held_mhz_) return;
  clock_lock_.reset();
  kl::restore_abandoned_clock(info_.uuid);
  if (mhz == 0) return;
  // A clock that someone else has set is refused. NVML cannot report that setting, so it could not
  // be restored.
  const int64_t reasons = read_health().throttle_reasons;
  // A MIG slice is refused, because its lock covers one slice and the clock belongs to all of them.
  if (nvml_->is_slice()) throw kl::Error("KL_CLOCK_OF_SLICE", "");
  if (reasons > 0 && (reasons & kl::nvml::kClockSetting)) throw kl::Error("KL_CLOCK_SET", "");
  clock_lock_ = std::make_unique<kl::ClockLock>(info_.uuid, mhz, gpu_lock);
  held_mhz_ = mhz;
}
