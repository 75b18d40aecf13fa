#include "timer.h"

#include <algorithm>
#include <chrono>

#include "error.h"

namespace {

constexpr uint32_t kSamplesPerProbe = 8;

// Opens the gate on every way out, an exception included.
class ClosedGate {
 public:
  ClosedGate(kl::Harness& harness, bool wanted) : harness_(wanted ? &harness : nullptr) {
    if (harness_) harness_->close_gate();
  }
  ClosedGate(const ClosedGate&) = delete;
  ~ClosedGate() {
    if (harness_) harness_->open_gate();
  }

 private:
  kl::Harness* harness_;
};

bool can_join_on_gpu() { return kl::driver().cuCtxRecordEvent && kl::driver().cuCtxWaitEvent; }

double elapsed_us(CUevent start, CUevent stop) {
  float elapsed_ms;
  KL_CALL(cuEventElapsedTime, &elapsed_ms, start, stop);
  return elapsed_ms * 1000.0;
}

}  // namespace

kl_timer::kl_timer(kl::Harness& harness, const std::vector<Work>& works,
                   const std::vector<kl_buffer>& buffers)
    : harness_(harness) {
  for (const Work& work : works) {
    subjects_.emplace_back(Subject{work}, Subject{[&harness] { harness.empty(); }});
  }
  for (kl::Owned<CUevent>* event : {&start_, &stop_, &flush_start_, &flush_stop_}) {
    KL_CALL(cuEventCreate, event->out(), CU_EVENT_DEFAULT);
  }
  KL_CALL(cuEventCreate, joined_.out(), CU_EVENT_DISABLE_TIMING);
  KL_CALL(cuCtxGetCurrent, &context_);
  for (const kl_buffer& buffer : buffers) {
    regions_.push_back(buffer.region);
    if (!buffer.restore) continue;
    snapshots_.push_back({buffer.region, kl::DeviceMemory(buffer.region.size_bytes)});
    harness_.copy(buffer.region, snapshots_.back().contents.region());
  }
  harness_.synchronize();
}

std::vector<kl_sample> kl_timer::sample(const kl_sampling& sampling) {
  auto& [measured, empty] = subjects_.at(sampling.work);
  if (sampling.joins_streams && sampling.gated && !can_join_on_gpu()) return {};
  if (sampling.mode == KL_GRAPH) {
    if (!sampling.work_is_graph) record_graph(measured, sampling.launches_per_sample);
    record_graph(empty, sampling.launches_per_sample);
  }
  // Another stream would not wait for what the harness has queued.
  if (sampling.stream) harness_.synchronize();
  const kl::Harness::StreamOverride on_stream(
      harness_, sampling.stream ? CUstream(sampling.stream) : harness_.stream());
  const Subject given_floor{[&] {
    if (sampling.floor.enqueue(sampling.floor.context, harness_.stream()) == 0) return;
    throw kl::Error("KL_ENQUEUE_FAILED", "The floor could not be queued");
  }};
  std::vector<kl_sample> samples;
  kl::Harness::Probe probe{};
  while (samples.size() < sampling.sample_count) {
    std::optional<Reading> floor = Reading{-1, 0, -1};
    if (samples.size() % std::max(sampling.samples_per_floor, 1u) == 0) {
      floor = time(sampling.floor.enqueue ? given_floor : empty, sampling);
    } else if (sampling.mode == KL_COLD) {
      // Evict here too, as the floor would have, since every sample must find L2 in the same state.
      harness_.evict_l2();
    }
    restore();
    const std::optional<Reading> reading = time(measured, sampling);
    if (!floor || !reading) break;
    const bool probes = samples.size() % kSamplesPerProbe == 0;
    if (probes) probe = harness_.probe();
    samples.push_back({reading->device_us, floor->device_us, reading->host_us, probe.clock_mhz,
                       probes ? probe.wait_us : -1, reading->flush_us, floor->flush_us});
  }
  return samples;
}

// Each gate holds one sample, because queued samples disturb each other. With eight queued, an H200
// reads each up to 0.5 us off, against 0.03 us for one, and sampling is no faster.
std::optional<kl_timer::Reading> kl_timer::time(const Subject& subject,
                                                const kl_sampling& sampling) {
  const bool flushes = sampling.times_flush && sampling.mode == KL_COLD;
  if (sampling.mode == KL_COLD) harness_.prepare_eviction();
  if (sampling.mode == KL_HOT) {
    for (const kl_region& region : regions_) harness_.read(region);
  }
  std::chrono::duration<double, std::micro> host_time;
  {
    const ClosedGate gate(harness_, sampling.gated);
    // In every mode a kernel stands between the gate and the first event.
    sampling.mode == KL_COLD ? harness_.evict_l2() : harness_.empty();
    if (flushes && sampling.starts_dirty) harness_.dirty_l2();
    record_start(sampling);
    const auto host_start = std::chrono::steady_clock::now();
    if (sampling.mode == KL_GRAPH && subject.graph.get()) {
      KL_CALL(cuGraphLaunch, subject.graph.get(), harness_.stream());
    } else if (sampling.mode == KL_GRAPH) {
      subject.work();
    } else {
      for (uint32_t i = 0; i < sampling.launches_per_sample; i++) subject.work();
    }
    host_time = std::chrono::steady_clock::now() - host_start;
    record_stop(sampling);
    if (flushes) record_flush(sampling);
  }
  harness_.synchronize();
  if (sampling.gated && harness_.gate_gave_up()) return std::nullopt;
  return Reading{elapsed_us(start_.get(), stop_.get()), host_time.count(),
                 flushes ? elapsed_us(flush_start_.get(), flush_stop_.get()) : -1};
}

void kl_timer::record_start(const kl_sampling& sampling) const {
  if (sampling.joins_streams && !can_join_on_gpu()) KL_CALL(cuCtxSynchronize);
  KL_CALL(cuEventRecord, start_.get(), harness_.stream());
  if (sampling.joins_streams && can_join_on_gpu()) KL_CALL(cuCtxWaitEvent, context_, start_.get());
}

void kl_timer::record_stop(const kl_sampling& sampling) const {
  if (sampling.joins_streams == KL_JOIN_ALL && can_join_on_gpu()) {
    KL_CALL(cuCtxRecordEvent, context_, joined_.get());
    KL_CALL(cuStreamWaitEvent, harness_.stream(), joined_.get(), 0);
  } else if (sampling.joins_streams == KL_JOIN_ALL) {
    KL_CALL(cuCtxSynchronize);
  }
  KL_CALL(cuEventRecord, stop_.get(), harness_.stream());
}

void kl_timer::record_flush(const kl_sampling& sampling) const {
  // Without a gate the GPU may be idle by now, and the host's delay would fall between the events.
  if (!sampling.gated) harness_.hold();
  KL_CALL(cuEventRecord, flush_start_.get(), harness_.stream());
  harness_.evict_l2();
  KL_CALL(cuEventRecord, flush_stop_.get(), harness_.stream());
}

void kl_timer::record_graph(Subject& subject, uint32_t launches) {
  if (subject.graph_launches == launches) return;
  kl::Owned<CUgraph> graph{kl::driver().cuGraphDestroy};
  {
    const kl::Harness::StreamOverride on_other_stream(harness_, harness_.own_stream());
    KL_CALL(cuStreamBeginCapture, harness_.stream(), CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
    try {
      for (uint32_t i = 0; i < launches; i++) subject.work();
    } catch (...) {
      kl::driver().cuStreamEndCapture(harness_.stream(), graph.out());
      throw;
    }
    KL_CALL(cuStreamEndCapture, harness_.stream(), graph.out());
  }
  KL_CALL(cuGraphInstantiateWithFlags, subject.graph.out(), graph.get(), 0);
  subject.graph_launches = launches;
  // A graph's first launch uploads it, which must not happen behind a gate.
  restore();
  KL_CALL(cuGraphLaunch, subject.graph.get(), harness_.stream());
  harness_.synchronize();
}

void kl_timer::restore() const {
  for (const Snapshot& snapshot : snapshots_) {
    harness_.copy(snapshot.contents.region(), snapshot.region);
  }
}
