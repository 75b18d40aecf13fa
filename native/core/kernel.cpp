#include "kernel.h"

namespace {

constexpr unsigned kPortableClusterBlocks = 8;

}  // namespace

kl_kernel::kl_kernel(const void* cubin, const char* symbol) {
  KL_CALL(cuModuleLoadData, module_.out(), cubin);
  KL_CALL(cuModuleGetFunction, &function_, module_.get(), symbol);
}

kl_region kl_kernel::variable(const char* symbol) const {
  CUdeviceptr address;
  size_t size_bytes;
  KL_CALL(cuModuleGetGlobal, &address, &size_bytes, module_.get(), symbol);
  return {address, size_bytes};
}

void kl_kernel::allow_shared(uint32_t dynamic_bytes) const {
  if (dynamic_bytes == 0) return;
  KL_CALL(cuFuncSetAttribute, function_, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
          int(dynamic_bytes));
}

int kl_kernel::configure(const kl_launch& launch) {
  allow_shared(launch.shared_bytes);
  if (launch.carveout_percent >= 0) {
    KL_CALL(cuFuncSetAttribute, function_, CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT,
            launch.carveout_percent);
  }

  attributes_.clear();
  if (const unsigned blocks = launch.cluster[0] * launch.cluster[1] * launch.cluster[2]) {
    if (blocks > kPortableClusterBlocks) {
      KL_CALL(cuFuncSetAttribute, function_, CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED,
              1);
    }
    CUlaunchAttribute& cluster = attributes_.emplace_back();
    cluster.id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION;
    cluster.value.clusterDim = {launch.cluster[0], launch.cluster[1], launch.cluster[2]};
  }
  if (launch.cooperative) {
    CUlaunchAttribute& cooperative = attributes_.emplace_back();
    cooperative.id = CU_LAUNCH_ATTRIBUTE_COOPERATIVE;
    cooperative.value.cooperative = 1;
  }
  const auto& [grid, block] = std::pair(launch.grid, launch.block);
  config_ = {grid[0],
             grid[1],
             grid[2],
             block[0],
             block[1],
             block[2],
             launch.shared_bytes,
             nullptr,
             attributes_.data(),
             unsigned(attributes_.size())};

  parameters_ = kl::Parameters(launch.parameters);

  int blocks_per_sm;
  KL_CALL(cuOccupancyMaxActiveBlocksPerMultiprocessor, &blocks_per_sm, function_,
          int(block[0] * block[1] * block[2]), launch.shared_bytes);
  return blocks_per_sm;
}

void kl_kernel::enqueue(CUstream stream) {
  config_.hStream = stream;
  KL_CALL(cuLaunchKernelEx, &config_, function_, parameters_.pointers(), nullptr);
}
