// Follows a program's calls to the driver, up to the launch that is to be captured.
#include <fcntl.h>

#include <set>
#include <unordered_map>

#include "../core/driver.h"
#include "../core/names.h"
#include "capture.h"
#include "cupti_library.h"
#include "outcome.h"

namespace kl::inject {
namespace {

struct Watcher {
  const std::string kernel = requested("KERNEL");
  uint64_t launches_left = uint64_t(requested_number("LAUNCH"));
  Allocations allocations;
  TensorMaps tensor_maps;

  // The capturing thread never unlocks this, which stops the other threads at their next call.
  std::mutex turn;
  std::unordered_map<std::string, std::string> names;
  std::set<std::string> listed;

  std::mutex modules;
  std::optional<Variables> variables;
};

// Never destroyed, since the program's own destructors may still call the driver.
Watcher* watcher;
thread_local bool is_inside = false;
thread_local Capture* capture = nullptr;

void list(const std::string& name, const char* how) {
  const std::string line = name + "\t" + how + "\n";
  if (watcher->listed.insert(line).second) File(path_of("launched.txt"), "a").write(line);
}

const std::string& name_of(const char* symbol) {
  const auto [place, is_new] = watcher->names.try_emplace(symbol);
  if (is_new) place->second = qualified_name_in(demangled(symbol));
  return place->second;
}

void before_launch(const CUpti_CallbackData& call, Launch launch) {
  const bool is_per_thread = std::strstr(call.functionName, "_ptsz") != nullptr;
  if (is_per_thread && !launch.config.hStream) launch.config.hStream = CU_STREAM_PER_THREAD;
  std::unique_lock turn(watcher->turn);
  const std::string& name = name_of(call.symbolName ? call.symbolName : symbol_of(launch.function));
  const bool is_wanted = name == watcher->kernel;
  if (is_wanted && is_recorded_into_graph(launch)) return list(name, "graph");
  list(name, "stream");
  if (!is_wanted || --watcher->launches_left != 0) return;
  // Another process of the command may be first.
  if (open(path_of("claimed").c_str(), O_CREAT | O_EXCL | O_CLOEXEC, 0600) < 0) return;
  turn.release();
  loaded(launch.function);
  const auto variables = [] {
    const std::lock_guard lock(watcher->modules);
    return watcher->variables;
  }();
  capture = new Capture(launch, watcher->allocations, variables, watcher->tensor_maps);
}

template <class Parameters>
Launch launch_of(const Parameters& given, void** extra, std::vector<CUlaunchAttribute> attributes) {
  const CUlaunchConfig config{
      given.gridDimX,  given.gridDimY,       given.gridDimZ, given.blockDimX, given.blockDimY,
      given.blockDimZ, given.sharedMemBytes, given.hStream,  nullptr,         0};
  return {given.f, config, std::move(attributes), given.kernelParams, extra};
}

void add(uint64_t address, uint64_t size_bytes, const char* kind) {
  watcher->allocations.add({address, size_bytes, kind});
}

void remove(uint64_t address, uint64_t size_bytes = 1) {
  const std::lock_guard turn(watcher->turn);
  watcher->allocations.remove(address, size_bytes);
}

template <class Parameters>
void add_tensor_map(const Parameters& given) {
  const std::lock_guard turn(watcher->turn);
  watcher->tensor_maps[bytes_of_map(given.tensorMap)] =
      tensor_extent(given.globalAddress, given.tensorDataType, given.tensorRank, given.globalDim,
                    given.globalStrides, given.interleave);
}

// What the map that this thread is giving another address covered before.
thread_local uint64_t moved_map_bytes = 0;

void before_moving(const CUtensorMap* map) {
  const std::lock_guard turn(watcher->turn);
  const auto known = watcher->tensor_maps.find(bytes_of_map(map));
  moved_map_bytes = known == watcher->tensor_maps.end() ? 0 : known->second.size_bytes;
}

void after_moving(const CUtensorMap* map, const void* address) {
  const std::lock_guard turn(watcher->turn);
  watcher->tensor_maps[bytes_of_map(map)] = {uint64_t(address), moved_map_bytes};
}

struct Handler {
  CUpti_ApiCallbackSite site;
  std::function<void(const CUpti_CallbackData&)> handle;
};

std::unordered_multimap<CUpti_CallbackId, Handler> make_handlers() {
  std::unordered_multimap<CUpti_CallbackId, Handler> handlers;
#define KL_ON(site, name, ...)                                                            \
  handlers.emplace(CUPTI_DRIVER_TRACE_CBID_##name,                                        \
                   Handler{CUPTI_API_##site, [](const CUpti_CallbackData& call) {         \
                             [[maybe_unused]] const auto& given =                         \
                                 *static_cast<const name##_params*>(call.functionParams); \
                             __VA_ARGS__;                                                 \
                           }})
#define KL_ON_BOTH(site, name, ...) \
  KL_ON(site, name, __VA_ARGS__);   \
  KL_ON(site, name##_ptsz, __VA_ARGS__)

  KL_ON_BOTH(ENTER, cuLaunchKernel, before_launch(call, launch_of(given, given.extra, {})));
  KL_ON_BOTH(ENTER, cuLaunchCooperativeKernel, {
    CUlaunchAttribute cooperative{};
    cooperative.id = CU_LAUNCH_ATTRIBUTE_COOPERATIVE;
    cooperative.value.cooperative = 1;
    before_launch(call, launch_of(given, nullptr, {cooperative}));
  });
  KL_ON_BOTH(ENTER, cuLaunchKernelEx, {
    const CUlaunchConfig& config = *given.config;
    const std::vector attributes(config.attrs, config.attrs + config.numAttrs);
    before_launch(call, {given.f, config, attributes, given.kernelParams, given.extra});
  });
  KL_ON(EXIT, cuGraphAddKernelNode_v2, {
    const std::lock_guard turn(watcher->turn);
    const CUfunction function = given.nodeParams->func;
    list(name_of(symbol_of(function ? function : CUfunction(given.nodeParams->kern))), "graph");
  });

  KL_ON(EXIT, cuMemAlloc_v2, add(*given.dptr, given.bytesize, "device"));
  KL_ON(EXIT, cuMemAllocPitch_v2, add(*given.dptr, *given.pPitch * given.Height, "device"));
  KL_ON_BOTH(EXIT, cuMemAllocAsync, add(*given.dptr, given.bytesize, "device"));
  KL_ON_BOTH(EXIT, cuMemAllocFromPoolAsync, add(*given.dptr, given.bytesize, "device"));
  KL_ON(EXIT, cuMemMap, add(given.ptr, given.size, "virtual"));
  KL_ON(EXIT, cuMemAllocManaged, add(*given.dptr, given.bytesize, "managed"));
  KL_ON(EXIT, cuMemHostAlloc, add(uint64_t(*given.pp), given.bytesize, "pinned"));
  KL_ON(EXIT, cuMemAllocHost_v2, add(uint64_t(*given.pp), given.bytesize, "pinned"));
  KL_ON(EXIT, cuMemHostRegister_v2, add(uint64_t(given.p), given.bytesize, "pinned"));

  KL_ON(EXIT, cuTensorMapEncodeTiled, add_tensor_map(given));
  KL_ON(EXIT, cuTensorMapEncodeIm2col, add_tensor_map(given));
  KL_ON(ENTER, cuTensorMapReplaceAddress, before_moving(given.tensorMap));
  KL_ON(EXIT, cuTensorMapReplaceAddress, after_moving(given.tensorMap, given.globalAddress));

  KL_ON(ENTER, cuMemFree_v2, remove(given.dptr));
  KL_ON_BOTH(ENTER, cuMemFreeAsync, remove(given.dptr));
  KL_ON(ENTER, cuMemUnmap, remove(given.ptr, given.size));
  KL_ON(ENTER, cuMemFreeHost, remove(uint64_t(given.p)));
  KL_ON(ENTER, cuMemHostUnregister, remove(uint64_t(given.p)));
#undef KL_ON_BOTH
#undef KL_ON
  return handlers;
}

const auto& handlers = *new auto(make_handlers());

void on_module(const CUpti_ResourceData& resource) {
  const auto& module = *static_cast<const CUpti_ModuleResourceData*>(resource.resourceDescriptor);
  auto found = variables_in({module.pCubin, module.cubinSize}, watcher->kernel);
  if (!found) return;
  // Several modules may define the kernel, so their variables are merged. Looking up another
  // module's variable merely fails.
  const std::lock_guard lock(watcher->modules);
  if (watcher->variables) found->merge(*watcher->variables);
  watcher->variables = found;
}

void on_call(CUpti_CallbackId id, const CUpti_CallbackData& call) {
  const bool is_exit = call.callbackSite == CUPTI_API_EXIT;
  const CUresult result =
      is_exit ? *static_cast<CUresult*>(call.functionReturnValue) : CUDA_SUCCESS;
  if (capture && is_exit && std::strncmp(call.functionName, "cuLaunch", 8) == 0) {
    capture->finish(result);
  }
  if (capture || result != CUDA_SUCCESS) return;
  for (auto [each, end] = handlers.equal_range(id); each != end; ++each) {
    if (each->second.site == call.callbackSite) each->second.handle(call);
  }
}

void CUPTIAPI on_callback(void*, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                          const void* data) {
  or_end([&] {
    // Asking about a kernel can load its module, which calls this callback again.
    if (domain == CUPTI_CB_DOMAIN_RESOURCE) {
      return on_module(*static_cast<const CUpti_ResourceData*>(data));
    }
    if (std::exchange(is_inside, true)) return;
    on_call(id, *static_cast<const CUpti_CallbackData*>(data));
    is_inside = false;
  });
}

}  // namespace

void watch_for_launch() {
  watcher = new Watcher;
  CUpti_SubscriberHandle subscriber;
  KL_CUPTI(cuptiSubscribe, &subscriber, on_callback, nullptr);
  KL_CUPTI(cuptiEnableCallback, 1, subscriber, CUPTI_CB_DOMAIN_RESOURCE,
           CUPTI_CBID_RESOURCE_MODULE_LOADED);
  for (const auto& [id, handler] : handlers) {
    KL_CUPTI(cuptiEnableCallback, 1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API, id);
  }
}

}  // namespace kl::inject
