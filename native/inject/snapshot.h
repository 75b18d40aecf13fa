#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "../core/json.h"
#include "../core/tensor_maps.h"
#include "allocations.h"

namespace kl::inject {

// Saves the memory that a launch can reach to files: N.input, and N.result and N.rerun where those
// differ. The memory passes through the host a chunk at a time.
class Snapshot {
 public:
  // `known` is in order of address.
  Snapshot(std::vector<Allocation> known, const TensorMaps& maps, uint64_t max_bytes)
      : known_(std::move(known)), known_maps_(maps), max_bytes_(max_bytes) {}

  // Saves the variables, and all memory reachable from the parameters through aligned eight-byte
  // values.
  void save_inputs(const std::vector<std::string>& parameters);
  void save_results();
  void restore_inputs();
  // Whether a second launch gave other results than the first.
  bool save_reruns();

  // The tensor maps among the parameters and in the saved memory.
  const TensorMaps& reached_maps() const { return reached_maps_; }
  bool is_complete() const;
  Json describe() const;

 private:
  struct Entry {
    const Allocation* allocation;
    // For each entry that this one points to, the offset of the first such pointer.
    std::map<size_t, uint64_t> targets{};
    bool has_inner_pointer = false, is_initial = false, is_written = false, varies = false;
  };
  using Visit = std::function<bool(uint64_t offset, const std::string& chunk)>;

  size_t reach(const Allocation& allocation);
  void scan(const std::string& bytes, const std::function<void(uint64_t at, size_t entry)>& found);
  // Reads an entry in chunks. Stops and returns false as soon as `visit` returns false.
  bool read(size_t entry, const Visit& visit);
  void save(size_t entry, const char* stage, const Visit& visit = nullptr);
  bool equals(size_t entry, const char* stage);

  std::vector<Allocation> known_;
  const TensorMaps& known_maps_;
  TensorMaps reached_maps_;
  std::vector<Entry> entries_;
  std::map<uint64_t, size_t> entry_at_;
  std::string chunk_;
  uint64_t max_bytes_, saved_bytes_ = 0;
};

}  // namespace kl::inject
