#pragma once

#include <functional>
#include <vector>

#include "../core/driver.h"

namespace kl::calls {

// The GPU work that a call queued, which can be queued again without the call. Steps that were free
// to overlap get streams of their own.
class Steps {
 public:
  using Enqueue = std::function<void(CUstream)>;

  // `after` has the earlier steps that must end before this one starts.
  void add(Enqueue enqueue, const std::vector<size_t>& after);
  size_t size() const { return steps_.size(); }
  // Queues the first `count` steps, between the earlier and the later work of `stream`.
  void enqueue(CUstream stream, size_t count) const;

 private:
  struct Step {
    Enqueue enqueue;
    size_t queue;
    std::vector<CUevent> awaited{};
    // Present if a step of another queue waits for this one.
    Owned<CUevent> ended{driver().cuEventDestroy};
  };

  // Steps that run one after the other. The first queue is the stream that `enqueue` is given.
  struct Queue {
    size_t last_step;
    Owned<CUstream> stream{driver().cuStreamDestroy};
    Owned<CUevent> joined{driver().cuEventDestroy};
  };

  std::vector<Step> steps_;
  std::vector<Queue> queues_;
};

}  // namespace kl::calls
