#include "recorded_call.h"

#include <memory>

#include "../core/names.h"

namespace kl::calls {
namespace {

// Thrown to end a call early without an error.
struct Finished {};

CUfunction own_function_of(const void* address) {
  CUfunction function;
  require_runtime("cudaGetFuncBySymbol", &function, address);
  return function;
}

std::string symbol_of(CUfunction function) {
  const char* symbol;
  require_driver("cuFuncGetName", &symbol, function);
  return symbol;
}

Object describe(const Launch& launch, const std::string& symbol, CUfunction function) {
  Object description;
  bool cooperative = false;
  for (const auto& attribute : launch.attributes) {
    const auto& [x, y, z] = attribute.value.clusterDim;
    if (attribute.id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION) {
      description.set("cluster", json_list(Sizes{x, y, z}));
    }
    cooperative |= attribute.id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE && attribute.value.cooperative;
  }
  int blocks_per_sm = 0;
  const auto& [x, y, z] = launch.block;
  driver().cuOccupancyMaxActiveBlocksPerMultiprocessor(&blocks_per_sm, function, int(x * y * z),
                                                       launch.shared_bytes);
  description.set("symbol", symbol)
      .set("qualifiedName", qualified_name_in(demangled(symbol.c_str())))
      .set("grid", json_list(launch.grid))
      .set("block", json_list(launch.block))
      .set("sharedBytes", launch.shared_bytes)
      .set("cooperative", cooperative)
      .set("blocksPerSm", blocks_per_sm);
  return Object().set("name", demangled(symbol.c_str())).set("launch", description.json());
}

Json describe(uint64_t address, uint64_t size_bytes) {
  return Object().set("address", std::to_string(address)).set("sizeBytes", size_bytes).json();
}

}  // namespace

RecordedCall::RecordedCall(kl_gpu& gpu, Setup setup)
    : memory(gpu.harness()), gpu_(gpu), setup_(std::move(setup)), parameters_(setup_.parameters) {
  load_runtime(setup_.runtime);
  if (!driver().cuFuncGetParamInfo) throw Error("KL_CALL_NEEDS_12_4", "");
}

RecordedCall::~RecordedCall() {
  try {
    unload();
  } catch (const Error&) {
    // After a fault every call of the driver fails, and the process is about to end.
  }
}

void RecordedCall::unload() {
  request_.is_recorded = false;
  steps_ = {};
  // The destructors of a function that was abandoned might find its variables half changed.
  if (library_ && !is_abandoned_) enter([&] { dlclose(library_); });
  for (const auto& release : releases_) release();
}

void RecordedCall::enter(const std::function<void()>& users_code) {
  thread_ = std::this_thread::get_id();
  active_ = this;
  if (setjmp(abandon_) == 0) users_code();
  active_ = nullptr;
}

// An error code would let the function go on, or end the process. An exception cannot pass through
// code that is declared not to throw, and so a jump leaves the function.
int RecordedCall::intercept(const std::function<int()>& handle) {
  if (std::this_thread::get_id() != thread_) {
    error_.emplace("KL_CALL_UNSUPPORTED", "CUDA from another thread");
    return CUDA_ERROR_NOT_PERMITTED;
  }
  try {
    return handle();
  } catch (const Error& error) {
    error_ = error;
  } catch (const Finished&) {
  }
  is_abandoned_ = true;
  std::longjmp(abandon_, 1);
}

Json RecordedCall::run(const Request& request) {
  if (is_abandoned_) throw Error("KL_INTERNAL", "A call that was abandoned cannot run again");
  request_ = request;
  steps_ = {};
  ordering = {};
  descriptions_.clear();
  gpu_.harness().synchronize();
  enter([&] {
    // Loading runs the constructors of the user's global variables.
    for (const std::string& path : setup_.packages) {
      if (!dlopen(path.c_str(), RTLD_LAZY))
        return void(error_.emplace("KL_CALL_NOT_LOADED", dlerror()));
    }
    if (!library_) library_ = dlopen(setup_.library.c_str(), RTLD_LAZY | RTLD_LOCAL);
    if (!library_) return void(error_.emplace("KL_CALL_NOT_LOADED", dlerror()));
    const auto function =
        reinterpret_cast<const char* (*)(void* const*, void*)>(dlsym(library_, "kl_call_run"));
    const char* failure = function(parameters_.pointers(), gpu_.harness().stream());
    if (failure) error_.emplace("KL_CALL_FAILED", failure);
  });
  try {
    KL_CALL(cuCtxSynchronize);
    if (request.is_recorded && !error_) memory.keep_changed();
  } catch (const Error& fault) {
    error_ = fault;
  }

  std::vector<Json> maps, allocations, restored;
  for (const auto& [bytes, extent] : tensor_maps) {
    maps.push_back(describe(extent.address, extent.size_bytes));
  }
  for (const auto& [address, size_bytes] : memory.allocations()) {
    allocations.push_back(describe(address, size_bytes));
  }
  for (const kl_region& region : memory.changed()) {
    restored.push_back(describe(region.address, region.size_bytes));
  }
  Object outcome;
  if (error_) {
    outcome.set("error",
                Object().set("code", error_->code()).set("message", error_->what()).json());
  }
  return outcome.set("steps", json_list(descriptions_))
      .set("tensorMaps", json_list(maps))
      .set("allocations", json_list(allocations))
      .set("restored", json_list(restored))
      .json();
}

void RecordedCall::run_or_throw() {
  run({});
  if (error_) throw *error_;
}

CUfunction RecordedCall::function_of(const void* address) const {
  const CUfunction own = own_function_of(address);
  const auto swap = setup_.swaps.find(symbol_of(own));
  return swap == setup_.swaps.end() ? own : swap->second;
}

void RecordedCall::launch(const void* address, Launch launch) {
  const CUfunction own = own_function_of(address), function = function_of(address);
  const std::string symbol = symbol_of(own);
  const std::vector<size_t> sizes = parameter_sizes_of(function);
  const bool is_current = setup_.swaps.count(symbol) == 0
                              ? !setup_.current || setup_.current->count(symbol) > 0
                              : sizes == parameter_sizes_of(own);
  if (!is_current) throw Error("KL_CALL_OUTDATED", demangled(symbol.c_str()));

  const bool is_last = symbol == request_.last_kernel;
  for (size_t axis = 0; is_last && axis < 3; axis++) {
    launch.grid[axis] = std::min(launch.grid[axis], request_.most_blocks[axis]);
  }
  const auto parameters =
      std::make_shared<Parameters>(kl_parameters{launch.parameters, sizes.data(), sizes.size()});
  auto enqueue = [function, launch, parameters](CUstream stream) mutable {
    const auto& [grid, block] = std::pair(launch.grid, launch.block);
    const CUlaunchConfig config{grid[0],
                                grid[1],
                                grid[2],
                                block[0],
                                block[1],
                                block[2],
                                unsigned(launch.shared_bytes),
                                stream,
                                launch.attributes.data(),
                                unsigned(launch.attributes.size())};
    KL_CALL(cuLaunchKernelEx, &config, function, parameters->pointers(), nullptr);
  };
  before_step();
  add_step(describe(launch, symbol, function), launch.stream, enqueue);
  enqueue(launch.stream);
  if (is_last) throw Finished();
}

void RecordedCall::before_step() {
  if (request_.is_recorded && !has_steps()) memory.save();
}

void RecordedCall::add_step(const char* name, CUstream stream, Steps::Enqueue enqueue) {
  add_step(Object().set("name", name), stream, std::move(enqueue));
}

void RecordedCall::add_step(Object description, CUstream stream, Steps::Enqueue enqueue) {
  descriptions_.push_back(description.json());
  steps_.add(std::move(enqueue), ordering.add(stream_of(stream), steps_.size()));
}

void RecordedCall::release_later(std::function<void()> release) {
  request_.is_recorded ? releases_.push_back(std::move(release)) : release();
}

Stream RecordedCall::stream_of(CUstream handle) const {
  if (!handle || handle == CU_STREAM_LEGACY || handle == CU_STREAM_PER_THREAD) {
    return {nullptr, true};
  }
  unsigned flags;
  require_driver("cuStreamGetFlags", handle, &flags);
  return {handle, (flags & CU_STREAM_NON_BLOCKING) == 0};
}

}  // namespace kl::calls
