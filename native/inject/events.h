// CUPTI's records as trace events, by the conventions of PyTorch's profiler.
#pragma once

#include <cupti_activity.h>

#include <string>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "../core/json.h"

namespace kl::inject {

class Events {
 public:
  void add(const CUpti_Activity& activity);
  void add_range(const std::string& name, uint32_t thread, uint64_t start_ns, uint64_t end_ns);

  // The text since the last call. Each event begins with a comma.
  std::string take() { return std::exchange(text_, {}); }
  // Work that had not ended, or that CUPTI had no memory to time.
  uint64_t untimed_count() const { return untimed_count_; }

 private:
  struct Slice {
    const char* category;
    std::string name;
    uint32_t process, thread;
    uint64_t start_ns, end_ns;
  };

  bool add_slice(const Slice& slice, const Object& args);
  template <class Work>
  void add_work(const Work& work, const char* category, const std::string& name, Object args);
  void add_call(const CUpti_ActivityAPI& call);
  void name_track(const char* what, uint32_t process, uint32_t thread, const std::string& name);

  std::string text_;
  std::unordered_map<std::string, std::string> kernel_names_;
  std::unordered_set<uint64_t> named_streams_;
  uint64_t untimed_count_ = 0;
};

}  // namespace kl::inject
