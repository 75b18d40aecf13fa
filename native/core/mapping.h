#pragma once

#include <vector>

#include "../include/kernel_lens.h"
#include "driver.h"

// Device memory at given addresses. Throws KL_ADDRESS_TAKEN if one is in use in the process.
struct kl_mapping {
  kl_mapping(CUdevice device, const std::vector<kl_region>& regions);

 private:
  bool reserve(const std::vector<kl_region>& spans);

  // Declared in this order, so that memory is unmapped before its addresses are released.
  std::vector<kl::Owned<CUdeviceptr>> reserved_, mapped_;
};
