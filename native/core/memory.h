#pragma once

#include "../include/kernel_lens.h"
#include "driver.h"

namespace kl {

// If the GPU is out of memory, the error says how much was asked for and how much is free.
kl_region allocate(uint64_t size_bytes);

class DeviceMemory {
 public:
  explicit DeviceMemory(uint64_t size_bytes) : size_bytes_(size_bytes) {
    *address_.out() = allocate(size_bytes).address;
  }

  kl_region region() const { return {address_.get(), size_bytes_}; }

 private:
  Owned<CUdeviceptr> address_{driver().cuMemFree};
  uint64_t size_bytes_;
};

}  // namespace kl
