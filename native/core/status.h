// Turns exceptions into the statuses of the C interface.
#pragma once

#include "../include/kernel_lens.h"
#include "error.h"

namespace kl {

inline thread_local Error last_error("", "");

template <class Body>
kl_status guarded(Body body) noexcept {
  try {
    body();
    return 0;
  } catch (const Error& error) {
    last_error = error;
  } catch (const std::exception& error) {
    last_error = Error("KL_INTERNAL", error.what());
  }
  return 1;
}

}  // namespace kl
