#include "swaps.h"

#include <array>
#include <mutex>
#include <optional>
#include <vector>

#include "../core/driver.h"
#include "../core/json.h"
#include "../core/library.h"
#include "../core/names.h"
#include "../core/runtime_types.h"
#include "imports.h"

namespace kl::swaps {
namespace {

// The runtime's errors have the numbers of the driver's.
using runtime_types::Dim3;
using runtime_types::LaunchConfig;

struct Choice {
  // Null if the extension's own kernel runs.
  CUfunction replacement = nullptr;
  Owned<CUmodule> module{driver().cuModuleUnload};
  std::string library, symbol;
  bool is_listed = false;
};

// What the host code has done with a kernel besides launching it. This outlasts an edit.
struct Use {
  std::map<int, int> attributes;
  std::optional<int> cache_configuration;
  bool is_queried = false;
};

// A backward pass launches from another thread. The maps' keys are the kernels' host addresses.
std::mutex mutex;
std::map<const void*, Choice>& choices = *new std::map<const void*, Choice>;
std::map<const void*, Use> uses;
std::vector<Json> launches;
std::optional<Error> error;
std::optional<Library> runtime;
kl_choose_kernel choose_kernel;

template <class... Arguments>
CUresult call_driver(const char* name, Arguments... arguments) {
  static const Library library("libcuda.so.1", "KL_NO_DRIVER");
  return CUresult(call_in(library, name, arguments...));
}

void configure(CUfunction function, const Use& use) {
  for (const auto& [attribute, value] : use.attributes) {
    KL_CALL(cuFuncSetAttribute, function, CUfunction_attribute(attribute), value);
  }
  if (use.cache_configuration) {
    call_driver("cuFuncSetCacheConfig", function, *use.cache_configuration);
  }
}

Choice choose(const void* kernel) {
  CUfunction own;
  const char* symbol;
  Dl_info place{};
  kl::check(CUresult(call_in(*runtime, "cudaGetFuncBySymbol", &own, kernel)), "the launch");
  kl::check(call_driver("cuFuncGetName", &symbol, own), "cuFuncGetName");
  dladdr(kernel, &place);
  Choice choice;
  choice.library = place.dli_fname ? place.dli_fname : "";
  choice.symbol = symbol;
  const std::string signature = demangled(symbol), name = qualified_name_in(signature);
  const kl_first_launch first{choice.library.c_str(), symbol, signature.c_str(), name.c_str(),
                              uses[kernel].is_queried};
  kl_replacement given{};
  if (choose_kernel(&first, &given) != 0) throw Error("KL_REFUSED", signature);
  if (!given.binary) return choice;
  KL_CALL(cuModuleLoadData, choice.module.out(), given.binary);
  KL_CALL(cuModuleGetFunction, &choice.replacement, choice.module.get(), given.symbol);
  if (parameter_sizes_of(choice.replacement) != parameter_sizes_of(own)) {
    throw Error("KL_SWAP_DIFFERS", signature);
  }
  configure(choice.replacement, uses[kernel]);
  return choice;
}

// An error is kept for `check`, since code that launches with `<<<>>>` ignores the result.
template <class Body>
int guarded(Body body) {
  const std::lock_guard guard(mutex);
  try {
    if (!error) return body();
  } catch (const Error& thrown) {
    error = thrown;
  }
  return CUDA_ERROR_NOT_PERMITTED;
}

// `launch_own` launches the extension's own kernel.
template <class Own>
int launch(const void* kernel, const LaunchConfig& config, void** parameters, Own launch_own) {
  return guarded([&] {
    if (!choices.count(kernel)) choices.emplace(kernel, choose(kernel));
    Choice& choice = choices.at(kernel);
    const auto& [grid, block, shared_bytes, stream, attributes, attribute_count] = config;
    if (!std::exchange(choice.is_listed, true)) {
      launches.push_back(Object()
                             .set("library", choice.library)
                             .set("symbol", choice.symbol)
                             .set("grid", json_list(std::array{grid.x, grid.y, grid.z}))
                             .set("block", json_list(std::array{block.x, block.y, block.z}))
                             .set("sharedBytes", shared_bytes)
                             .json());
    }
    if (!choice.replacement) return launch_own();
    const CUlaunchConfig own{
        grid.x, grid.y,     grid.z,         block.x, block.y, block.z, unsigned(shared_bytes),
        stream, attributes, attribute_count};
    KL_CALL(cuLaunchKernelEx, &own, choice.replacement, parameters, nullptr);
    return 0;
  });
}

// Code that is built for a default stream in each thread means that one by null.
template <bool kIsPerThread>
CUstream stream_for(CUstream stream) {
  return kIsPerThread && !stream ? CU_STREAM_PER_THREAD : stream;
}

template <bool kIsPerThread, bool kIsCooperative>
int launch_plainly(const void* kernel, Dim3 grid, Dim3 block, void** parameters,
                   size_t shared_bytes, CUstream stream) {
  CUlaunchAttribute cooperative{};
  cooperative.id = CU_LAUNCH_ATTRIBUTE_COOPERATIVE;
  cooperative.value.cooperative = 1;
  stream = stream_for<kIsPerThread>(stream);
  const LaunchConfig config{grid, block, shared_bytes, stream, &cooperative, kIsCooperative};
  return launch(kernel, config, parameters, [&] {
    const char* name = kIsCooperative ? "cudaLaunchCooperativeKernel" : "cudaLaunchKernel";
    return call_in(*runtime, name, kernel, grid, block, parameters, shared_bytes, stream);
  });
}

template <bool kIsPerThread>
int launch_with_attributes(const LaunchConfig* given, const void* kernel, void** parameters) {
  LaunchConfig config = *given;
  config.stream = stream_for<kIsPerThread>(config.stream);
  return launch(kernel, config, parameters, [&] {
    return call_in(*runtime, "cudaLaunchKernelExC", &config, kernel, parameters);
  });
}

// From CUDA 13 on, `<<<>>>` asks for a handle and launches that. The address serves as the handle.
int get_kernel(const void** handle, const void* kernel) { return *handle = kernel, 0; }

// Passes a setting on to the runtime, and keeps it for the kernel's replacements.
template <class Keep, class... Values>
int set(const char* name, const void* kernel, Keep keep, Values... values) {
  return guarded([&] {
    const int result = call_in(*runtime, name, kernel, values...);
    if (result != 0) return result;
    keep(uses[kernel]);
    const auto choice = choices.find(kernel);
    if (choice != choices.end() && choice->second.replacement) {
      configure(choice->second.replacement, uses[kernel]);
    }
    return 0;
  });
}

int set_attribute(const void* kernel, int attribute, int value) {
  const auto keep = [&](Use& use) { use.attributes[attribute] = value; };
  return set("cudaFuncSetAttribute", kernel, keep, attribute, value);
}

int set_cache_configuration(const void* kernel, int configuration) {
  const auto keep = [&](Use& use) { use.cache_configuration = configuration; };
  return set("cudaFuncSetCacheConfig", kernel, keep, configuration);
}

constexpr const char* kQueries[] = {"cudaFuncGetAttributes",
                                    "cudaOccupancyMaxActiveBlocksPerMultiprocessor",
                                    "cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags",
                                    "cudaOccupancyAvailableDynamicSMemPerBlock",
                                    "cudaOccupancyMaxActiveClusters",
                                    "cudaOccupancyMaxPotentialClusterSize"};

// Each query takes the kernel second, and at most three more integers or pointers.
template <size_t kIndex>
int query(void* answer, const void* kernel, size_t first, size_t second, size_t third) {
  return guarded([&] {
    if (!std::exchange(uses[kernel].is_queried, true)) choices.erase(kernel);
    return call_in(*runtime, kQueries[kIndex], answer, kernel, first, second, third);
  });
}

template <class Function>
void* address_of(Function* function) {
  return reinterpret_cast<void*>(function);
}

template <size_t... kIndices>
std::map<std::string, void*> replacements(std::index_sequence<kIndices...>) {
  return {{"__cudaGetKernel", address_of(get_kernel)},
          {"__cudaLaunchKernel", address_of(launch_plainly<false, false>)},
          {"__cudaLaunchKernel_ptsz", address_of(launch_plainly<true, false>)},
          {"cudaLaunchKernel", address_of(launch_plainly<false, false>)},
          {"cudaLaunchKernel_ptsz", address_of(launch_plainly<true, false>)},
          {"cudaLaunchCooperativeKernel", address_of(launch_plainly<false, true>)},
          {"cudaLaunchCooperativeKernel_ptsz", address_of(launch_plainly<true, true>)},
          {"cudaLaunchKernelExC", address_of(launch_with_attributes<false>)},
          {"cudaLaunchKernelExC_ptsz", address_of(launch_with_attributes<true>)},
          {"cudaFuncSetAttribute", address_of(set_attribute)},
          {"cudaFuncSetCacheConfig", address_of(set_cache_configuration)},
          {kQueries[kIndices], address_of(query<kIndices>)}...};
}

}  // namespace

void watch(const char* path, kl_choose_kernel choose) {
  const std::lock_guard guard(mutex);
  void* library = dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
  if (!library) throw Error("KL_INTERNAL", std::string(path) + " is not loaded");
  // A search from the library finds the runtime that it was linked with.
  if (!runtime) runtime.emplace(path, "KL_INTERNAL", RTLD_LAZY | RTLD_NOLOAD);
  choose_kernel = choose;
  redirect_imports(library, replacements(std::make_index_sequence<std::size(kQueries)>()));
}

void reset() {
  const std::lock_guard guard(mutex);
  // A replacement may still be running.
  if (!choices.empty()) driver().cuCtxSynchronize();
  choices.clear();
  launches.clear();
}

void check() {
  const std::lock_guard guard(mutex);
  if (const auto thrown = std::exchange(error, std::nullopt)) throw *thrown;
}

std::string take_launches() {
  const std::lock_guard guard(mutex);
  for (auto& [kernel, choice] : choices) choice.is_listed = false;
  return json_list(std::exchange(launches, {})).text;
}

}  // namespace kl::swaps
