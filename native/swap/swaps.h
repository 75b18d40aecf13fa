// Runs other kernels in place of those that a PyTorch extension was built with.
#pragma once

#include <string>

#include "../include/kernel_lens.h"

namespace kl::swaps {

void watch(const char* library, kl_choose_kernel choose);

// Unloads the replacements. Each kernel is asked about again at its next launch.
void reset();

// Throws the first error since the last call. Launches are skipped while there is one.
void check();

// A JSON list with the first launch of each kernel since the last call.
std::string take_launches();

}  // namespace kl::swaps
