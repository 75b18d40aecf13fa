// The runtime's functions that allocate, free, fill and copy memory.
#include <cstring>
#include <memory>

#include "recorded_call.h"

using namespace kl::calls;

namespace {

// cudaMemcpyDefault, with which the addresses give a copy's direction.
constexpr int kByAddresses = 4;

// Rows of bytes. A plain range of memory is one row.
struct Rows {
  size_t width_bytes, count = 1, to_pitch_bytes = 0, from_pitch_bytes = 0;
};

// Gives 0 for ordinary host memory.
unsigned memory_type_of(const void* address) {
  unsigned type;
  const CUresult result =
      call_driver("cuPointerGetAttribute", &type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, address);
  return result == CUDA_SUCCESS ? type : 0;
}

void enqueue_copy(void* to, const void* from, Rows rows, CUstream stream) {
  if (rows.count == 1) {
    return require_runtime("cudaMemcpyAsync", to, from, rows.width_bytes, kByAddresses, stream);
  }
  require_runtime("cudaMemcpy2DAsync", to, rows.to_pitch_bytes, from, rows.from_pitch_bytes,
                  rows.width_bytes, rows.count, kByAddresses, stream);
}

// The host may have reused its memory by the time of a replay.
std::shared_ptr<void> pinned_copy_of(const void* from, Rows rows) {
  const size_t size_bytes = (rows.count - 1) * rows.from_pitch_bytes + rows.width_bytes;
  void* copy;
  KL_CALL(cuMemHostAlloc, &copy, size_bytes, 0);
  std::memcpy(copy, from, size_bytes);
  return {copy, kl::driver().cuMemFreeHost};
}

// A copy that the host waits for is no step if it only reads a result, or only sets up the call's
// own memory before the first step.
void copy(RecordedCall& call, void* to, const void* from, Rows rows, CUstream stream,
          bool is_async) {
  if (rows.width_bytes == 0 || rows.count == 0) return;
  const unsigned to_type = memory_type_of(to), from_type = memory_type_of(from);
  const bool to_gpu = to_type == CU_MEMORYTYPE_DEVICE, from_gpu = from_type == CU_MEMORYTYPE_DEVICE;
  const bool is_wait = !(to_gpu && from_gpu) && (!is_async || !to_type || !from_type);
  const bool is_step =
      !is_wait || (to_gpu && (call.has_steps() || !call.memory.holds(uint64_t(to))));
  if (is_step) {
    call.before_step();
    const auto kept = from_gpu || !call.is_recorded() ? nullptr : pinned_copy_of(from, rows);
    const char* name = !to_gpu ? "copy to the host" : from_gpu ? "copy" : "copy from the host";
    call.add_step(name, stream,
                  [=](CUstream own) { enqueue_copy(to, kept ? kept.get() : from, rows, own); });
  }
  enqueue_copy(to, from, rows, stream);
  if (!is_wait) return;
  KL_CALL(cuStreamSynchronize, stream);
  call.ordering.host_waits(call.stream_of(stream));
}

int copy(void* to, const void* from, Rows rows, CUstream stream, bool is_async) {
  return intercepted([&](RecordedCall& call) { copy(call, to, from, rows, stream, is_async); });
}

// One of `to` and `from` is the symbol of a variable, and `is_upload` says that it is `to`.
int copy_variable(const void* to, const void* from, size_t size_bytes, size_t offset_bytes,
                  CUstream stream, bool is_async, bool is_upload) {
  return intercepted([&](RecordedCall& call) {
    const void* symbol = is_upload ? to : from;
    char* address;
    size_t room_bytes;
    require_runtime("cudaGetSymbolAddress", &address, symbol);
    require_runtime("cudaGetSymbolSize", &room_bytes, symbol);
    if (offset_bytes + size_bytes > room_bytes) {
      kl::check(CUDA_ERROR_INVALID_VALUE, "a copy past the end of a variable");
    }
    (is_upload ? to : from) = address + offset_bytes;
    copy(call, const_cast<void*>(to), from, {size_bytes}, stream, is_async);
  });
}

int fill(void* to, int byte, Rows rows, CUstream stream) {
  return intercepted([&](RecordedCall& call) {
    const auto enqueue = [=](CUstream own) {
      if (rows.count == 1)
        return require_runtime("cudaMemsetAsync", to, byte, rows.width_bytes, own);
      require_runtime("cudaMemset2DAsync", to, rows.to_pitch_bytes, byte, rows.width_bytes,
                      rows.count, own);
    };
    call.before_step();
    call.add_step("memset", stream, enqueue);
    enqueue(stream);
  });
}

template <class... Arguments>
int allocate(const char* name, void** address, size_t size_bytes, Arguments... arguments) {
  return intercepted([&](RecordedCall& call) {
    require_runtime(name, address, size_bytes, arguments...);
    if (*address) call.memory.add_allocation(uint64_t(*address), size_bytes);
  });
}

int free_memory(void* address, bool waits) {
  return intercepted([&](RecordedCall& call) {
    if (!address) return;
    if (call.memory.allocations().count(uint64_t(address)) == 0) {
      throw kl::Error("KL_CALL_UNSUPPORTED", "cudaFree on memory that it did not allocate");
    }
    KL_CALL(cuCtxSynchronize);
    if (waits) call.ordering.host_waits_for_all();
    call.release_later([&call, address] {
      call.memory.remove_allocation(uint64_t(address));
      call_runtime("cudaFree", address);
    });
  });
}

template <class Handle>
int release(const char* name, Handle handle) {
  return intercepted(
      [&](RecordedCall& call) { call.release_later([=] { call_runtime(name, handle); }); });
}

}  // namespace

KL_INTERCEPTED cudaMalloc(void** address, size_t size_bytes) {
  return allocate("cudaMalloc", address, size_bytes);
}

KL_INTERCEPTED cudaMallocManaged(void** address, size_t size_bytes, unsigned flags) {
  return allocate("cudaMallocManaged", address, size_bytes, flags);
}

// A replay needs memory that outlives the call, which a stream's pool does not give.
KL_INTERCEPTED cudaMallocAsync(void** address, size_t size_bytes, CUstream) {
  return cudaMalloc(address, size_bytes);
}
KL_ALSO_AS(cudaMallocAsync, _ptsz);

KL_INTERCEPTED cudaMallocFromPoolAsync(void** address, size_t size_bytes, void*, CUstream) {
  return cudaMalloc(address, size_bytes);
}
KL_ALSO_AS(cudaMallocFromPoolAsync, _ptsz);

KL_INTERCEPTED cudaMallocPitch(void** address, size_t* pitch_bytes, size_t width_bytes,
                               size_t rows) {
  return intercepted([&](RecordedCall& call) {
    require_runtime("cudaMallocPitch", address, pitch_bytes, width_bytes, rows);
    if (*address) call.memory.add_allocation(uint64_t(*address), *pitch_bytes* rows);
  });
}

KL_INTERCEPTED cudaFree(void* address) { return free_memory(address, true); }

KL_INTERCEPTED cudaFreeAsync(void* address, CUstream) { return free_memory(address, false); }
KL_ALSO_AS(cudaFreeAsync, _ptsz);

KL_INTERCEPTED cudaFreeHost(void* address) { return release("cudaFreeHost", address); }

KL_INTERCEPTED cudaFreeArray(void* array) { return release("cudaFreeArray", array); }

KL_INTERCEPTED cudaDestroyTextureObject(uint64_t texture) {
  return release("cudaDestroyTextureObject", texture);
}

KL_INTERCEPTED cudaDestroySurfaceObject(uint64_t surface) {
  return release("cudaDestroySurfaceObject", surface);
}

KL_INTERCEPTED __cudaRegisterVar(void** module, char* symbol, char* address, const char* name,
                                 int is_extern, size_t size_bytes, int is_constant, int is_global) {
  return intercepted([&](RecordedCall& call) {
    call_runtime("__cudaRegisterVar", module, symbol, address, name, is_extern, size_bytes,
                 is_constant, is_global);
    // The answers to the build's questions about types are variables too.
    if (!std::strstr(name, "kl_answer_")) call.memory.add_variable(symbol, size_bytes);
  });
}

KL_INTERCEPTED cudaMemset(void* to, int byte, size_t size_bytes) {
  return fill(to, byte, {size_bytes}, nullptr);
}
KL_ALSO_AS(cudaMemset, _ptds);

KL_INTERCEPTED cudaMemsetAsync(void* to, int byte, size_t size_bytes, CUstream stream) {
  return fill(to, byte, {size_bytes}, stream);
}
KL_ALSO_AS(cudaMemsetAsync, _ptsz);

KL_INTERCEPTED cudaMemset2D(void* to, size_t pitch, int byte, size_t width, size_t rows) {
  return fill(to, byte, {width, rows, pitch}, nullptr);
}
KL_ALSO_AS(cudaMemset2D, _ptds);

KL_INTERCEPTED cudaMemset2DAsync(void* to, size_t pitch, int byte, size_t width, size_t rows,
                                 CUstream stream) {
  return fill(to, byte, {width, rows, pitch}, stream);
}
KL_ALSO_AS(cudaMemset2DAsync, _ptsz);

KL_INTERCEPTED cudaMemcpy(void* to, const void* from, size_t size_bytes, int) {
  return copy(to, from, {size_bytes}, nullptr, false);
}
KL_ALSO_AS(cudaMemcpy, _ptds);

KL_INTERCEPTED cudaMemcpyAsync(void* to, const void* from, size_t size_bytes, int,
                               CUstream stream) {
  return copy(to, from, {size_bytes}, stream, true);
}
KL_ALSO_AS(cudaMemcpyAsync, _ptsz);

KL_INTERCEPTED cudaMemcpy2D(void* to, size_t to_pitch, const void* from, size_t from_pitch,
                            size_t width, size_t rows, int) {
  return copy(to, from, {width, rows, to_pitch, from_pitch}, nullptr, false);
}
KL_ALSO_AS(cudaMemcpy2D, _ptds);

KL_INTERCEPTED cudaMemcpy2DAsync(void* to, size_t to_pitch, const void* from, size_t from_pitch,
                                 size_t width, size_t rows, int, CUstream stream) {
  return copy(to, from, {width, rows, to_pitch, from_pitch}, stream, true);
}
KL_ALSO_AS(cudaMemcpy2DAsync, _ptsz);

KL_INTERCEPTED cudaMemcpyToSymbol(const void* symbol, const void* from, size_t size_bytes,
                                  size_t offset_bytes, int) {
  return copy_variable(symbol, from, size_bytes, offset_bytes, nullptr, false, true);
}
KL_ALSO_AS(cudaMemcpyToSymbol, _ptds);

KL_INTERCEPTED cudaMemcpyToSymbolAsync(const void* symbol, const void* from, size_t size_bytes,
                                       size_t offset_bytes, int, CUstream stream) {
  return copy_variable(symbol, from, size_bytes, offset_bytes, stream, true, true);
}
KL_ALSO_AS(cudaMemcpyToSymbolAsync, _ptsz);

KL_INTERCEPTED cudaMemcpyFromSymbol(void* to, const void* symbol, size_t size_bytes,
                                    size_t offset_bytes, int) {
  return copy_variable(to, symbol, size_bytes, offset_bytes, nullptr, false, false);
}
KL_ALSO_AS(cudaMemcpyFromSymbol, _ptds);

KL_INTERCEPTED cudaMemcpyFromSymbolAsync(void* to, const void* symbol, size_t size_bytes,
                                         size_t offset_bytes, int, CUstream stream) {
  return copy_variable(to, symbol, size_bytes, offset_bytes, stream, true, false);
}
KL_ALSO_AS(cudaMemcpyFromSymbolAsync, _ptsz);
