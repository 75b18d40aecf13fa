// The functions that an instrumented copy of a kernel calls. extension/core/counts/instrumenting.ts
// puts their PTX into the kernel's module, and defines the variables. The flags and the order of
// the counters are those of extension/core/counts/layout.ts.
#include <stdint.h>

using Sum = unsigned long long;

extern "C" {
// The counters, in kStripes rows. Each SM adds to one row, so that few wait for the same address.
extern __device__ Sum kl_count_sums[];
// A hash table of the 2 MiB pages that were touched. Each slot has a bit for each sector that was
// read, and then one for each that was written.
extern __device__ uint32_t kl_count_pages[];
extern __device__ uint32_t kl_count_bits[];
extern __constant__ uint32_t kl_count_row_length, kl_count_slot_count;
}

namespace {

constexpr uint32_t kStripes = 64;
constexpr uint32_t kSectorBytes = 32, kPageSectors = 1 << 16, kPageWords = kPageSectors / 32;
constexpr uint32_t kPassBytes = 128;
constexpr uint32_t kMostProbes = 256;

enum Flag : uint32_t { kReads = 1, kWrites = 2, kIsMatrix = 4 };
enum Total : uint32_t { kReadSectors, kWrittenSectors, kOverflows, kUnreadableMaps };
enum Run : uint32_t { kWarps, kAbsentLanes };
enum Pattern : uint32_t {
  kSamples,
  kRequests,
  kSectors,
  kIdealSectors,
  kPasses,
  kIdealPasses,
  kLocal
};

__device__ uint32_t lane_id() {
  uint32_t lane;
  asm("mov.u32 %0, %%laneid;" : "=r"(lane));
  return lane;
}

__device__ uint32_t lanes_below() { return (1u << lane_id()) - 1; }
__device__ bool is_first_of(uint32_t lanes) { return (lanes & lanes_below()) == 0; }

__device__ void add(uint32_t counter, uint32_t amount) {
  uint32_t sm;
  asm("mov.u32 %0, %%smid;" : "=r"(sm));
  const Sum* sum = &kl_count_sums[sm % kStripes * kl_count_row_length + counter];
  // With atomicAdd, the compiler would add code that first sums over the warp.
  asm volatile("red.global.add.u64 [%0], %1;" ::"l"(__cvta_generic_to_global(sum)),
               "l"(Sum(amount)));
}

// The number of different keys among the lanes that are on.
__device__ uint32_t distinct(uint32_t warp, bool is_on, uint64_t key) {
  const uint32_t on = __ballot_sync(warp, is_on);
  const uint32_t same = __match_any_sync(warp, Sum(key));
  return __popc(__ballot_sync(warp, is_on && is_first_of(same & on)));
}

// Plain loads serve as tests here. L1 may give an old value, which costs only a needless atomic.
__device__ uint32_t* bits_of_page(uint32_t page) {
  const uint32_t tag = page + 1;
  uint32_t slot = __umulhi(tag * 2654435769u, kl_count_slot_count);
#pragma unroll 1
  for (uint32_t probe = 0; probe < kMostProbes; probe++) {
    uint32_t held = kl_count_pages[slot];
    if (held == 0) held = atomicCAS(&kl_count_pages[slot], 0, tag);
    if (held == 0 || held == tag) return &kl_count_bits[uint64_t(slot) * 2 * kPageWords];
    slot = slot + 1 == kl_count_slot_count ? 0 : slot + 1;
  }
  add(kOverflows, 1);
  return nullptr;
}

// Marks some of the 32 sectors that share a word with `sector`, and counts those that are new.
__device__ void mark(uint64_t sector, uint32_t mask, uint32_t flags) {
  uint32_t* bits = bits_of_page(uint32_t(sector / kPageSectors));
#pragma unroll 1
  for (uint32_t rest = bits ? flags & (kReads | kWrites) : 0; rest; rest &= rest - 1) {
    const uint32_t side = rest & kReads ? kReadSectors : kWrittenSectors;
    uint32_t* word = &bits[side * kPageWords + sector % kPageSectors / 32];
    if ((*word & mask) == mask) continue;
    if (const uint32_t added = mask & ~atomicOr(word, mask)) add(side, __popc(added));
  }
}

__device__ void mark_range(uint64_t address, uint64_t size_bytes, uint32_t flags) {
  const uint64_t end = (address + size_bytes + kSectorBytes - 1) / kSectorBytes;
#pragma unroll 1
  for (uint64_t sector = address / kSectorBytes; size_bytes > 0 && sector < end;) {
    const uint32_t count = min(end - sector, 32 - sector % 32);
    mark(sector, ~0u >> (32 - count) << sector % 32, flags);
    sector += count;
  }
}

__device__ void note_sectors(uint32_t warp, uint64_t address, uint32_t size_bytes,
                             uint32_t pattern) {
  const uint32_t sectors = distinct(warp, size_bytes > 0, address / kSectorBytes);
  const uint32_t on = __ballot_sync(warp, size_bytes > 0);
  if (size_bytes == 0 || !is_first_of(on)) return;
  add(pattern + kRequests, 1);
  add(pattern + kSectors, sectors);
  add(pattern + kIdealSectors,
      min(sectors, (__popc(on) * size_bytes + kSectorBytes - 1) / kSectorBytes));
}

// This lane's group, if the warp is cut into groups of `size` lanes.
__device__ uint32_t group_of(uint32_t size) {
  return size >= 32 ? ~0u : ((1u << size) - 1) << (lane_id() & -size);
}

// Shared memory serves 128 bytes in a pass, one word from each bank. So accesses of 8 bytes go in
// phases of 16 lanes, and those of 16 bytes in phases of 8. A phase takes as many passes as its
// busiest bank has words. Two phases of a load share one pass if they have no conflict, and if
// their lanes have the same addresses in pairs. These are the rules that Nsight Compute counts by.
__device__ void note_passes(uint32_t warp, uint32_t address, uint32_t size_bytes, uint32_t flags,
                            uint32_t pattern) {
  const bool is_on = size_bytes > 0;
  const uint32_t on = __ballot_sync(warp, is_on);
  if (on == 0) return;
  const uint32_t unit_bytes = max(__shfl_sync(warp, size_bytes, __ffs(on) - 1), 4u);
  const uint32_t unit_shift = __ffs(unit_bytes) - 1;
  const uint32_t same_unit = __match_any_sync(warp, address >> unit_shift) & on;
  const uint32_t same_bank = __match_any_sync(warp, address % kPassBytes >> unit_shift) & on;

  const uint32_t both_phases = group_of(2 * kPassBytes >> unit_shift);
  const auto meets_other_unit = [&](uint32_t lanes) {
    return (__ballot_sync(warp, is_on && (lanes & on & ~same_unit)) & both_phases) != 0;
  };
  const bool has_conflict = meets_other_unit(same_bank & both_phases);
  const bool differs_by_one = meets_other_unit(1u << (lane_id() ^ 1));
  const bool differs_by_two = meets_other_unit(1u << (lane_id() ^ 2));
  const bool shares_pass = flags == kReads && !has_conflict && !(differs_by_one && differs_by_two);
  const uint32_t phase = shares_pass ? both_phases : group_of(kPassBytes >> unit_shift);

  // Atomics on one word take turns. Other accesses to it are served together.
  const bool is_served = is_on && (flags == (kReads | kWrites) || is_first_of(same_unit & phase));
  const uint32_t turn = __popc(same_bank & phase & __ballot_sync(warp, is_served) & lanes_below());
  const uint32_t passes = distinct(warp, is_served, turn * 32 + __ffs(phase));
  if (!is_first_of(warp)) return;
  add(pattern + kPasses, passes);
  add(pattern + kIdealPasses, min(passes, (__popc(on) * unit_bytes + kPassBytes - 1) / kPassBytes));
}

// The fields of a tiled tensor map. NVIDIA does not document their places. They are those that
// ptxas writes for `tensormap.replace`, which are the same from sm_90a to sm_120a.
struct TensorMap {
  const uint32_t* words;

  __device__ uint64_t address() const { return words[0] | uint64_t(words[1]) << 32; }
  __device__ uint32_t element_bytes() const {
    // A hexadecimal digit for each type. It is 0 for the packed ones, of under a byte.
    return 0x0004428442884421ull >> (words[2] >> 7 & 15) * 4 & 15;
  }
  __device__ bool is_interleaved() const { return words[2] >> 11 & 3; }
  __device__ int64_t size(uint32_t axis) const { return int64_t(words[8 + axis]) + 1; }
  __device__ uint64_t stride_bytes(uint32_t axis) const {
    return (words[2 + axis] | uint64_t(words[7] >> (axis - 1) * 4 & 15) << 32) << 4;
  }
  __device__ uint32_t box(uint32_t axis) const {
    return (axis == 0 ? words[13] >> 24 : words[14] >> (axis - 1) * 8 & 255) + 1;
  }
  __device__ uint32_t step(uint32_t axis) const { return (words[13] >> axis * 3 & 7) + 1; }
};

}  // namespace

// In each function, a lane whose instruction is switched off by its guard passes 0 as `is_on` or
// `size_bytes`. A `pattern` of 0 means that the block is not among those whose patterns are
// sampled. The lanes are joined again at the end, since the kernel's next instruction may need them
// all.
#define KL_PROBE extern "C" __device__ __noinline__ void

KL_PROBE kl_count_run(uint32_t is_on, uint32_t run) {
  const uint32_t warp = __activemask();
  const uint32_t absent = 32 - __popc(__ballot_sync(warp, is_on));
  if (is_first_of(warp)) {
    add(run + kWarps, 1);
    if (absent) add(run + kAbsentLanes, absent);
  }
  __syncwarp(warp);
}

KL_PROBE kl_count_global(uint64_t address, uint32_t size_bytes, uint32_t flags, uint32_t pattern) {
  const uint32_t warp = __activemask();
  if (pattern) {
    if (is_first_of(warp)) add(pattern + kSamples, 1);
    note_sectors(warp, address, size_bytes, pattern);
  }
  // An access is aligned to its size, so it lies in one sector.
  const uint64_t sector = address / kSectorBytes;
  if (size_bytes) mark(sector, 1u << sector % 32, flags);
  __syncwarp(warp);
}

KL_PROBE kl_count_shared(uint32_t address, uint32_t size_bytes, uint32_t flags, uint32_t pattern) {
  const uint32_t warp = __activemask();
  if (is_first_of(warp)) add(pattern + kSamples, 1);
  note_passes(warp, address, size_bytes, flags, pattern);
  __syncwarp(warp);
}

KL_PROBE kl_count_generic(const void* address, uint32_t size_bytes, uint32_t flags,
                          uint32_t pattern) {
  const uint32_t warp = __activemask();
  kl_count_global(uint64_t(address), __isGlobal(address) ? size_bytes : 0, flags, pattern);
  if (pattern) {
    const uint32_t shared_bytes = __isShared(address) ? size_bytes : 0;
    note_passes(warp, uint32_t(__cvta_generic_to_shared(address)), shared_bytes, flags, pattern);
    if (__isLocal(address)) add(pattern + kLocal, size_bytes);
  }
  __syncwarp(warp);
}

KL_PROBE kl_count_range(const void* address, uint32_t size_bytes, uint32_t flags) {
  const uint32_t warp = __activemask();
  if (__isGlobal(address)) mark_range(uint64_t(address), size_bytes, flags);
  __syncwarp(warp);
}

// Marks the part of a box that lies inside its tensor. A `rank` of 0 switches the lane off.
KL_PROBE kl_count_box(const uint32_t* words, uint32_t rank, uint32_t flags, int32_t at0,
                      int32_t at1, int32_t at2, int32_t at3, int32_t at4) {
  const uint32_t warp = __activemask();
  const TensorMap map{words};
  if (rank > 0 && (map.element_bytes() == 0 || map.is_interleaved())) {
    add(kUnreadableMaps, 1);
  } else if (rank > 0) {
    const int64_t first = max(at0, 0), end = min(int64_t(at0) + map.box(0), map.size(0));
    // One byte for each axis after the first holds the row's place in the box.
    for (uint32_t places = 0, is_done = first >= end; !is_done;) {
      uint64_t address = map.address() + first * map.element_bytes();
      bool is_inside = true;
      is_done = true;
#pragma unroll 1
      for (uint32_t axis = 1; axis < rank; axis++) {
        const uint32_t shift = (axis - 1) * 8, place = places >> shift & 255;
        const int64_t at = int64_t(axis == 1   ? at1
                                   : axis == 2 ? at2
                                   : axis == 3 ? at3
                                               : at4) +
                           place;
        is_inside &= at >= 0 && at < map.size(axis);
        address += at * map.stride_bytes(axis);
        if (!is_done) continue;
        is_done = place + map.step(axis) >= map.box(axis);
        places += is_done ? -(place << shift) : map.step(axis) << shift;
      }
      if (is_inside) mark_range(address, (end - first) * map.element_bytes(), flags);
    }
  }
  __syncwarp(warp);
}

// Takes the place of vprintf.
extern "C" __device__ __noinline__ int kl_count_print(const char*, const void*) { return 0; }
