#include "snapshot.h"

#include <algorithm>

#include "../core/driver.h"
#include "file.h"
#include "request.h"

namespace kl::inject {
namespace {

constexpr uint64_t kChunkBytes = 16 << 20;

File file_of(size_t entry, const char* stage, const char* mode) {
  return File(path_of(std::to_string(entry) + "." + stage), mode);
}

}  // namespace

size_t Snapshot::reach(const Allocation& allocation) {
  const auto [place, is_new] = entry_at_.try_emplace(allocation.address, entries_.size());
  if (is_new) entries_.push_back({&allocation});
  return place->second;
}

void Snapshot::scan(const std::string& bytes, const std::function<void(uint64_t, size_t)>& found) {
  if (known_.empty()) return;
  const uint64_t lowest = known_.front().address, span = known_.back().end() - lowest;
  for (uint64_t at = 0, word; at + sizeof word <= bytes.size(); at += sizeof word) {
    std::memcpy(&word, bytes.data() + at, sizeof word);
    if (word - lowest > span) continue;
    const Allocation& below = *std::prev(std::upper_bound(
        known_.begin(), known_.end(), word,
        [](uint64_t value, const Allocation& each) { return value < each.address; }));
    // An address just past the end may stand for that end.
    if (word > below.end()) continue;
    const size_t entry = reach(below);
    entries_[entry].has_inner_pointer |= word != below.address && word != below.end();
    // A tensor map begins with its address. If one did not, it would count as not recorded.
    if (const auto map = known_maps_.find(bytes.substr(at, kTensorMapBytes));
        map != known_maps_.end()) {
      reached_maps_.insert(*map);
    }
    found(at, entry);
  }
}

bool Snapshot::read(size_t entry, const Visit& visit) {
  const Allocation& allocation = *entries_[entry].allocation;
  for (uint64_t offset = 0; offset < allocation.size_bytes; offset += kChunkBytes) {
    chunk_.resize(std::min(kChunkBytes, allocation.size_bytes - offset));
    KL_CALL(cuMemcpyDtoHAsync, chunk_.data(), allocation.address + offset, chunk_.size(), nullptr);
    KL_CALL(cuCtxSynchronize);
    if (!visit(offset, chunk_)) return false;
  }
  return true;
}

void Snapshot::save(size_t entry, const char* stage, const Visit& visit) {
  saved_bytes_ += entries_[entry].allocation->size_bytes;
  if (saved_bytes_ > max_bytes_) throw Error("KL_CAPTURE_TOO_LARGE", std::to_string(saved_bytes_));
  const File file = file_of(entry, stage, "w");
  read(entry, [&](uint64_t offset, const std::string& chunk) {
    file.write(chunk);
    return !visit || visit(offset, chunk);
  });
}

bool Snapshot::equals(size_t entry, const char* stage) {
  const File file = file_of(entry, stage, "r");
  std::string saved;
  return read(entry, [&](uint64_t, const std::string& chunk) {
    saved.resize(chunk.size());
    file.read(saved);
    return saved == chunk;
  });
}

void Snapshot::save_inputs(const std::vector<std::string>& parameters) {
  for (const std::string& parameter : parameters) scan(parameter, [](uint64_t, size_t) {});
  for (const Allocation& allocation : known_) {
    if (!allocation.symbol.empty()) reach(allocation);
  }
  // Scanning adds to the entries.
  for (size_t entry = 0; entry < entries_.size(); entry++) {
    const Allocation& allocation = *entries_[entry].allocation;
    if (!allocation.is_saved()) continue;
    save(entry, "input", [&](uint64_t offset, const std::string& chunk) {
      entries_[entry].is_initial = allocation.initial == chunk;
      scan(chunk, [&](uint64_t at, size_t target) {
        entries_[entry].targets.try_emplace(target, offset + at);
      });
      return true;
    });
  }
}

void Snapshot::save_results() {
  for (size_t entry = 0; entry < entries_.size(); entry++) {
    entries_[entry].is_written = entries_[entry].allocation->is_saved() && !equals(entry, "input");
    if (entries_[entry].is_written) save(entry, "result");
  }
}

void Snapshot::restore_inputs() {
  for (size_t entry = 0; entry < entries_.size(); entry++) {
    if (!entries_[entry].is_written) continue;
    const Allocation& allocation = *entries_[entry].allocation;
    const File file = file_of(entry, "input", "r");
    for (uint64_t offset = 0; offset < allocation.size_bytes; offset += kChunkBytes) {
      chunk_.resize(std::min(kChunkBytes, allocation.size_bytes - offset));
      file.read(chunk_);
      KL_CALL(cuMemcpyHtoDAsync, allocation.address + offset, chunk_.data(), chunk_.size(),
              nullptr);
      KL_CALL(cuCtxSynchronize);
    }
  }
}

bool Snapshot::save_reruns() {
  bool varies = false;
  for (size_t entry = 0; entry < entries_.size(); entry++) {
    entries_[entry].varies = entries_[entry].is_written && !equals(entry, "result");
    if (entries_[entry].varies) save(entry, "rerun");
    varies |= entries_[entry].varies;
  }
  return varies;
}

bool Snapshot::is_complete() const {
  return std::all_of(entries_.begin(), entries_.end(),
                     [](const Entry& entry) { return entry.allocation->is_saved(); });
}

Json Snapshot::describe() const {
  std::vector<Json> described;
  for (const Entry& entry : entries_) {
    std::vector<Json> pointers;
    for (const auto& [target, at] : entry.targets) {
      pointers.push_back(Object().set("at", at).set("allocation", target).json());
    }
    const Allocation& allocation = *entry.allocation;
    Object object;
    if (!allocation.symbol.empty()) object.set("symbol", allocation.symbol);
    described.push_back(object.set("address", std::to_string(allocation.address))
                            .set("sizeBytes", allocation.size_bytes)
                            .set("kind", allocation.kind)
                            .set("pointers", json_list(pointers))
                            .set("hasInnerPointer", entry.has_inner_pointer)
                            .set("isInitial", entry.is_initial)
                            .set("isWritten", entry.is_written)
                            .set("varies", entry.varies)
                            .json());
  }
  return json_list(described);
}

}  // namespace kl::inject
