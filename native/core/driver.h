#pragma once

#include <cuda.h>

#include <functional>
#include <utility>
#include <vector>

namespace kl {

// Symbols are spelled out, because cuda.h maps some plain names to versions that 12.x drivers lack.
#define KL_DRIVER_FUNCTIONS(X)                                            \
  X(cuInit, cuInit)                                                       \
  X(cuDriverGetVersion, cuDriverGetVersion)                               \
  X(cuGetErrorName, cuGetErrorName)                                       \
  X(cuGetErrorString, cuGetErrorString)                                   \
  X(cuDeviceGet, cuDeviceGet)                                             \
  X(cuDeviceGetCount, cuDeviceGetCount)                                   \
  X(cuDeviceGetName, cuDeviceGetName)                                     \
  X(cuDeviceGetUuid_v2, cuDeviceGetUuid_v2)                               \
  X(cuDeviceGetAttribute, cuDeviceGetAttribute)                           \
  X(cuDeviceTotalMem, cuDeviceTotalMem_v2)                                \
  X(cuDevicePrimaryCtxRetain, cuDevicePrimaryCtxRetain)                   \
  X(cuDevicePrimaryCtxRelease, cuDevicePrimaryCtxRelease_v2)              \
  X(cuCtxSetCurrent, cuCtxSetCurrent)                                     \
  X(cuCtxGetCurrent, cuCtxGetCurrent)                                     \
  X(cuCtxSynchronize, cuCtxSynchronize)                                   \
  X(cuCtxResetPersistingL2Cache, cuCtxResetPersistingL2Cache)             \
  X(cuStreamCreate, cuStreamCreate)                                       \
  X(cuStreamDestroy, cuStreamDestroy_v2)                                  \
  X(cuStreamSynchronize, cuStreamSynchronize)                             \
  X(cuStreamQuery, cuStreamQuery)                                         \
  X(cuThreadExchangeStreamCaptureMode, cuThreadExchangeStreamCaptureMode) \
  X(cuStreamWaitEvent, cuStreamWaitEvent)                                 \
  X(cuStreamBeginCapture, cuStreamBeginCapture_v2)                        \
  X(cuStreamEndCapture, cuStreamEndCapture)                               \
  X(cuGraphInstantiateWithFlags, cuGraphInstantiateWithFlags)             \
  X(cuGraphLaunch, cuGraphLaunch)                                         \
  X(cuGraphDestroy, cuGraphDestroy)                                       \
  X(cuGraphExecDestroy, cuGraphExecDestroy)                               \
  X(cuEventCreate, cuEventCreate)                                         \
  X(cuEventDestroy, cuEventDestroy_v2)                                    \
  X(cuEventRecord, cuEventRecord)                                         \
  X(cuEventElapsedTime, cuEventElapsedTime)                               \
  X(cuMemAlloc, cuMemAlloc_v2)                                            \
  X(cuMemFree, cuMemFree_v2)                                              \
  X(cuMemGetInfo, cuMemGetInfo_v2)                                        \
  X(cuMemGetAllocationGranularity, cuMemGetAllocationGranularity)         \
  X(cuMemAddressReserve, cuMemAddressReserve)                             \
  X(cuMemAddressFree, cuMemAddressFree)                                   \
  X(cuMemCreate, cuMemCreate)                                             \
  X(cuMemRelease, cuMemRelease)                                           \
  X(cuMemMap, cuMemMap)                                                   \
  X(cuMemUnmap, cuMemUnmap)                                               \
  X(cuMemSetAccess, cuMemSetAccess)                                       \
  X(cuMemHostAlloc, cuMemHostAlloc)                                       \
  X(cuMemFreeHost, cuMemFreeHost)                                         \
  X(cuMemHostGetDevicePointer, cuMemHostGetDevicePointer_v2)              \
  X(cuMemsetD8Async, cuMemsetD8Async)                                     \
  X(cuMemcpyHtoDAsync, cuMemcpyHtoDAsync_v2)                              \
  X(cuMemcpyDtoHAsync, cuMemcpyDtoHAsync_v2)                              \
  X(cuMemcpyDtoDAsync, cuMemcpyDtoDAsync_v2)                              \
  X(cuModuleLoadData, cuModuleLoadData)                                   \
  X(cuModuleUnload, cuModuleUnload)                                       \
  X(cuModuleGetFunction, cuModuleGetFunction)                             \
  X(cuModuleGetGlobal, cuModuleGetGlobal_v2)                              \
  X(cuFuncSetAttribute, cuFuncSetAttribute)                               \
  X(cuLaunchKernelEx, cuLaunchKernelEx)                                   \
  X(cuOccupancyMaxActiveBlocksPerMultiprocessor, cuOccupancyMaxActiveBlocksPerMultiprocessor)

struct Driver {
#define KL_DECLARE(name, symbol) decltype(&::name) name;
  KL_DRIVER_FUNCTIONS(KL_DECLARE)
#undef KL_DECLARE
  // Null before CUDA 12.4.
  CUresult (*cuFuncGetParamInfo)(CUfunction, size_t, size_t*, size_t*);
  // Null before CUDA 12.5.
  CUresult (*cuCtxRecordEvent)(CUcontext, CUevent);
  CUresult (*cuCtxWaitEvent)(CUcontext, CUevent);
};

// Loads libcuda on first use.
const Driver& driver();

void check(CUresult result, const char* call);

// In bytes. It needs the driver of CUDA 12.4.
std::vector<size_t> parameter_sizes_of(CUfunction function);

#define KL_CALL(name, ...) ::kl::check(::kl::driver().name(__VA_ARGS__), #name)

// Owns a driver handle. Releasing ignores errors, since after a fault every call fails.
template <class Handle>
class Owned {
 public:
  using Release = std::function<CUresult(Handle)>;

  explicit Owned(Release release) : release_(std::move(release)) {}
  Owned(Owned&& other) noexcept
      : handle_(std::exchange(other.handle_, Handle{})), release_(other.release_) {}
  Owned& operator=(Owned&&) = delete;
  ~Owned() { reset(); }

  void reset() {
    if (handle_) release_(std::exchange(handle_, Handle{}));
  }
  Handle get() const { return handle_; }
  Handle* out() {
    reset();
    return &handle_;
  }

 private:
  Handle handle_{};
  Release release_;
};

}  // namespace kl
