#include "steps.h"

#include <algorithm>

namespace kl::calls {

void Steps::add(Enqueue enqueue, const std::vector<size_t>& after) {
  const auto is_free = [&](const Queue& queue) {
    return std::count(after.begin(), after.end(), queue.last_step) > 0;
  };
  const size_t queue = std::find_if(queues_.begin(), queues_.end(), is_free) - queues_.begin();
  if (queue == queues_.size()) {
    Queue& added = queues_.emplace_back(Queue{0});
    if (queue > 0) {
      KL_CALL(cuStreamCreate, added.stream.out(), CU_STREAM_NON_BLOCKING);
      KL_CALL(cuEventCreate, added.joined.out(), CU_EVENT_DISABLE_TIMING);
    }
  }
  queues_[queue].last_step = steps_.size();
  Step step{std::move(enqueue), queue};
  for (const size_t index : after) {
    Step& earlier = steps_[index];
    if (earlier.queue == queue) continue;
    if (!earlier.ended.get()) KL_CALL(cuEventCreate, earlier.ended.out(), CU_EVENT_DISABLE_TIMING);
    step.awaited.push_back(earlier.ended.get());
  }
  steps_.push_back(std::move(step));
}

void Steps::enqueue(CUstream stream, size_t count) const {
  const auto order = [](CUstream first, CUstream then, CUevent event) {
    KL_CALL(cuEventRecord, event, first);
    KL_CALL(cuStreamWaitEvent, then, event, 0);
  };
  for (size_t i = 1; i < queues_.size(); i++) {
    order(stream, queues_[i].stream.get(), queues_[i].joined.get());
  }
  for (size_t i = 0; i < std::min(count, steps_.size()); i++) {
    const Step& step = steps_[i];
    const CUstream own = step.queue == 0 ? stream : queues_[step.queue].stream.get();
    for (const CUevent event : step.awaited) KL_CALL(cuStreamWaitEvent, own, event, 0);
    step.enqueue(own);
    if (step.ended.get()) KL_CALL(cuEventRecord, step.ended.get(), own);
  }
  for (size_t i = 1; i < queues_.size(); i++) {
    order(queues_[i].stream.get(), stream, queues_[i].joined.get());
  }
}

}  // namespace kl::calls
