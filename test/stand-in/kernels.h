// What a launch does in libcuda.cpp. The harness's kernels run on the CPU, and no other device code
// does: a user's kernel adds 1 to the first byte of its last buffer and takes 20 us.
// Words in a kernel's name make it misbehave; see run_user_kernel. So do those of a function named
// acts_... in its binary, which lets an edit change what a kernel does.
#pragma once

#include <cuda.h>
#include <unistd.h>

#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <string>

#include "../../native/kernels/comparing.h"

namespace {

constexpr double kKernelUs = 20;
constexpr double kTickUs = 0.032;

double now_us = 0;
uint64_t launches = 0;
CUresult sticky_error = CUDA_SUCCESS;
std::map<CUdeviceptr, size_t> allocations;
kl::GateArguments last_gate{};

template <class T>
T* at(uint64_t address) {
  return reinterpret_cast<T*>(address);
}

void run_harness_kernel(const std::string& name, void* argument) {
  if (name == "kl_harness_gate") {
    last_gate = *static_cast<kl::GateArguments*>(argument);
  } else if (name == "kl_harness_clock") {
    auto* mailbox = *static_cast<kl::Mailbox**>(argument);
    mailbox->clock_cycles = 30000;
    mailbox->clock_ns = 20000;
  } else if (name == "kl_harness_copy") {
    const auto& copy = *static_cast<kl::CopyArguments*>(argument);
    std::memcpy(at<char>(copy.to), at<char>(copy.from.address), copy.from.size_bytes);
  } else if (name == "kl_harness_fill") {
    const auto& fill = *static_cast<kl::FillArguments*>(argument);
    for (uint64_t i = 0; i < kl::fill_count(fill); i++) kl::fill_scalar(fill, i);
  } else if (name == "kl_harness_survey") {
    const auto& survey = *static_cast<kl::SurveyArguments*>(argument);
    for (uint64_t i = 0; i < kl::survey_count(survey); i++) {
      kl::survey_scalar(survey, i, *at<kl_survey>(survey.totals));
    }
  } else if (name == "kl_harness_compare") {
    const auto& compare = *static_cast<kl::CompareArguments*>(argument);
    for (uint64_t i = 0; i < kl::compare_count(compare); i++) {
      kl::compare_scalar(compare, i, *at<kl_differences>(compare.totals));
    }
  }
}

void run_user_kernel(const std::string& name, CUdeviceptr buffer, unsigned threads) {
  const auto says = [&](const char* word) { return name.find(word) != std::string::npos; };
  if (says("faults")) sticky_error = CUDA_ERROR_ILLEGAL_ADDRESS;
  if (says("traps")) sticky_error = CUDA_ERROR_LAUNCH_FAILED;
  if (says("asserts")) sticky_error = CUDA_ERROR_ASSERT;
  if (says("floods")) std::puts(std::string(1 << 20, 'a').c_str());
  if (says("crashes")) std::abort();
  if (says("hangs")) sleep(15);
  if (says("blocks_the_gate") && last_gate.mailbox) {
    at<kl::Mailbox>(last_gate.mailbox)->gave_up_ticket = last_gate.ticket;
  }
  if (says("prints") && buffer) {
    std::printf("bytes ");
    for (size_t i = 0; i < allocations[buffer] && i < 64; i++) {
      std::printf("%02x", at<uint8_t>(buffer)[i]);
    }
    std::printf("\n");
  }
  if (says("follows")) buffer = *at<CUdeviceptr>(buffer);
  if (says("varies")) at<uint8_t>(buffer)[3] = uint8_t(launches);
  if (buffer && !says("idles")) ++*at<uint8_t>(buffer);
  if (buffer && (says("errs") || (says("picky") && threads == 64))) at<uint8_t>(buffer)[11] ^= 0x40;
  if (says("picky") && threads == 32) sticky_error = CUDA_ERROR_ILLEGAL_ADDRESS;
  if (says("slow_going")) now_us += kKernelUs;
  if (says("a_bit_slow")) now_us += 0.02 * kKernelUs;
  // Slower the longer the worker has lived, as on a GPU that heats up.
  if (says("drifts")) now_us += kTickUs * std::round(60 * std::log1p(launches));
  // Fastest with 128 and 256 threads alike. A picky one would win with 64, where it errs.
  if (says("tunable")) now_us += threads == 128 || threads == 256 ? 0 : 10;
  if (says("picky") && threads == 64) now_us -= 15;
  if (says("dawdles")) usleep(20000);
  if (!says("instant")) now_us += kKernelUs + kTickUs * (int(kl::mix(++launches) % 5) - 2);
}

}  // namespace
