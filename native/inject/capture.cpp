#include "capture.h"

#include <link.h>

#include <algorithm>
#include <array>
#include <chrono>

#include "../core/driver.h"
#include "../core/library.h"
#include "../core/names.h"
#include "outcome.h"

namespace kl::inject {
namespace {

constexpr int kMaxReruns = 3;
constexpr std::chrono::seconds kRerunBudget(1);
// CU_LAUNCH_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT, which older headers lack.
constexpr int kCarveoutAttribute = 14;

// The driver calls that only capturing needs. Some are newer than CUDA 12.0's headers.
struct Queries {
  CUresult (*cuKernelGetFunction)(CUfunction*, CUkernel);
  CUresult (*cuFuncGetName)(const char**, CUfunction);
  CUresult (*cuFuncGetParamInfo)(CUfunction, size_t, size_t*, size_t*);
  decltype(&::cuMemGetAddressRange) cuMemGetAddressRange_v2;
  decltype(&::cuFuncGetModule) cuFuncGetModule;
  decltype(&::cuFuncGetAttribute) cuFuncGetAttribute;
  decltype(&::cuPointerGetAttribute) cuPointerGetAttribute;
  decltype(&::cuStreamIsCapturing) cuStreamIsCapturing;
};

const Queries& queries() {
  static const Queries loaded = [] {
    const Library library("libcuda.so.1", "KL_NO_DRIVER");
    Queries functions{};
    if (!library.try_bind(functions.cuFuncGetParamInfo, "cuFuncGetParamInfo")) {
      throw Error("KL_CAPTURE_NEEDS_12_4", "");
    }
#define KL_BIND(name) library.bind(functions.name, #name)
    KL_BIND(cuKernelGetFunction);
    KL_BIND(cuFuncGetName);
    KL_BIND(cuMemGetAddressRange_v2);
    KL_BIND(cuFuncGetModule);
    KL_BIND(cuFuncGetAttribute);
    KL_BIND(cuPointerGetAttribute);
    KL_BIND(cuStreamIsCapturing);
#undef KL_BIND
    return functions;
  }();
  return loaded;
}

void add_variables(CUfunction function, const Variables& variables, Allocations& allocations) {
  CUmodule module;
  check(queries().cuFuncGetModule(&module, function), "cuFuncGetModule");
  for (const auto& [symbol, initial] : variables) {
    CUdeviceptr address;
    size_t size_bytes;
    if (driver().cuModuleGetGlobal(&address, &size_bytes, module, symbol.c_str())) continue;
    unsigned is_managed = 0;
    queries().cuPointerGetAttribute(&is_managed, CU_POINTER_ATTRIBUTE_IS_MANAGED, address);
    allocations.add({address, size_bytes, is_managed ? "managed" : "variable", symbol, initial});
  }
}

// Adds memory that no watched call allocated, such as a graph's, with the bounds that the driver
// reports.
void add_unseen(const std::string& parameter, Allocations& allocations) {
  for (uint64_t at = 0, word; at + sizeof word <= parameter.size(); at += sizeof word) {
    std::memcpy(&word, parameter.data() + at, sizeof word);
    CUdeviceptr start;
    size_t size_bytes;
    if (word >> 32 == 0 || allocations.holds(word) ||
        queries().cuMemGetAddressRange_v2(&start, &size_bytes, word)) {
      continue;
    }
    unsigned is_managed = 0, type = 0;
    queries().cuPointerGetAttribute(&is_managed, CU_POINTER_ATTRIBUTE_IS_MANAGED, word);
    queries().cuPointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, word);
    const bool is_host = type == CU_MEMORYTYPE_HOST;
    allocations.add({start, size_bytes, is_managed ? "managed" : is_host ? "pinned" : "virtual"});
  }
}

// These libraries hand out parts of larger blocks, and only they know those parts' bounds.
bool uses_caching_allocator() {
  const auto has_pool = [](dl_phdr_info* library, size_t, void*) {
    const auto is = [&](const char* name) {
      return std::strstr(library->dlpi_name, name) != nullptr;
    };
    const char* uncached = std::getenv("PYTORCH_NO_CUDA_MEMORY_CACHING");
    return int((is("libc10_cuda.") && !(uncached && *uncached == '1')) || is("/cupy/") ||
               is("/jaxlib/") || is("libtensorflow") || is("librmm"));
  };
  return dl_iterate_phdr(has_pool, nullptr) != 0;
}

std::string hex_of(const std::string& bytes) {
  std::string hex;
  for (const unsigned char byte : bytes) {
    for (const int shift : {4, 0}) hex += "0123456789abcdef"[byte >> shift & 15];
  }
  return hex;
}

}  // namespace

CUfunction loaded(CUfunction function) {
  CUfunction own;
  return queries().cuKernelGetFunction(&own, CUkernel(function)) == CUDA_SUCCESS ? own : function;
}

const char* symbol_of(CUfunction function) {
  const char* symbol = "";
  queries().cuFuncGetName(&symbol, loaded(function));
  return symbol;
}

bool is_recorded_into_graph(const Launch& launch) {
  CUstreamCaptureStatus status;
  check(queries().cuStreamIsCapturing(launch.config.hStream, &status), "cuStreamIsCapturing");
  return status != CU_STREAM_CAPTURE_STATUS_NONE;
}

Capture::Capture(const Launch& launch, Allocations& allocations,
                 const std::optional<Variables>& variables, const TensorMaps& tensor_maps)
    : launch_(launch), function_(loaded(launch.function)) {
  if (const CUresult earlier = driver().cuCtxSynchronize()) {
    const char* name = "an error";
    driver().cuGetErrorName(earlier, &name);
    throw Error("KL_EARLIER_FAULT", name);
  }
  read_parameters();
  read_attributes();
  if (variables && !variables->empty()) add_variables(function_, *variables, allocations);
  for (const std::string& parameter : parameters_) add_unseen(parameter, allocations);
  outcome_.set("signature", demangled(symbol_of(function_)))
      .set("hasVariables", variables.has_value())
      .set("isSuballocated", uses_caching_allocator());
  snapshot_.emplace(allocations.all(), tensor_maps, uint64_t(requested_number("MAX_BYTES")));
  snapshot_->save_inputs(parameters_);
  std::vector<Json> maps;
  for (const auto& [bytes, extent] : snapshot_->reached_maps()) {
    Object map;
    map.set("hex", hex_of(bytes)).set("address", std::to_string(extent.address));
    maps.push_back(map.set("sizeBytes", extent.size_bytes).json());
  }
  outcome_.set("tensorMaps", json_list(maps));
}

void Capture::read_parameters() {
  const char* buffer = nullptr;
  for (void** item = launch_.extra; item && *item != CU_LAUNCH_PARAM_END; item += 2) {
    if (*item == CU_LAUNCH_PARAM_BUFFER_POINTER) buffer = static_cast<const char*>(item[1]);
  }
  std::vector<std::string> hexes;
  for (size_t i = 0, offset, size_bytes;
       (launch_.parameters || buffer) &&
       queries().cuFuncGetParamInfo(function_, i, &offset, &size_bytes) == CUDA_SUCCESS;
       i++) {
    const char* bytes = buffer ? buffer + offset : static_cast<const char*>(launch_.parameters[i]);
    hexes.push_back(hex_of(parameters_.emplace_back(bytes, size_bytes)));
  }
  outcome_.set("parameters", json_list(hexes));
}

void Capture::read_attributes() {
  const auto of_function = [&](CUfunction_attribute attribute, int otherwise) {
    int value;
    return queries().cuFuncGetAttribute(&value, attribute, function_) ? otherwise : value;
  };
  int carveout = of_function(CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT, -1);
  std::array<int, 3> cluster = {of_function(CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH, 0),
                                of_function(CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT, 0),
                                of_function(CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH, 0)};
  bool cooperative = false;
  std::vector<int> others;
  for (const CUlaunchAttribute& attribute : launch_.attributes) {
    const auto& value = attribute.value;
    if (attribute.id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION) {
      cluster = {int(value.clusterDim.x), int(value.clusterDim.y), int(value.clusterDim.z)};
    } else if (attribute.id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE) {
      cooperative = value.cooperative != 0;
    } else if (attribute.id == kCarveoutAttribute) {
      std::memcpy(&carveout, &value, sizeof carveout);
    } else {
      others.push_back(attribute.id);
    }
  }
  const CUlaunchConfig& config = launch_.config;
  if (cluster[0] > 0) outcome_.set("cluster", json_list(cluster));
  if (carveout >= 0) outcome_.set("carveoutPercent", carveout);
  outcome_.set("grid", json_list(std::array{config.gridDimX, config.gridDimY, config.gridDimZ}))
      .set("block", json_list(std::array{config.blockDimX, config.blockDimY, config.blockDimZ}))
      .set("sharedBytes", config.sharedMemBytes)
      .set("cooperative", cooperative)
      .set("otherAttributes", json_list(others));
}

// Launches again to learn whether the result repeats. This must be learnt from the program's own
// code, since a later edit might add a race.
void Capture::rerun() {
  std::vector<void*> pointers;
  for (std::string& parameter : parameters_) pointers.push_back(parameter.data());
  pointers.push_back(nullptr);
  CUlaunchConfig config = launch_.config;
  config.attrs = launch_.attributes.data();
  config.numAttrs = unsigned(launch_.attributes.size());
  const auto deadline = std::chrono::steady_clock::now() + kRerunBudget;
  for (int count = 0; count < kMaxReruns && std::chrono::steady_clock::now() < deadline; count++) {
    snapshot_->restore_inputs();
    const bool ran = !driver().cuLaunchKernelEx(&config, function_, pointers.data(), nullptr) &&
                     !driver().cuCtxSynchronize();
    if (!ran || snapshot_->save_reruns()) return;
  }
}

void Capture::finish(CUresult launched) {
  // A launch that fails is kept without a result, so that its replay can show why.
  const bool has_result = launched == CUDA_SUCCESS && driver().cuCtxSynchronize() == CUDA_SUCCESS;
  if (has_result) snapshot_->save_results();
  // No rerun if some memory was not saved, since it cannot be restored and the host may be waiting
  // on it.
  if (has_result && snapshot_->is_complete()) rerun();
  end_with(outcome_.set("hasResult", has_result).set("allocations", snapshot_->describe()).json());
}

}  // namespace kl::inject
