#pragma once

#include <sys/types.h>

#include <string>

#include "nvml.h"

namespace kl {

// The marker file exists while the GPU's clock is locked. Like the lock, it does not survive a
// reboot.
inline std::string clock_marker_path(const std::string& uuid) {
  return "/dev/shm/kernel-lens-" + uuid + ".clock";
}

// What the guard answers in place of NVML's status when it cannot write the marker.
constexpr int kNoMarker = -1;

// Restores the clock after a worker and its guard were both killed. The caller must hold the GPU's
// lock, which shows that no guard is alive, since a guard would hold it.
void restore_abandoned_clock(const std::string& uuid);

// Locks the SM clock through native/guard, a process that restores it however this process ends.
class ClockLock {
 public:
  ClockLock(const std::string& uuid, unsigned mhz, int gpu_lock);
  ClockLock(const ClockLock&) = delete;
  ~ClockLock() { end(); }

 private:
  void end();

  std::string uuid_;
  int socket_ = -1;
  pid_t guard_ = 0;
};

}  // namespace kl
