#include "own_memory.h"

#include <algorithm>

#include "libraries.h"

namespace kl::calls {

OwnMemory::~OwnMemory() {
  for (const auto& [address, size_bytes] : allocations_) driver().cuMemFree(address);
}

std::vector<kl_region> OwnMemory::regions() const {
  std::vector<kl_region> regions;
  for (const auto& [address, size_bytes] : allocations_) regions.push_back({address, size_bytes});
  for (const auto& [symbol, size_bytes] : variables_) {
    uint64_t address;
    // The device compiler drops a variable that no kernel uses. The user's code must not see that.
    if (call_runtime("cudaGetSymbolAddress", &address, symbol) != 0) {
      call_runtime("cudaGetLastError");
    } else if (size_bytes > 0) {
      regions.push_back({address, size_bytes});
    }
  }
  return regions;
}

bool OwnMemory::holds(uint64_t address) const {
  const std::vector<kl_region> all = regions();
  return std::any_of(all.begin(), all.end(), [&](kl_region region) {
    return address - region.address < region.size_bytes;
  });
}

void OwnMemory::save() {
  KL_CALL(cuCtxSynchronize);
  saved_.clear();
  for (const kl_region& region : regions()) {
    saved_.push_back({region, DeviceMemory(region.size_bytes)});
    harness_.copy(region, saved_.back().contents.region());
  }
  harness_.synchronize();
}

void OwnMemory::keep_changed() {
  saved_.remove_if([&](const Saved& saved) {
    return harness_.survey(saved.region, KL_INT8).digest ==
           harness_.survey(saved.contents.region(), KL_INT8).digest;
  });
}

std::vector<kl_region> OwnMemory::changed() const {
  std::vector<kl_region> regions;
  for (const Saved& saved : saved_) regions.push_back(saved.region);
  return regions;
}

void OwnMemory::restore() const {
  for (const Saved& saved : saved_) harness_.copy(saved.contents.region(), saved.region);
}

}  // namespace kl::calls
