#pragma once

#include <vector>

#include "../include/kernel_lens.h"
#include "driver.h"
#include "parameters.h"

// A loaded kernel and its latest launch configuration.
struct kl_kernel {
  kl_kernel(const void* cubin, const char* symbol);

  CUfunction function() const { return function_; }
  kl_region variable(const char* symbol) const;
  // Static and dynamic shared memory together may pass 48 KB only on request.
  void allow_shared(uint32_t dynamic_bytes) const;
  // Returns how many of its blocks fit on one SM.
  int configure(const kl_launch& launch);
  void enqueue(CUstream stream);

 private:
  kl::Owned<CUmodule> module_{kl::driver().cuModuleUnload};
  CUfunction function_{};
  CUlaunchConfig config_{};
  std::vector<CUlaunchAttribute> attributes_;
  kl::Parameters parameters_;
};
