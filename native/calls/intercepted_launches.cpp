// The runtime's functions that launch kernels, ask about them, or order streams. They are declared
// with the driver's types, which have the same layouts.
#include "../core/runtime_types.h"
#include "recorded_call.h"

using namespace kl::calls;
using namespace kl::runtime_types;

namespace {

// The leading fields of cudaFuncAttributes.
struct FunctionAttributes {
  size_t shared_bytes, constant_bytes, local_bytes;
  int max_threads, registers;
};

// Passes a call on to the runtime, and tells the ordering about it if it succeeds.
template <class Note, class... Arguments>
int ordered(Note note, const char* name, Arguments... arguments) {
  return intercepted([&](RecordedCall& call) {
    const int result = call_runtime(name, arguments...);
    if (result == 0) {
      note(call);
    } else if (result != CUDA_ERROR_NOT_READY) {
      // A wait reports the fault of an earlier kernel.
      KL_CALL(cuCtxSynchronize);
    }
    return result;
  });
}

int wait_for(const char* name, CUstream stream) {
  return ordered([&](RecordedCall& call) { call.ordering.host_waits(call.stream_of(stream)); },
                 name, stream);
}

int wait_for(const char* name, CUevent event) {
  return ordered([&](RecordedCall& call) { call.ordering.host_waits(event); }, name, event);
}

}  // namespace

KL_INTERCEPTED cudaLaunchKernel(const void* kernel, Dim3 grid, Dim3 block, void** parameters,
                                size_t shared_bytes, CUstream stream) {
  return intercepted([&](RecordedCall& call) {
    call.launch(kernel, {grid, block, shared_bytes, stream, {}, parameters});
  });
}
KL_ALSO_AS(cudaLaunchKernel, _ptsz);

// From CUDA 13 on, `<<<>>>` asks for a handle and launches that. The address serves as the handle.
KL_INTERCEPTED __cudaGetKernel(const void** handle, const void* kernel) {
  return *handle = kernel, 0;
}

KL_INTERCEPTED __cudaLaunchKernel(const void* kernel, Dim3 grid, Dim3 block, void** parameters,
                                  size_t shared_bytes, CUstream stream) {
  return cudaLaunchKernel(kernel, grid, block, parameters, shared_bytes, stream);
}
KL_ALSO_AS(__cudaLaunchKernel, _ptsz);

KL_INTERCEPTED cudaLaunchCooperativeKernel(const void* kernel, Dim3 grid, Dim3 block,
                                           void** parameters, size_t shared_bytes,
                                           CUstream stream) {
  return intercepted([&](RecordedCall& call) {
    CUlaunchAttribute cooperative{};
    cooperative.id = CU_LAUNCH_ATTRIBUTE_COOPERATIVE;
    cooperative.value.cooperative = 1;
    call.launch(kernel, {grid, block, shared_bytes, stream, {cooperative}, parameters});
  });
}
KL_ALSO_AS(cudaLaunchCooperativeKernel, _ptsz);

KL_INTERCEPTED cudaLaunchKernelExC(const LaunchConfig* config, const void* kernel,
                                   void** parameters) {
  return intercepted([&](RecordedCall& call) {
    const std::vector attributes(config->attributes, config->attributes + config->attribute_count);
    call.launch(kernel, {config->grid, config->block, config->shared_bytes, config->stream,
                         attributes, parameters});
  });
}
KL_ALSO_AS(cudaLaunchKernelExC, _ptsz);

// The library's own kernel gets each setting too, for the queries that are not intercepted.
KL_INTERCEPTED cudaFuncSetAttribute(const void* kernel, int attribute, int value) {
  return intercepted([&](RecordedCall& call) {
    if (call_runtime("cudaFuncSetAttribute", kernel, attribute, value) != 0) {
      call_runtime("cudaGetLastError");
    }
    return kl::driver().cuFuncSetAttribute(call.function_of(kernel),
                                           CUfunction_attribute(attribute), value);
  });
}

KL_INTERCEPTED cudaFuncSetCacheConfig(const void* kernel, int configuration) {
  return intercepted([&](RecordedCall& call) {
    return call_driver("cuFuncSetCacheConfig", call.function_of(kernel), configuration);
  });
}

KL_INTERCEPTED cudaFuncGetAttributes(FunctionAttributes* attributes, const void* kernel) {
  return intercepted([&](RecordedCall& call) {
    require_runtime("cudaFuncGetAttributes", attributes, kernel);
    const auto get = [function = call.function_of(kernel)](CUfunction_attribute attribute) {
      int value;
      require_driver("cuFuncGetAttribute", &value, attribute, function);
      return value;
    };
    attributes->shared_bytes = get(CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES);
    attributes->local_bytes = get(CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES);
    attributes->max_threads = get(CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
    attributes->registers = get(CU_FUNC_ATTRIBUTE_NUM_REGS);
  });
}

KL_INTERCEPTED cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, const void* kernel,
                                                             int threads, size_t shared_bytes) {
  return intercepted([&](RecordedCall& call) {
    return kl::driver().cuOccupancyMaxActiveBlocksPerMultiprocessor(
        blocks, call.function_of(kernel), threads, shared_bytes);
  });
}

KL_INTERCEPTED cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(
    int* blocks, const void* kernel, int threads, size_t shared_bytes, unsigned flags) {
  return intercepted([&](RecordedCall& call) {
    return call_driver("cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags", blocks,
                       call.function_of(kernel), threads, shared_bytes, flags);
  });
}

KL_INTERCEPTED cudaDeviceSynchronize() {
  return ordered([](RecordedCall& call) { call.ordering.host_waits_for_all(); },
                 "cudaDeviceSynchronize");
}

KL_INTERCEPTED cudaStreamSynchronize(CUstream stream) {
  return wait_for("cudaStreamSynchronize", stream);
}
KL_ALSO_AS(cudaStreamSynchronize, _ptsz);

KL_INTERCEPTED cudaStreamQuery(CUstream stream) { return wait_for("cudaStreamQuery", stream); }
KL_ALSO_AS(cudaStreamQuery, _ptsz);

KL_INTERCEPTED cudaEventSynchronize(CUevent event) {
  return wait_for("cudaEventSynchronize", event);
}

KL_INTERCEPTED cudaEventQuery(CUevent event) { return wait_for("cudaEventQuery", event); }

KL_INTERCEPTED cudaEventRecord(CUevent event, CUstream stream) {
  return ordered([&](RecordedCall& call) { call.ordering.record(event, call.stream_of(stream)); },
                 "cudaEventRecord", event, stream);
}
KL_ALSO_AS(cudaEventRecord, _ptsz);

// The flags matter only while a graph is being captured.
KL_INTERCEPTED cudaEventRecordWithFlags(CUevent event, CUstream stream, unsigned) {
  return cudaEventRecord(event, stream);
}
KL_ALSO_AS(cudaEventRecordWithFlags, _ptsz);

KL_INTERCEPTED cudaStreamWaitEvent(CUstream stream, CUevent event, unsigned flags) {
  return ordered(
      [&](RecordedCall& call) { call.ordering.stream_waits(call.stream_of(stream), event); },
      "cudaStreamWaitEvent", stream, event, flags);
}
KL_ALSO_AS(cudaStreamWaitEvent, _ptsz);

// A reset would destroy the context that the worker shares with the call.
KL_INTERCEPTED cudaDeviceReset() { return cudaDeviceSynchronize(); }

// Code for one GPU often selects the first, which then stands for the one that is being timed.
KL_INTERCEPTED cudaSetDevice(int ordinal) {
  return intercepted([&](RecordedCall&) {
    int own;
    require_runtime("cudaGetDevice", &own);
    if (ordinal != own && ordinal != 0)
      throw kl::Error("KL_CALL_UNSUPPORTED", "GPU " + std::to_string(ordinal));
  });
}
