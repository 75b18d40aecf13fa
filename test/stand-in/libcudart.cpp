// A stand-in for the CUDA runtime, over the stand-in driver. It has only what is left to the
// runtime once the worker has intercepted a host function's launches.
#include <cuda.h>

#include <cstring>
#include <map>
#include <string>
#include <vector>

namespace {

struct Dim3 {
  unsigned x, y, z;
};

struct Configuration {
  Dim3 grid, block;
  size_t shared_bytes;
  void* stream;
} configuration;

struct Kernel {
  const void* image;
  std::string symbol;
};

// What nvcc registers. The fat binary holds one uncompressed cubin.
struct Wrapper {
  int magic, version;
  const char* fat_binary;
};

std::map<const void*, Kernel> kernels;
std::map<const void*, std::pair<CUdeviceptr, size_t>> variables;

}  // namespace

extern "C" {

const void* __cudaRegisterFatBinary(const Wrapper* wrapper) {
  size_t size_bytes;
  std::memcpy(&size_bytes, wrapper->fat_binary + 8, sizeof size_bytes);
  const void* image = memmem(wrapper->fat_binary, size_bytes, "\177ELF", 4);
  return image ? image : wrapper;
}

void __cudaRegisterFatBinaryEnd(void*) {}
void __cudaUnregisterFatBinary(void*) {}
char __cudaInitModule(void*) { return 1; }

void __cudaRegisterFunction(const void* image, const void* address, char*, const char* symbol) {
  kernels[address] = {image, symbol};
}

int __cudaRegisterVar(void*, const void* symbol, char*, const char* name, int, size_t size_bytes) {
  if (std::strstr(name, "kl_answer_")) return 0;
  variables[symbol].second = size_bytes;
  cuMemAlloc(&variables[symbol].first, size_bytes);
  return cuMemsetD8Async(variables[symbol].first, 0, size_bytes, nullptr);
}

int __cudaPushCallConfiguration(Dim3 grid, Dim3 block, size_t shared_bytes, void* stream) {
  return configuration = {grid, block, shared_bytes, stream}, 0;
}

int __cudaPopCallConfiguration(Dim3* grid, Dim3* block, size_t* shared_bytes, void** stream) {
  *grid = configuration.grid;
  *block = configuration.block;
  *shared_bytes = configuration.shared_bytes;
  return *stream = configuration.stream, 0;
}

int cudaGetFuncBySymbol(CUfunction* function, const void* address) {
  CUmodule module;
  cuModuleLoadData(&module, kernels.at(address).image);
  cuModuleUnload(module);
  return cuModuleGetFunction(function, module, kernels.at(address).symbol.c_str());
}

// An extension's own kernels are launched through this.
int cudaLaunchKernel(const void* address, Dim3 grid, Dim3 block, void** parameters, size_t,
                     CUstream stream) {
  CUfunction function;
  cudaGetFuncBySymbol(&function, address);
  const CUlaunchConfig config{grid.x, grid.y, grid.z, block.x, block.y, block.z, 0, stream};
  return cuLaunchKernelEx(&config, function, parameters, nullptr);
}

// These only have to exist, since the runner redirects an extension's calls of them.
int __cudaGetKernel() { return CUDA_ERROR_NOT_SUPPORTED; }
int __cudaLaunchKernel() { return CUDA_ERROR_NOT_SUPPORTED; }

int cudaFuncGetAttributes(void*, const void*) { return 0; }

int cudaGetSymbolAddress(CUdeviceptr* address, const void* symbol) {
  return *address = variables.at(symbol).first, 0;
}

int cudaGetSymbolSize(size_t* size_bytes, const void* symbol) {
  return *size_bytes = variables.at(symbol).second, 0;
}

int cudaMalloc(CUdeviceptr* address, size_t size_bytes) { return cuMemAlloc(address, size_bytes); }
int cudaFree(CUdeviceptr address) { return cuMemFree(address); }

int cudaMemsetAsync(CUdeviceptr to, int byte, size_t size_bytes, CUstream stream) {
  return cuMemsetD8Async(to, byte, size_bytes, stream);
}

int cudaMemcpyAsync(CUdeviceptr to, const void* from, size_t size_bytes, int, CUstream stream) {
  return cuMemcpyHtoDAsync(to, from, size_bytes, stream);
}

int cudaDeviceSynchronize() { return cuCtxSynchronize(); }
int cudaStreamSynchronize(CUstream stream) { return cuStreamSynchronize(stream); }
int cudaFuncSetAttribute(const void*, int, int) { return 0; }
int cudaGetLastError() { return 0; }
int cudaGetDevice(int* ordinal) { return *ordinal = 0, 0; }
const char* cudaGetErrorName(int) { return "cudaErrorInvalidValue"; }
}
