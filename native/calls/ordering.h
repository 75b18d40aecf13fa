// Follows a call's streams, events and waits, to tell which earlier steps each step comes after.
#pragma once

#include <cuda.h>

#include <algorithm>
#include <map>
#include <set>
#include <vector>

namespace kl::calls {

struct Stream {
  // Null for the default stream.
  CUstream handle;
  // Whether it takes turns with the default stream.
  bool is_blocking;
};

class Ordering {
 public:
  // Adds a step to a stream. Gives, for each stream, the last step that must end before it.
  std::vector<size_t> add(Stream stream, size_t step) {
    Progress& progress = progress_of(stream);
    std::vector<size_t> after;
    for (const auto& [handle, earlier] : progress) after.push_back(earlier);
    progress[stream.handle] = step;
    return after;
  }

  void record(CUevent event, Stream stream) { events_[event] = progress_of(stream); }
  void stream_waits(Stream stream, CUevent event) { merge(progress_of(stream), events_[event]); }
  void host_waits(CUevent event) { merge(host_, events_[event]); }
  void host_waits(Stream stream) { merge(host_, progress_of(stream)); }
  void host_waits_for_all() {
    for (const auto& [handle, progress] : streams_) merge(host_, progress);
  }

 private:
  // For each stream, the last of its steps that has ended by some moment.
  using Progress = std::map<CUstream, size_t>;

  static void merge(Progress& into, const Progress& other) {
    for (const auto& [handle, step] : other) into[handle] = std::max(into[handle], step);
  }

  Progress& progress_of(Stream stream) {
    Progress& progress = streams_[stream.handle];
    merge(progress, host_);
    if (!stream.handle) {
      for (const CUstream other : blocking_) merge(progress, streams_[other]);
    } else if (stream.is_blocking) {
      blocking_.insert(stream.handle);
      merge(progress, streams_[nullptr]);
    }
    return progress;
  }

  std::map<CUstream, Progress> streams_;
  std::map<CUevent, Progress> events_;
  std::set<CUstream> blocking_;
  Progress host_;
};

}  // namespace kl::calls
