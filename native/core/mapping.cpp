#include "mapping.h"

#include <algorithm>

#include "error.h"

namespace {

// The blocks in which the driver takes addresses from the system.
constexpr uint64_t kBlockBytes = 32 << 20;

// The regions widened to whole pages, and joined where they then touch.
std::vector<kl_region> spans_of(std::vector<kl_region> regions, uint64_t page_bytes) {
  std::sort(regions.begin(), regions.end(),
            [](const kl_region& a, const kl_region& b) { return a.address < b.address; });
  std::vector<kl_region> spans;
  for (const kl_region& region : regions) {
    const uint64_t start = region.address / page_bytes * page_bytes;
    const uint64_t end =
        (region.address + region.size_bytes + page_bytes - 1) / page_bytes * page_bytes;
    if (spans.empty() || start > spans.back().address + spans.back().size_bytes) {
      spans.push_back({start, 0});
    }
    spans.back().size_bytes = std::max(spans.back().size_bytes, end - spans.back().address);
  }
  return spans;
}

}  // namespace

bool kl_mapping::reserve(const std::vector<kl_region>& spans) {
  reserved_.clear();
  return std::all_of(spans.begin(), spans.end(), [&](const kl_region& span) {
    auto& owned = reserved_.emplace_back([span](CUdeviceptr start) {
      return kl::driver().cuMemAddressFree(start, span.size_bytes);
    });
    // The address is only a hint.
    return !kl::driver().cuMemAddressReserve(owned.out(), span.size_bytes, 0, span.address, 0) &&
           owned.get() == span.address;
  });
}

kl_mapping::kl_mapping(CUdevice device, const std::vector<kl_region>& regions) {
  CUmemAllocationProp properties{};
  properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
  properties.location.id = device;
  size_t page_bytes;
  KL_CALL(cuMemGetAllocationGranularity, &page_bytes, &properties,
          CU_MEM_ALLOC_GRANULARITY_MINIMUM);
  const std::vector<kl_region> spans = spans_of(regions, page_bytes);
  if (!reserve(spans_of(regions, kBlockBytes)) && !reserve(spans)) {
    throw kl::Error("KL_ADDRESS_TAKEN", "The capture's addresses are in use");
  }
  for (const kl_region& span : spans) {
    // The mapping keeps the memory alive.
    kl::Owned<CUmemGenericAllocationHandle> memory(kl::driver().cuMemRelease);
    KL_CALL(cuMemCreate, memory.out(), span.size_bytes, &properties, 0);
    KL_CALL(cuMemMap, span.address, span.size_bytes, 0, memory.get(), 0);
    auto& owned = mapped_.emplace_back(
        [span](CUdeviceptr start) { return kl::driver().cuMemUnmap(start, span.size_bytes); });
    *owned.out() = span.address;
    const CUmemAccessDesc access{properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    KL_CALL(cuMemSetAccess, span.address, span.size_bytes, &access, 1);
  }
}
