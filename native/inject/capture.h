#pragma once

#include <cuda.h>

#include <optional>
#include <string>
#include <vector>

#include "allocations.h"
#include "snapshot.h"
#include "variables.h"

namespace kl::inject {

// A launch as the driver is given it.
struct Launch {
  // Or a CUkernel, which the driver takes in its place.
  CUfunction function;
  CUlaunchConfig config;
  std::vector<CUlaunchAttribute> attributes;
  void** parameters;
  void** extra;
};

bool is_recorded_into_graph(const Launch& launch);
const char* symbol_of(CUfunction function);
// With its module loaded.
CUfunction loaded(CUfunction function);

// One launch, from just before the driver takes it to the end of the process.
class Capture {
 public:
  // Without `variables`, the kernel's module was not seen.
  Capture(const Launch& launch, Allocations& allocations,
          const std::optional<Variables>& variables);

  // `launched` is what the driver said to the launch.
  [[noreturn]] void finish(CUresult launched);

 private:
  void read_parameters();
  void read_attributes();
  void rerun();

  Launch launch_;
  CUfunction function_;
  std::vector<std::string> parameters_;
  std::optional<Snapshot> snapshot_;
  Object outcome_;
};

// Subscribes to the program's allocations, modules and launches.
void watch_for_launch();

}  // namespace kl::inject
