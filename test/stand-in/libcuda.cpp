// A stand-in for the driver, so that the real worker and addon can be tested without a GPU.
// Memory is the host's, and time is a counter.
#include <cupti.h>
#include <cxxabi.h>
#include <dlfcn.h>
#include <elf.h>
#include <sys/mman.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <map>
#include <set>
#include <sstream>
#include <string>
#include <vector>

#include "kernels.h"
#include "observer.h"

#undef cuEventElapsedTime

namespace {

constexpr double kLaunchUs = 3;
constexpr size_t kMemoryBytes = 1ull << 30;

using Graph = std::vector<std::function<void()>>;

CUdevice opened = 0;
// Modules, events and graphs. Each takes a MiB, so that a leak shows in the free memory.
size_t handles = 0;
Graph* capturing = nullptr;
std::set<std::string> functions;
std::set<CUmodule> acting;
void (*observer)(const StandInCall&) = nullptr;
StandInInterceptor interceptor = nullptr;
std::map<CUdeviceptr, size_t> mappings;

template <class Parameters>
CUresult intercepted(unsigned id, const char* name, Parameters parameters,
                     const std::function<CUresult()>& call) {
  if (interceptor) interceptor(id, name, &parameters, nullptr);
  CUresult result = call();
  if (interceptor) interceptor(id, name, &parameters, &result);
  return result;
}

#define INTERCEPTED(name, ...) \
  intercepted<name##_params>(CUPTI_DRIVER_TRACE_CBID_##name, #name, __VA_ARGS__)

bool is_buffer(CUdeviceptr value) {
  const auto after = mappings.upper_bound(value);
  return allocations.count(value) ||
         (after != mappings.begin() && value - std::prev(after)->first < std::prev(after)->second);
}

int visible_gpus() {
  const char* visible = std::getenv("CUDA_VISIBLE_DEVICES");
  return !visible ? 2 : !*visible || *visible == '-' ? 0 : std::strchr(visible, ',') ? 2 : 1;
}

}  // namespace

void stand_in_observe(void (*given)(const StandInCall&)) { observer = given; }

// For work that runs outside it, as in the Python stand-in.
extern "C" void stand_in_spend(double us) { now_us += kLaunchUs + us; }

// When the work on a stream other than the default one ends. Only a wait for every stream takes
// that time.
static double aside_ends_us = 0;
extern "C" void stand_in_spend_aside(double us) { aside_ends_us = now_us + kLaunchUs + us; }

#define SUCCEEDS(name, ...) \
  CUresult name(__VA_ARGS__) { return CUDA_SUCCESS; }

void stand_in_intercept(StandInInterceptor given) { interceptor = given; }

double stand_in_now_us() { return now_us; }

CUresult cuInit(unsigned) {
  if (const char* path = std::getenv("CUDA_INJECTION64_PATH")) {
    reinterpret_cast<int (*)()>(dlsym(dlopen(path, RTLD_NOW), "InitializeInjection"))();
  }
  return visible_gpus() > 0 ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE;
}

CUresult cuDriverGetVersion(int* version) {
  const char* given = std::getenv("STAND_IN_DRIVER");
  return *version = given ? std::atoi(given) : CUDA_VERSION, CUDA_SUCCESS;
}

CUresult cuGetErrorName(CUresult error, const char** name) {
  *name = error == CUDA_ERROR_NO_DEVICE         ? "CUDA_ERROR_NO_DEVICE"
          : error == CUDA_ERROR_OUT_OF_MEMORY   ? "CUDA_ERROR_OUT_OF_MEMORY"
          : error == CUDA_ERROR_ILLEGAL_ADDRESS ? "CUDA_ERROR_ILLEGAL_ADDRESS"
          : error == CUDA_ERROR_LAUNCH_FAILED   ? "CUDA_ERROR_LAUNCH_FAILED"
          : error == CUDA_ERROR_ASSERT          ? "CUDA_ERROR_ASSERT"
                                                : "CUDA_ERROR_NOT_FOUND";
  return CUDA_SUCCESS;
}

CUresult cuGetErrorString(CUresult error, const char** text) { return cuGetErrorName(error, text); }

CUresult cuDeviceGetCount(int* count) { return *count = visible_gpus(), CUDA_SUCCESS; }

CUresult cuDeviceGet(CUdevice* device, int ordinal) { return *device = ordinal, CUDA_SUCCESS; }

CUresult cuDeviceGetName(char* name, int size, CUdevice device) {
  const int model = std::getenv("STAND_IN_ONE_MODEL") ? 0 : device;
  const char* slice = std::getenv("STAND_IN_MIG");
  std::snprintf(name, size, "Fake GPU %d (test stand-in)%s", model, slice ? slice : "");
  return CUDA_SUCCESS;
}

// Tests that run side by side have different homes, and so do not wait for each other's lock.
// Each of Slurm's jobs has a GPU of its own.
CUresult cuDeviceGetUuid_v2(CUuuid* uuid, CUdevice device) {
  const char* home = std::getenv("KERNEL_LENS_HOME");
  const char* job = std::getenv("SLURM_JOB_ID");
  *uuid = {{char(0xfa), char(0xce), char(device), char(job ? std::atoi(job) : 0)}};
  const size_t hash = std::hash<std::string>()(home ? home : "");
  std::memcpy(uuid->bytes + 4, &hash, 2);
  return CUDA_SUCCESS;
}

CUresult cuDeviceTotalMem(size_t* bytes, CUdevice) { return *bytes = kMemoryBytes, CUDA_SUCCESS; }

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice) {
  static const std::map<CUdevice_attribute, int> values = {
      {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 9},
      {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 0},
      {CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 4},
      {CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR, 2048},
      {CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR, 32},
      {CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR, 65536},
      {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR, 228 << 10},
      {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, 227 << 10},
      {CU_DEVICE_ATTRIBUTE_RESERVED_SHARED_MEMORY_PER_BLOCK, 1024},
      {CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE, 1 << 20},
      {CU_DEVICE_ATTRIBUTE_CLOCK_RATE, 1'500'000},
      {CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE, 1'000'000},
      {CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH, 4096},
  };
  if (attribute == CU_DEVICE_ATTRIBUTE_MPS_ENABLED) {
    return *value = std::getenv("STAND_IN_MPS") != nullptr, CUDA_SUCCESS;
  }
  return *value = values.at(attribute), CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext*, CUdevice device) {
  return opened = device, CUDA_SUCCESS;
}

SUCCEEDS(cuDevicePrimaryCtxRelease, CUdevice)
SUCCEEDS(cuCtxSetCurrent, CUcontext)
SUCCEEDS(cuCtxGetCurrent, CUcontext*)
CUresult cuCtxRecordEvent(CUcontext, CUevent) {
  return now_us = std::max(now_us, aside_ends_us), CUDA_SUCCESS;
}
SUCCEEDS(cuCtxWaitEvent, CUcontext, CUevent)
SUCCEEDS(cuStreamWaitEvent, CUstream, CUevent, unsigned)
SUCCEEDS(cuCtxResetPersistingL2Cache)
extern "C" {
SUCCEEDS(cuProfilerStart)
SUCCEEDS(cuProfilerStop)
}
SUCCEEDS(cuStreamCreate, CUstream*, unsigned)
SUCCEEDS(cuStreamDestroy, CUstream)
SUCCEEDS(cuThreadExchangeStreamCaptureMode, CUstreamCaptureMode*)
SUCCEEDS(cuFuncSetAttribute, CUfunction, CUfunction_attribute, int)

CUresult cuStreamQuery(CUstream) {
  return std::chrono::steady_clock::now() < other_work_ends ? CUDA_ERROR_NOT_READY : CUDA_SUCCESS;
}

CUresult cuStreamSynchronize(CUstream) {
  if (observer) observer({now_us, now_us, nullptr, nullptr});
  return sticky_error;
}

CUresult cuCtxSynchronize() { return cuStreamSynchronize(nullptr); }

CUresult cuModuleUnload(CUmodule) { return handles--, CUDA_SUCCESS; }

CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  handles++;
  const auto* bytes = static_cast<const char*>(image);
  const bool is_binary = bytes && std::strncmp(bytes, ELFMAG, SELFMAG) == 0;
  const void* acts = is_binary
                         ? memmem(bytes, static_cast<const Elf64_Ehdr*>(image)->e_shoff, "acts_", 5)
                         : nullptr;
  *module = acts ? CUmodule(&*functions.insert(static_cast<const char*>(acts)).first)
                 : CUmodule(&handles);
  if (acts) acting.insert(*module);
  return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
  std::string words = name;
  if (acting.count(module)) words += '\0' + *reinterpret_cast<const std::string*>(module);
  *function = CUfunction(&*functions.insert(words).first);
  return CUDA_SUCCESS;
}

SUCCEEDS(cuFuncGetModule, CUmodule*, CUfunction)

CUresult cuPointerGetAttribute(void* value, CUpointer_attribute attribute, CUdeviceptr address) {
  if (attribute != CU_POINTER_ATTRIBUTE_MEMORY_TYPE) return CUDA_SUCCESS;
  const auto after = allocations.upper_bound(address);
  if (after == allocations.begin() ||
      address - std::prev(after)->first >= std::prev(after)->second) {
    return CUDA_ERROR_INVALID_VALUE;
  }
  return *static_cast<unsigned*>(value) = CU_MEMORYTYPE_DEVICE, CUDA_SUCCESS;
}

CUresult cuStreamGetFlags(CUstream, unsigned* flags) { return *flags = 0, CUDA_SUCCESS; }

// The second word depends on the address, so only the driver can move a map.
CUresult cuTensorMapReplaceAddress(CUtensorMap* map, void* address) {
  return INTERCEPTED(cuTensorMapReplaceAddress, {map, address}, [&] {
    map->opaque[0] = uint64_t(address);
    return map->opaque[1] = ~uint64_t(address), CUDA_SUCCESS;
  });
}

CUresult cuTensorMapEncodeTiled(CUtensorMap* map, CUtensorMapDataType type, cuuint32_t rank,
                                void* address, const cuuint64_t* sizes, const cuuint64_t* strides,
                                const cuuint32_t* box, const cuuint32_t* steps,
                                CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle,
                                CUtensorMapL2promotion promotion, CUtensorMapFloatOOBfill fill) {
  const cuTensorMapEncodeTiled_params given{map, type,  rank,       address, sizes,     strides,
                                            box, steps, interleave, swizzle, promotion, fill};
  return INTERCEPTED(cuTensorMapEncodeTiled, given, [&] {
    return *map = {{uint64_t(address), ~uint64_t(address), sizes[0]}}, CUDA_SUCCESS;
  });
}

CUresult cuMemGetAddressRange(CUdeviceptr*, size_t*, CUdeviceptr) { return CUDA_ERROR_NOT_FOUND; }

CUresult cuKernelGetFunction(CUfunction*, CUkernel) { return CUDA_ERROR_INVALID_HANDLE; }

CUresult cuFuncGetAttribute(int*, CUfunction_attribute, CUfunction) {
  return CUDA_ERROR_INVALID_VALUE;
}

CUresult cuFuncGetName(const char** name, CUfunction function) {
  return *name = reinterpret_cast<const std::string*>(function)->c_str(), CUDA_SUCCESS;
}

// A pointer and a long have eight bytes, a tensor map 128, and anything else four.
CUresult cuFuncGetParamInfo(CUfunction function, size_t index, size_t* offset, size_t* bytes) {
  const char* symbol;
  cuFuncGetName(&symbol, function);
  const char* demangled = abi::__cxa_demangle(symbol, nullptr, nullptr, nullptr);
  const std::string signature = demangled ? demangled : "";
  size_t end = signature.rfind('(');
  for (size_t i = 0; i <= index && end != std::string::npos; i++)
    end = signature.find_first_of(",)", end + 1);
  if (end == std::string::npos) return CUDA_ERROR_INVALID_VALUE;
  *offset = 8 * index;
  const auto is = [&](const std::string& type) {
    return end >= type.size() && signature.compare(end - type.size(), type.size(), type) == 0;
  };
  *bytes = is("*") || is("long") ? 8 : is("CUtensorMap_st") ? 128 : 4;
  return CUDA_SUCCESS;
}

CUresult cuStreamIsCapturing(CUstream, CUstreamCaptureStatus* status) {
  *status = capturing ? CU_STREAM_CAPTURE_STATUS_ACTIVE : CU_STREAM_CAPTURE_STATUS_NONE;
  return CUDA_SUCCESS;
}

// With STAND_IN_COUNTS, an instrumented copy has counted the given values in two of its 64 rows.
CUresult cuModuleGetGlobal(CUdeviceptr* address, size_t* bytes, CUmodule, const char* name) {
  const char* given = std::getenv("STAND_IN_COUNTS");
  if (!given || std::string(name) != "kl_count_sums") return CUDA_ERROR_NOT_FOUND;
  static uint64_t rows[64][256];
  std::istringstream values(given);
  for (int i = 0; values >> rows[0][i]; i++) rows[63][i] = rows[0][i];
  return *address = CUdeviceptr(rows), *bytes = sizeof rows, CUDA_SUCCESS;
}

CUresult cuOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, CUfunction, int threads, size_t) {
  return *blocks = std::min(32, 64 / ((threads + 31) / 32)), CUDA_SUCCESS;
}

CUresult cuMemGetInfo(size_t* free_bytes, size_t* total_bytes) {
  *free_bytes = *total_bytes = kMemoryBytes;
  *free_bytes -= handles << 20;
  for (const auto& allocation : allocations) *free_bytes -= allocation.second;
  return CUDA_SUCCESS;
}

CUresult cuMemAlloc(CUdeviceptr* address, size_t bytes) {
  return INTERCEPTED(cuMemAlloc_v2, {address, bytes}, [&] {
    size_t free_bytes, total_bytes;
    cuMemGetInfo(&free_bytes, &total_bytes);
    const char* full = std::getenv("STAND_IN_FULL_GPU");
    if (full && std::atoi(full) == opened) free_bytes = 0;
    if (bytes > free_bytes) return CUDA_ERROR_OUT_OF_MEMORY;
    *address = CUdeviceptr(std::aligned_alloc(256, bytes / 256 * 256 + 512));
    allocations[*address] = bytes;
    return CUDA_SUCCESS;
  });
}

CUresult cuMemFree(CUdeviceptr address) {
  return INTERCEPTED(cuMemFree_v2, {address}, [&] {
    allocations.erase(address);
    std::free(at<void>(address));
    return sticky_error;
  });
}

CUresult cuMemHostAlloc(void** memory, size_t bytes, unsigned flags) {
  return INTERCEPTED(cuMemHostAlloc, {memory, bytes, flags},
                     [&] { return *memory = std::malloc(bytes), CUDA_SUCCESS; });
}

CUresult cuMemGetAllocationGranularity(size_t* bytes, const CUmemAllocationProp*,
                                       CUmemAllocationGranularity_flags) {
  return *bytes = 2 << 20, CUDA_SUCCESS;
}

CUresult cuMemAddressReserve(CUdeviceptr* address, size_t bytes, size_t, CUdeviceptr hint,
                             unsigned long long) {
  void* wanted = std::getenv("STAND_IN_IGNORES_HINTS") ? nullptr : at<void>(hint);
  *address = CUdeviceptr(mmap(wanted, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  return CUDA_SUCCESS;
}

CUresult cuMemAddressFree(CUdeviceptr address, size_t bytes) {
  return munmap(at<void>(address), bytes), CUDA_SUCCESS;
}

SUCCEEDS(cuMemCreate, CUmemGenericAllocationHandle*, size_t, const CUmemAllocationProp*,
         unsigned long long)
SUCCEEDS(cuMemRelease, CUmemGenericAllocationHandle)

CUresult cuMemMap(CUdeviceptr address, size_t bytes, size_t, CUmemGenericAllocationHandle,
                  unsigned long long) {
  return mappings[address] = bytes, CUDA_SUCCESS;
}

CUresult cuMemSetAccess(CUdeviceptr address, size_t bytes, const CUmemAccessDesc*, size_t) {
  return mprotect(at<void>(address), bytes, PROT_READ | PROT_WRITE) ? CUDA_ERROR_INVALID_VALUE
                                                                    : CUDA_SUCCESS;
}

CUresult cuMemUnmap(CUdeviceptr address, size_t) { return mappings.erase(address), CUDA_SUCCESS; }

CUresult cuMemFreeHost(void* memory) { return std::free(memory), CUDA_SUCCESS; }

CUresult cuMemHostGetDevicePointer(CUdeviceptr* address, void* memory, unsigned) {
  return *address = CUdeviceptr(memory), CUDA_SUCCESS;
}

CUresult cuMemsetD8Async(CUdeviceptr address, unsigned char byte, size_t bytes, CUstream) {
  return std::memset(at<void>(address), byte, bytes), sticky_error;
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void* from, size_t bytes, CUstream) {
  return std::memcpy(at<void>(to), from, bytes), sticky_error;
}

CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr from, size_t bytes, CUstream) {
  return std::memcpy(to, at<void>(from), bytes), sticky_error;
}

// At 800 GB/s, counting the bytes read and written.
CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream) {
  now_us += 2.0 * bytes / 800e3;
  return std::memcpy(at<void>(to), at<void>(from), bytes), sticky_error;
}

CUresult cuEventCreate(CUevent* event, unsigned) {
  return handles++, *event = CUevent(new double), CUDA_SUCCESS;
}

CUresult cuEventDestroy(CUevent event) { return handles--, delete (double*)event, CUDA_SUCCESS; }

static CUstream last_event_stream;

extern "C" int stand_in_is_last_event_on(CUstream stream) { return stream == last_event_stream; }

CUresult cuEventRecord(CUevent event, CUstream stream) {
  last_event_stream = stream;
  return *(double*)event = now_us, CUDA_SUCCESS;
}

extern "C" CUresult cuEventElapsedTime(float* ms, CUevent start, CUevent stop) {
  double us = *(double*)stop - *(double*)start;
  // On a coarse timer the start falls anywhere between two ticks. One reading in ten is fine.
  static const double step_us = setting("STAND_IN_TIMER_STEP_NS", 0) / 1000.0;
  static uint64_t readings = 0;
  if (const uint64_t random = kl::mix(++readings); step_us > 0 && random % 10 != 0) {
    us = step_us * std::floor(us / step_us + double(random >> 11) * 0x1p-53);
  }
  return *ms = float(us / 1000), CUDA_SUCCESS;
}

static CUresult launch_kernel(const CUlaunchConfig* config, CUfunction function,
                              void** parameters) {
  const std::string& name = *reinterpret_cast<const std::string*>(function);
  const bool is_harness = name.rfind("kl_harness_", 0) == 0;
  // The core ends a user's parameters with a null, and pads each to eight bytes.
  CUdeviceptr first = 0, buffer = 0;
  // An extension does not, and its kernels here have `in_extension` in their names.
  const bool has_end = !is_harness && name.find("in_extension") == std::string::npos;
  for (void** parameter = parameters; has_end && *parameter; parameter++) {
    const CUdeviceptr value = *static_cast<CUdeviceptr*>(*parameter);
    if (is_buffer(value)) buffer = value;
    if (!first) first = buffer;
  }
  if (name.find("through_map") != std::string::npos) {
    const auto& words = static_cast<CUtensorMap*>(parameters[0])->opaque;
    if (words[1] != ~words[0]) sticky_error = CUDA_ERROR_ILLEGAL_ADDRESS;
  }
  const float factor =
      name.find("sums") != std::string::npos && *parameters ? *static_cast<float*>(*parameters) : 0;
  const auto launch = [&name, is_harness, first, buffer, factor, argument = parameters[0],
                       threads = config->blockDimX] {
    now_us += kLaunchUs;
    if (name.find("wait_cycles") != std::string::npos) return wait_cycles(argument);
    is_harness ? run_harness_kernel(name, argument)
               : run_user_kernel(name, first, buffer, factor, threads);
  };
  const double start_us = now_us + kLaunchUs;
  capturing ? capturing->push_back(launch) : launch();
  if (observer && !capturing) observer({start_us, now_us, name.c_str(), config});
  return CUDA_SUCCESS;
}

CUresult cuLaunchKernelEx(const CUlaunchConfig* config, CUfunction function, void** parameters,
                          void** extra) {
  return INTERCEPTED(cuLaunchKernelEx, {config, function, parameters, extra},
                     [&] { return launch_kernel(config, function, parameters); });
}

CUresult cuStreamBeginCapture(CUstream, CUstreamCaptureMode) {
  return capturing = new Graph, CUDA_SUCCESS;
}

CUresult cuStreamEndCapture(CUstream, CUgraph* graph) {
  *graph = CUgraph(capturing);
  capturing = nullptr;
  return CUDA_SUCCESS;
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec* exec, CUgraph graph, unsigned long long) {
  return handles++, *exec = CUgraphExec(new Graph(*(Graph*)graph)), CUDA_SUCCESS;
}

CUresult cuGraphLaunch(CUgraphExec exec, CUstream) {
  for (const auto& launch : *(Graph*)exec) launch();
  return CUDA_SUCCESS;
}

CUresult cuGraphDestroy(CUgraph graph) { return delete (Graph*)graph, CUDA_SUCCESS; }

CUresult cuGraphExecDestroy(CUgraphExec exec) {
  return handles--, delete (Graph*)exec, CUDA_SUCCESS;
}
