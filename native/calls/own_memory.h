#pragma once

#include <list>
#include <map>
#include <vector>

#include "../core/harness.h"

namespace kl::calls {

// The GPU memory that belongs to a call: what it has allocated, and its module's variables. A
// replay must find this memory as the call's first step did.
class OwnMemory {
 public:
  explicit OwnMemory(Harness& harness) : harness_(harness) {}
  OwnMemory(const OwnMemory&) = delete;
  // Frees what the call has not.
  ~OwnMemory();

  void add_allocation(uint64_t address, uint64_t size_bytes) { allocations_[address] = size_bytes; }
  void remove_allocation(uint64_t address) { allocations_.erase(address); }
  // `symbol` is the variable's address on the host, by which the runtime knows it.
  void add_variable(const void* symbol, uint64_t size_bytes) { variables_[symbol] = size_bytes; }
  // The sizes of the allocations, by address.
  const std::map<uint64_t, uint64_t>& allocations() const { return allocations_; }
  bool holds(uint64_t address) const;

  void save();
  // Drops the saved contents of the memory that has not changed since.
  void keep_changed();
  std::vector<kl_region> changed() const;
  // Queues the copies that put the saved contents back.
  void restore() const;

 private:
  struct Saved {
    kl_region region;
    DeviceMemory contents;
  };

  std::vector<kl_region> regions() const;

  Harness& harness_;
  std::map<uint64_t, uint64_t> allocations_;
  std::map<const void*, uint64_t> variables_;
  std::list<Saved> saved_;
};

}  // namespace kl::calls
