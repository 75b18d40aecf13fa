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
  // May also be a CUkernel, which the driver accepts in its place.
  CUfunction function;
  CUlaunchConfig config;
  std::vector<CUlaunchAttribute> attributes;
  void** parameters;
  void** extra;
};

bool is_recorded_into_graph(const Launch& launch);
const char* symbol_of(CUfunction function);
// Returns the function with its module loaded.
CUfunction loaded(CUfunction function);

// Captures one launch, from just before the driver takes it until the process ends.
class Capture {
 public:
  // Without `variables`, the kernel's module was not seen.
  Capture(const Launch& launch, Allocations& allocations, const std::optional<Variables>& variables,
          const TensorMaps& tensor_maps);

  // `launched` is the driver's result for the launch.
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
