// The tensor maps that a program has encoded. A map is opaque, so what it covers is known only from
// the arguments that it was encoded with.
#pragma once

#include <cstdint>
#include <iterator>
#include <map>
#include <string>

namespace kl {

constexpr size_t kTensorMapBytes = 128;

struct TensorExtent {
  uint64_t address;
  // From the address to the end of the last element, or 0 if that is not known.
  uint64_t size_bytes;
};

// `type` is a CUtensorMapDataType. `strides` are in bytes, and leave out the first dimension.
inline TensorExtent tensor_extent(const void* address, int type, uint32_t rank,
                                  const uint64_t* sizes, const uint64_t* strides, int interleave) {
  constexpr uint64_t kBits[] = {8, 16, 32, 32, 64, 64, 16, 32, 64, 16, 32, 32, 32, 4, 4, 6};
  if (interleave != 0 || size_t(type) >= std::size(kBits)) return {uint64_t(address), 0};
  uint64_t size_bytes = (sizes[0] * kBits[type] + 7) / 8;
  for (uint32_t i = 1; i < rank; i++) size_bytes += (sizes[i] - 1) * strides[i - 1];
  return {uint64_t(address), size_bytes};
}

// The extent of each map, by the map's bytes.
using TensorMaps = std::map<std::string, TensorExtent>;

inline std::string bytes_of_map(const void* map) {
  return {static_cast<const char*>(map), kTensorMapBytes};
}

}  // namespace kl
