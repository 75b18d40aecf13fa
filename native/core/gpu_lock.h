#pragma once

#include <pthread.h>

#include <chrono>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <optional>
#include <string>
#include <thread>

#include "../include/kernel_lens.h"

namespace kl {

// Lets one process at a time measure on a GPU, across windows, terminals and users. Set-ups share
// it with each other. A thread of its own gives the lock up while the owner has no use for it, and
// `resume` then takes it back.
class GpuLock {
 public:
  struct Device {
    std::string uuid;
    // With 0 MHz it restores the clock.
    std::function<void(unsigned mhz, int descriptor)> hold_clock;
    // Whether no work is queued. The lock's own thread calls it too.
    std::function<bool()> is_idle;
  };

  explicit GpuLock(Device device) : device_(std::move(device)) {}
  GpuLock(const GpuLock&) = delete;
  ~GpuLock();

  // kernel_lens.h describes these.
  bool try_acquire(unsigned clock_mhz, kl_use first_use);
  bool try_resume(kl_use use);
  void rest();
  void release();
  std::string describe_holder();

 private:
  using Clock = std::chrono::steady_clock;

  bool may_share(kl_use use) const;
  bool lets_measurement_go_first(Clock::time_point now) const;
  bool try_take(bool shares);
  void give_up();
  void set_use(kl_use use);
  void watch();
  void check_resting(Clock::time_point now);
  void check_pausable(Clock::time_point now);

  Device device_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::thread watcher_;
  pthread_t owner_{};
  int descriptor_ = -1;
  unsigned clock_mhz_ = 0;
  kl_use use_ = KL_RESTING;
  // Reserved from `try_acquire` to `release`, even while it is not held.
  bool is_reserved_ = false, is_held_ = false, is_waiting_ = false, is_closing_ = false;
  bool is_shared_ = false, is_pause_asked_ = false, is_paused_ = false;
  // When the use last changed, or the lock was last taken.
  Clock::time_point since_{};
  Clock::time_point waiting_since_{}, quiet_since_{}, retake_at_{};
  // When this wait first found the lock taken.
  std::optional<Clock::time_point> kept_out_since_;
  // How long a set-up may go on before it is paused for a waiter.
  Clock::duration turn_{};
};

}  // namespace kl
