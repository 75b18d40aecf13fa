#include "nvml.h"

#include <iterator>
#include <string>

#include "library.h"

namespace kl {

Nvml::Nvml(const char* uuid) {
  try {
    const Library library("libnvidia-ml.so.1", "KL_NO_NVML");
    nvml::Init* init;
    nvml::GetHandleByUuid* find;
    library.bind(init, "nvmlInit_v2");
    library.bind(find, "nvmlDeviceGetHandleByUUID");
    if (init() != nvml::kSuccess) return;
    library.try_bind(driver_version_, "nvmlSystemGetDriverVersion");
    // Both prefixes are tried, because the driver gives a UUID as bytes, and a MIG slice's name
    // does not always show that it is a slice.
    const std::string as_slice = "MIG" + std::string(uuid).substr(3);
    nvml::Device found = nullptr;
    const bool is_whole = as_slice != uuid && find(uuid, &found) == nvml::kSuccess;
    if (!is_whole && find(as_slice.c_str(), &found) != nvml::kSuccess) return;
    nvml::Device whole = found;
    if (!is_whole) {
      nvml::GetParent* parent;
      library.bind(parent, "nvmlDeviceGetDeviceHandleFromMigDeviceHandle");
      if (parent(found, &whole) != nvml::kSuccess) return;
    }
    device_ = found;
    whole_ = whole;
    nvml::GetByKind* max_clock;
    unsigned mhz;
    if (library.try_bind(max_clock, "nvmlDeviceGetMaxClockInfo") &&
        max_clock(whole_, nvml::kSmClock, &mhz) == nvml::kSuccess) {
      max_sm_clock_mhz_ = int(mhz);
    }
    library.try_bind(clock_, "nvmlDeviceGetClockInfo");
    library.try_bind(temperature_, "nvmlDeviceGetTemperature");
    library.try_bind(power_, "nvmlDeviceGetPowerUsage");
    library.try_bind(power_limit_, "nvmlDeviceGetEnforcedPowerLimit");
    library.try_bind(lock_, "nvmlDeviceSetGpuLockedClocks");
    library.try_bind(unlock_, "nvmlDeviceResetGpuLockedClocks");
    library.try_bind(processes_, "nvmlDeviceGetComputeRunningProcesses_v3");
    library.try_bind(mps_clients_, "nvmlDeviceGetMPSComputeRunningProcesses_v3");
    if (!library.try_bind(throttle_reasons_, "nvmlDeviceGetCurrentClocksEventReasons")) {
      library.try_bind(throttle_reasons_, "nvmlDeviceGetCurrentClocksThrottleReasons");
    }
  } catch (const Error&) {
    // Without the library every fact reads as unknown.
  }
}

kl_gpu_health Nvml::read(bool uses_mps) const {
  kl_gpu_health health{"", -1, max_sm_clock_mhz_, -1, -1, -1, -1, -1, -1};
  if (driver_version_) driver_version_(health.driver_version, sizeof health.driver_version);

  const auto ask = [this](auto* get, auto... kind) {
    unsigned value;
    return get && get(whole_, kind..., &value) == nvml::kSuccess ? int(value) : -1;
  };
  const auto watts = [](int milliwatts) { return milliwatts < 0 ? -1 : (milliwatts + 500) / 1000; };
  health.memory_clock_mhz = ask(clock_, nvml::kMemoryClock);
  health.temperature_c = ask(temperature_, nvml::kDieSensor);
  health.power_w = watts(ask(power_));
  health.power_limit_w = watts(ask(power_limit_));
  unsigned long long reasons;
  if (throttle_reasons_ && throttle_reasons_(whole_, &reasons) == nvml::kSuccess) {
    health.throttle_reasons = int64_t(reasons);
  }
  if (uses_mps) {
    health.mps_client_count = count_processes(mps_clients_);
  } else {
    health.process_count = count_processes(processes_);
  }
  return health;
}

// Only the count is used, because in a container the ids may be those of the host.
int Nvml::count_processes(nvml::GetProcesses* list) const {
  nvml::Process processes[256];
  unsigned count = std::size(processes);
  return list && list(device_, &count, processes) == nvml::kSuccess ? int(count) : -1;
}

int Nvml::lock_clock(unsigned mhz) const {
  return lock_ && unlock_ ? lock_(device_, mhz, mhz) : nvml::kNotSupported;
}

int Nvml::unlock_clock() const { return unlock_ ? unlock_(device_) : nvml::kNotSupported; }

}  // namespace kl
