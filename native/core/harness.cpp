#include "harness.h"

#include <algorithm>
#include <atomic>
#include <chrono>

// The PTX as a C string. The path is relative to the Makefile.
asm(R"(
  .pushsection .rodata
  kl_harness_ptx:
  .incbin "kernels/harness.ptx"
  .byte 0
  .popsection
)");
extern "C" __attribute__((visibility("hidden"))) const char kl_harness_ptx[];

namespace kl {
namespace {

constexpr unsigned kBlockThreads = 256;
constexpr uint64_t kGatePatienceNs = 100'000'000;
constexpr std::chrono::milliseconds kLongestProbeWait(100);

}  // namespace

Harness::Harness(const kl_gpu_info& gpu) : gpu_(gpu) {
  // A blocking stream, so that what a host call queues on the default stream falls between the
  // events.
  KL_CALL(cuStreamCreate, stream_.out(), CU_STREAM_DEFAULT);
  active_stream_ = stream_.get();
  KL_CALL(cuMemHostAlloc, mailbox_.out(), sizeof(Mailbox), CU_MEMHOSTALLOC_DEVICEMAP);
  *static_cast<Mailbox*>(mailbox_.get()) = {};
  KL_CALL(cuMemHostGetDevicePointer, &mailbox_address_, mailbox_.get(), 0);
  KL_CALL(cuModuleLoadData, module_.out(), kl_harness_ptx);
  // Finding a function loads it. Loading one lazily behind a closed gate would deadlock.
  empty_ = find("kl_harness_empty");
  mark_ = find("kl_harness_mark");
  gate_ = find("kl_harness_gate");
  clock_ = find("kl_harness_clock");
  read_ = find("kl_harness_read");
  copy_ = find("kl_harness_copy");
  fill_ = find("kl_harness_fill");
  survey_ = find("kl_harness_survey");
  dither_ = find("kl_harness_dither");
  compare_ = find("kl_harness_compare");
}

CUfunction Harness::find(const char* name) const {
  CUfunction function;
  KL_CALL(cuModuleGetFunction, &function, module_.get(), name);
  return function;
}

void Harness::launch(CUfunction function, unsigned blocks, unsigned threads,
                     const void* argument) const {
  const CUlaunchConfig config{blocks, 1, 1, threads, 1, 1, 0, stream(), nullptr, 0};
  void* parameters[] = {const_cast<void*>(argument)};
  KL_CALL(cuLaunchKernelEx, &config, function, parameters, nullptr);
}

void Harness::launch_over(CUfunction function, uint64_t items, const void* argument) const {
  const uint64_t resident_blocks =
      uint64_t(gpu_.sm_count) * gpu_.max_threads_per_sm / kBlockThreads;
  const uint64_t blocks = std::min(items / kBlockThreads + 1, resident_blocks);
  launch(function, unsigned(blocks), kBlockThreads, argument);
}

void Harness::synchronize() const { KL_CALL(cuStreamSynchronize, stream()); }

void Harness::empty() const { launch(empty_, 1, 1, nullptr); }

void Harness::mark() const { launch(mark_, 1, 1, nullptr); }

void Harness::read(kl_region region) const { launch_over(read_, region.size_bytes / 16, &region); }

void Harness::copy(kl_region from, kl_region to) const {
  const CopyArguments arguments{from, to.address};
  launch_over(copy_, from.size_bytes / 16, &arguments);
}

void Harness::fill(kl_region region, const kl_fill& fill) const {
  const FillArguments arguments{region, fill};
  launch_over(fill_, scalar_count(region, fill), &arguments);
}

// Fills with random bits, because a GPU may compress uniform data, and moves it with less power.
void Harness::fill_with_noise(kl_region region) const {
  fill(region, {8, 0, 1, 0, 0, ~0ull, KL_INT64, KL_INTEGERS});
}

void Harness::dither(kl_region region, const kl_dither& dither) const {
  const DitherArguments arguments{region, dither};
  launch_over(dither_, scalar_count(region, dither), &arguments);
}

template <class Totals>
Totals Harness::total_over(CUfunction function, uint64_t items, const void* argument,
                           Totals totals) const {
  KL_CALL(cuMemcpyHtoDAsync, totals_.region().address, &totals, sizeof totals, stream());
  launch_over(function, items, argument);
  KL_CALL(cuMemcpyDtoHAsync, &totals, totals_.region().address, sizeof totals, stream());
  synchronize();
  return totals;
}

kl_survey Harness::survey(kl_region region, kl_scalar scalar) const {
  const SurveyArguments arguments{region, totals_.region().address, scalar};
  return total_over(survey_, survey_count(arguments), &arguments, kl_survey{});
}

kl_differences Harness::compare(kl_region actual, const kl_comparison& comparison) const {
  const CompareArguments arguments{actual, totals_.region().address, comparison};
  return total_over(compare_, scalar_count(actual, comparison), &arguments, no_differences());
}

void Harness::prepare_eviction() {
  if (!eviction_buffer_) {
    eviction_buffer_.emplace(2 * uint64_t(gpu_.l2_bytes));
    fill_with_noise(eviction_buffer_->region());
  }
  // Persisting L2 lines survive any amount of reading, so reset them. The call's error is ignored,
  // since a GPU without such lines refuses it.
  driver().cuCtxResetPersistingL2Cache();
}

void Harness::evict_l2() const { read(eviction_buffer_->region()); }

void Harness::dirty_l2() const {
  const auto [address, size_bytes] = eviction_buffer_->region();
  const kl_region second_half{address + size_bytes / 2, size_bytes / 2};
  copy(second_half, second_half);
}

void Harness::hold() const { launch(clock_, 1, 1, &mailbox_address_); }

void Harness::close_gate() {
  const GateArguments arguments{mailbox_address_, kGatePatienceNs, ++ticket_};
  launch(gate_, 1, 1, &arguments);
}

void Harness::open_gate() const {
  std::atomic_thread_fence(std::memory_order_seq_cst);
  mailbox().opened_ticket = ticket_;
}

bool Harness::gate_gave_up() const { return mailbox().gave_up_ticket == ticket_; }

Harness::Probe Harness::probe() const {
  using Clock = std::chrono::steady_clock;
  launch(clock_, 1, 1, &mailbox_address_);
  // The GPU runs one context at a time, so another process's work makes this kernel wait. The wait
  // is measured up to just before the last query that found the kernel unfinished, so a host thread
  // that loses its CPU cannot lengthen it.
  const Clock::time_point launched = Clock::now();
  Clock::duration wait{};
  while (wait < kLongestProbeWait) {
    const Clock::time_point asked = Clock::now();
    if (driver().cuStreamQuery(stream()) != CUDA_ERROR_NOT_READY) break;
    wait = asked - launched;
  }
  synchronize();
  return {1000.0 * double(mailbox().clock_cycles) / double(mailbox().clock_ns),
          std::chrono::duration<double, std::micro>(wait).count()};
}

}  // namespace kl
