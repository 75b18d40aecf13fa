#pragma once

#include <algorithm>
#include <optional>

#include "../kernels/comparing.h"
#include "../kernels/dithering.h"
#include "driver.h"
#include "memory.h"

namespace kl {

// The stream that all work goes through, and the harness's kernels. Calls only queue work,
// unless they return something.
class Harness {
 public:
  explicit Harness(const kl_gpu_info& gpu);

  CUstream stream() const { return active_stream_; }
  // Sends the harness's work to another stream for this object's lifetime.
  class StreamOverride {
   public:
    StreamOverride(Harness& harness, CUstream stream)
        : harness_(harness), usual_(std::exchange(harness.active_stream_, stream)) {}
    StreamOverride(const StreamOverride&) = delete;
    ~StreamOverride() { harness_.active_stream_ = usual_; }

   private:
    Harness& harness_;
    CUstream usual_;
  };
  void use_default_stream() { active_stream_ = CU_STREAM_LEGACY; }
  // The harness's own stream. Unlike the default stream, it can capture a graph.
  CUstream own_stream() const { return stream_.get(); }
  void synchronize() const;

  void empty() const;
  void mark() const;
  void read(kl_region region) const;
  void copy(kl_region from, kl_region to) const;
  void fill(kl_region region, const kl_fill& fill) const;
  void fill_with_noise(kl_region region) const;
  void dither(kl_region region, const kl_dither& dither) const;
  kl_differences compare(kl_region actual, const kl_comparison& comparison) const;
  kl_survey survey(kl_region region, kl_scalar scalar) const;

  // Must not be called behind a closed gate, since it allocates and makes driver calls that wait
  // for the GPU.
  void prepare_eviction();
  void evict_l2() const;
  // After an eviction: rewrites the last of its memory, so that L2 is full of dirty lines.
  void dirty_l2() const;
  // Frees what prepare_eviction allocated, until it is called again.
  void release_eviction() { eviction_buffer_.reset(); }
  // Keeps the GPU busy for 20 us without touching L2, so that the host can queue what follows.
  void hold() const;

  void close_gate();
  void open_gate() const;
  bool gate_gave_up() const;

  struct Probe {
    double clock_mhz, wait_us;
  };
  // Runs a short kernel on a stream that must be idle, and waits for it.
  Probe probe() const;

 private:
  CUfunction find(const char* name) const;
  void launch(CUfunction function, unsigned blocks, unsigned threads, const void* argument) const;
  void launch_over(CUfunction function, uint64_t items, const void* argument) const;
  template <class Totals>
  Totals total_over(CUfunction function, uint64_t items, const void* argument, Totals totals) const;
  volatile Mailbox& mailbox() const { return *static_cast<Mailbox*>(mailbox_.get()); }

  kl_gpu_info gpu_;
  Owned<CUstream> stream_{driver().cuStreamDestroy};
  CUstream active_stream_{};
  Owned<CUmodule> module_{driver().cuModuleUnload};
  Owned<void*> mailbox_{driver().cuMemFreeHost};
  CUdeviceptr mailbox_address_{};
  DeviceMemory totals_{std::max(sizeof(kl_survey), sizeof(kl_differences))};
  std::optional<DeviceMemory> eviction_buffer_;
  CUfunction empty_, mark_, gate_, clock_, read_, copy_, fill_, survey_, dither_, compare_;
  uint32_t ticket_ = 0;
};

}  // namespace kl
