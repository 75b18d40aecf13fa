// The driver's functions that encode tensor maps, however a call comes by them.
#include <cstring>

#include "recorded_call.h"

using namespace kl::calls;

namespace {

struct Tensor {
  CUtensorMap* map;
  CUtensorMapDataType type;
  cuuint32_t rank;
  void* address;
  const cuuint64_t *sizes, *strides;
  CUtensorMapInterleave interleave;
};

template <class... Arguments>
CUresult encode(const char* name, const Tensor& tensor, Arguments... rest) {
  const auto& [map, type, rank, address, sizes, strides, interleave] = tensor;
  const CUresult result = call_driver(name, map, type, rank, address, sizes, strides, rest...);
  RecordedCall* const call = RecordedCall::active();
  if (call && result == CUDA_SUCCESS) {
    call->tensor_maps[kl::bytes_of_map(map)] =
        kl::tensor_extent(address, type, rank, sizes, strides, interleave);
  }
  return result;
}

}  // namespace

#pragma GCC visibility push(default)

CUresult encode_tiled(CUtensorMap* map, CUtensorMapDataType type, cuuint32_t rank, void* address,
                      const cuuint64_t* sizes, const cuuint64_t* strides, const cuuint32_t* box,
                      const cuuint32_t* steps, CUtensorMapInterleave interleave, int swizzle,
                      int promotion, int fill) asm("cuTensorMapEncodeTiled");
CUresult encode_im2col(CUtensorMap* map, CUtensorMapDataType type, cuuint32_t rank, void* address,
                       const cuuint64_t* sizes, const cuuint64_t* strides, const int* lower,
                       const int* upper, cuuint32_t channels, cuuint32_t pixels,
                       const cuuint32_t* steps, CUtensorMapInterleave interleave, int swizzle,
                       int promotion, int fill) asm("cuTensorMapEncodeIm2col");
CUresult replace_address(CUtensorMap* map, void* address) asm("cuTensorMapReplaceAddress");
CUresult get_address(const char* name, void** function, int version, cuuint64_t flags,
                     void* status) asm("cuGetProcAddress_v2");

#pragma GCC visibility pop

CUresult encode_tiled(CUtensorMap* map, CUtensorMapDataType type, cuuint32_t rank, void* address,
                      const cuuint64_t* sizes, const cuuint64_t* strides, const cuuint32_t* box,
                      const cuuint32_t* steps, CUtensorMapInterleave interleave, int swizzle,
                      int promotion, int fill) {
  return encode("cuTensorMapEncodeTiled", {map, type, rank, address, sizes, strides, interleave},
                box, steps, interleave, swizzle, promotion, fill);
}

CUresult encode_im2col(CUtensorMap* map, CUtensorMapDataType type, cuuint32_t rank, void* address,
                       const cuuint64_t* sizes, const cuuint64_t* strides, const int* lower,
                       const int* upper, cuuint32_t channels, cuuint32_t pixels,
                       const cuuint32_t* steps, CUtensorMapInterleave interleave, int swizzle,
                       int promotion, int fill) {
  return encode("cuTensorMapEncodeIm2col", {map, type, rank, address, sizes, strides, interleave},
                lower, upper, channels, pixels, steps, interleave, swizzle, promotion, fill);
}

CUresult replace_address(CUtensorMap* map, void* address) {
  const std::string before = kl::bytes_of_map(map);
  const CUresult result = call_driver("cuTensorMapReplaceAddress", map, address);
  RecordedCall* const call = RecordedCall::active();
  if (call && result == CUDA_SUCCESS) {
    const auto known = call->tensor_maps.find(before);
    const uint64_t size_bytes = known == call->tensor_maps.end() ? 0 : known->second.size_bytes;
    call->tensor_maps[kl::bytes_of_map(map)] = {uint64_t(address), size_bytes};
  }
  return result;
}

namespace {

// Puts the intercepted function in the place of the one that was looked up.
int substituted(int result, const char* name, void** function) {
  const auto offer = [&](const char* own, auto* intercepted) {
    if (result == 0 && std::strcmp(name, own) == 0)
      *function = reinterpret_cast<void*>(intercepted);
  };
  offer("cuTensorMapEncodeTiled", encode_tiled);
  offer("cuTensorMapEncodeIm2col", encode_im2col);
  offer("cuTensorMapReplaceAddress", replace_address);
  return result;
}

}  // namespace

CUresult get_address(const char* name, void** function, int version, cuuint64_t flags,
                     void* status) {
  const CUresult result =
      call_driver("cuGetProcAddress_v2", name, function, version, flags, status);
  return CUresult(substituted(result, name, function));
}

KL_INTERCEPTED cudaGetDriverEntryPoint(const char* name, void** function, uint64_t flags,
                                       void* status) {
  return substituted(call_runtime("cudaGetDriverEntryPoint", name, function, flags, status), name,
                     function);
}
KL_ALSO_AS(cudaGetDriverEntryPoint, _ptsz);

KL_INTERCEPTED cudaGetDriverEntryPointByVersion(const char* name, void** function, unsigned version,
                                                uint64_t flags, void* status) {
  return substituted(
      call_runtime("cudaGetDriverEntryPointByVersion", name, function, version, flags, status),
      name, function);
}
KL_ALSO_AS(cudaGetDriverEntryPointByVersion, _ptsz);
