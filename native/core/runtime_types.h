// Types with the layouts of the CUDA runtime's, for code that stands in for its launch functions.
#pragma once

#include <array>

#include "driver.h"

namespace kl::runtime_types {

struct Dim3 {
  unsigned x, y, z;
  operator std::array<unsigned, 3>() const { return {x, y, z}; }
};

struct LaunchConfig {
  Dim3 grid, block;
  size_t shared_bytes;
  CUstream stream;
  CUlaunchAttribute* attributes;
  unsigned attribute_count;
};

}  // namespace kl::runtime_types
