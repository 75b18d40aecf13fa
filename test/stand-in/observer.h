// How the stand-in CUPTI sees what the stand-in driver does.
#pragma once

#include <cuda.h>

struct StandInCall {
  double start_us, end_us;
  // Both are null for a wait. For a launch, the times are the kernel's.
  const char* kernel;
  const CUlaunchConfig* config;
};

extern "C" void stand_in_observe(void (*observer)(const StandInCall&));

// Told before and after each call that the injected library follows. `result` is null before.
using StandInInterceptor = void (*)(unsigned id, const char* name, const void* parameters,
                                    CUresult* result);
extern "C" void stand_in_intercept(StandInInterceptor interceptor);
extern "C" double stand_in_now_us();
