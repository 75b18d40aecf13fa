// A stand-in for NVML. It changes no clock, and writes each such request to clocks.txt in
// KERNEL_LENS_HOME. It answers only with STAND_IN_NVML set: to `denied`, `preset`, `hot` or `on`.
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <string>

namespace {

bool is(const char* state) { return std::strcmp(std::getenv("STAND_IN_NVML"), state) == 0; }

std::string log_path() { return std::string(std::getenv("KERNEL_LENS_HOME")) + "/clocks.txt"; }

int request(const std::string& what) {
  if (is("denied")) return 4;
  std::ofstream(log_path(), std::ios::app) << what << std::endl;
  return 0;
}

bool is_locked() {
  std::ifstream log(log_path());
  std::string last;
  for (std::string line; std::getline(log, line);) last = line;
  return last.rfind("lock", 0) == 0;
}

}  // namespace

extern "C" {

int nvmlInit_v2() { return std::getenv("STAND_IN_NVML") ? 0 : 9; }

int nvmlDeviceGetHandleByUUID(const char*, void**) { return 0; }

int nvmlDeviceGetClockInfo(void*, int kind, unsigned* mhz) {
  return *mhz = 1000, kind == 2 ? 0 : 3;
}

int nvmlDeviceGetTemperature(void*, int, unsigned* degrees) {
  return *degrees = is("hot") ? 88 : 41, 0;
}

int nvmlDeviceGetPowerUsage(void*, unsigned* milliwatts) { return *milliwatts = 123'600, 0; }

int nvmlDeviceGetEnforcedPowerLimit(void*, unsigned* milliwatts) {
  return *milliwatts = 700'000, 0;
}

// 1 says that the GPU is idle, which holds nothing back.
int nvmlDeviceGetCurrentClocksEventReasons(void*, unsigned long long* reasons) {
  return *reasons = is("hot") ? 0x24 : is("preset") || is_locked() ? 2 : 1, 0;
}

int nvmlDeviceSetGpuLockedClocks(void*, unsigned least, unsigned most) {
  return least != most || most > 2000 ? 2 : request("lock " + std::to_string(most));
}

int nvmlDeviceResetGpuLockedClocks(void*) { return request("unlock"); }
}
