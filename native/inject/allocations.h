// The memory that a program has from the driver.
#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

namespace kl::inject {

struct Allocation {
  uint64_t address, size_bytes;
  // device, virtual or variable, whose contents are saved, or pinned or managed, which are not.
  std::string kind;
  // For a variable, its symbol, and its contents when its module was loaded, unless they are large.
  std::string symbol{};
  std::optional<std::string> initial{};

  uint64_t end() const { return address + size_bytes; }
  bool is_saved() const { return kind == "device" || kind == "virtual" || kind == "variable"; }
};

class Allocations {
 public:
  // Replaces any allocation at these addresses, which must have been freed by some call.
  void add(const Allocation& allocation) {
    remove(allocation.address, allocation.size_bytes);
    const std::lock_guard lock(mutex_);
    if (allocation.size_bytes > 0) by_address_.insert_or_assign(allocation.address, allocation);
  }

  void remove(uint64_t address, uint64_t size_bytes = 1) {
    const std::lock_guard lock(mutex_);
    auto first = by_address_.lower_bound(address);
    if (first != by_address_.begin() && std::prev(first)->second.end() > address) --first;
    by_address_.erase(first, by_address_.lower_bound(address + size_bytes));
  }

  bool holds(uint64_t address) {
    const std::lock_guard lock(mutex_);
    const auto after = by_address_.upper_bound(address);
    return after != by_address_.begin() && address < std::prev(after)->second.end();
  }

  // All allocations, by address. Adjacent mappings are merged, since a buffer may span them.
  std::vector<Allocation> all() {
    const std::lock_guard lock(mutex_);
    std::vector<Allocation> list;
    for (const auto& [address, next] : by_address_) {
      const bool continues = !list.empty() && list.back().end() == address &&
                             list.back().kind == "virtual" && next.kind == "virtual";
      if (continues) {
        list.back().size_bytes += next.size_bytes;
      } else {
        list.push_back(next);
      }
    }
    return list;
  }

 private:
  std::mutex mutex_;
  std::map<uint64_t, Allocation> by_address_;
};

}  // namespace kl::inject
