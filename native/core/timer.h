#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "harness.h"

// Times queued work between two events. Each sample waits behind a gate kernel until the host has
// queued all of it, so that no delay of the host's falls between the events.
struct kl_timer {
  using Work = std::function<void()>;

  kl_timer(kl::Harness& harness, const std::vector<Work>& works,
           const std::vector<kl_buffer>& buffers);

  std::vector<kl_sample> sample(const kl_sampling& sampling);

 private:
  struct Snapshot {
    kl_region region;
    kl::DeviceMemory contents;
  };

  // What goes between the events: the work under test, or the empty kernel for the floor.
  struct Subject {
    Work work;
    kl::Owned<CUgraphExec> graph{kl::driver().cuGraphExecDestroy};
    uint32_t graph_launches = 0;
  };

  struct Reading {
    double device_us, host_us, flush_us;
  };

  // Empty when the gate gave up.
  std::optional<Reading> time(const Subject& subject, const kl_sampling& sampling);
  void record_start(const kl_sampling& sampling) const;
  void record_stop(const kl_sampling& sampling) const;
  void record_flush(const kl_sampling& sampling) const;
  void record_graph(Subject& subject, uint32_t launches);
  void restore() const;

  kl::Harness& harness_;
  // Each work has its own floor, since their graphs may differ in length.
  std::vector<std::pair<Subject, Subject>> subjects_;
  kl::Owned<CUevent> start_{kl::driver().cuEventDestroy};
  kl::Owned<CUevent> stop_{kl::driver().cuEventDestroy};
  kl::Owned<CUevent> flush_start_{kl::driver().cuEventDestroy};
  kl::Owned<CUevent> flush_stop_{kl::driver().cuEventDestroy};
  kl::Owned<CUevent> joined_{kl::driver().cuEventDestroy};
  CUcontext context_{};
  std::vector<kl_region> regions_;
  std::vector<Snapshot> snapshots_;
};
