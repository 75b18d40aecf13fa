// What a launch does in libcuda.cpp. The harness's kernels run on the CPU, and no other device code
// does: a user's kernel adds 1 to the first byte of its last buffer, flips two bits of the exponent
// of its fourth float, and takes 20 us.
// Words in a kernel's name make it misbehave; see run_user_kernel. So do those of a function named
// acts_... in its binary, which lets an edit change what a kernel does.
#pragma once

#include <cuda.h>
#include <unistd.h>

#include <chrono>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <map>
#include <string>

#include "../../native/kernels/comparing.h"
#include "../../native/kernels/dithering.h"

namespace {

constexpr double kKernelUs = 20;
constexpr double kTickUs = 0.032;

double now_us = 0;
uint64_t launches = 0;
CUresult sticky_error = CUDA_SUCCESS;
std::map<CUdeviceptr, size_t> allocations;
kl::GateArguments last_gate{};
std::chrono::steady_clock::time_point other_work_ends;
// A kernel that heats slows the clock for as long as the process lives.
bool is_hot = false;

template <class T>
T* at(uint64_t address) {
  return reinterpret_cast<T*>(address);
}

int setting(const char* name, int otherwise) {
  const char* given = std::getenv(name);
  return given ? std::atoi(given) : otherwise;
}

void run_harness_kernel(const std::string& name, void* argument) {
  if (name == "kl_harness_gate") {
    last_gate = *static_cast<kl::GateArguments*>(argument);
  } else if (name == "kl_harness_clock") {
    auto* mailbox = *static_cast<kl::Mailbox**>(argument);
    const int cool_mhz = setting("STAND_IN_CLOCK_MHZ", 1500);
    mailbox->clock_cycles = 20 * (is_hot ? cool_mhz * 3 / 4 : cool_mhz);
    // Another process has the GPU for this long first.
    const std::chrono::microseconds wait(setting("STAND_IN_OTHER_WORK_US", 0));
    other_work_ends = std::chrono::steady_clock::now() + wait;
    mailbox->clock_ns = 20000;
  } else if (name == "kl_harness_copy") {
    const auto& copy = *static_cast<kl::CopyArguments*>(argument);
    std::memcpy(at<char>(copy.to), at<char>(copy.from.address), copy.from.size_bytes);
  } else if (name == "kl_harness_fill") {
    const auto& fill = *static_cast<kl::FillArguments*>(argument);
    for (uint64_t i = 0; i < kl::scalar_count(fill.region, fill.fill); i++)
      kl::fill_scalar(fill, i);
  } else if (name == "kl_harness_dither") {
    const auto& dither = *static_cast<kl::DitherArguments*>(argument);
    for (uint64_t i = 0; i < kl::scalar_count(dither.region, dither.dither); i++) {
      kl::dither_scalar(dither, i);
    }
  } else if (name == "kl_harness_survey") {
    const auto& survey = *static_cast<kl::SurveyArguments*>(argument);
    for (uint64_t i = 0; i < kl::survey_count(survey); i++) {
      kl::survey_scalar(survey, i, *at<kl_survey>(survey.totals));
    }
  } else if (name == "kl_harness_compare") {
    const auto& compare = *static_cast<kl::CompareArguments*>(argument);
    for (uint64_t i = 0; i < kl::scalar_count(compare.actual, compare.comparison); i++) {
      kl::compare_scalar(compare, i, *at<kl_differences>(compare.totals));
    }
  }
}

// The wait that `doctor --measure` times. With the setting, the timer reads it that much too long.
void wait_cycles(void* argument) {
  now_us += double(*static_cast<int64_t*>(argument)) / setting("STAND_IN_CLOCK_MHZ", 1500) +
            setting("STAND_IN_TIMER_ERROR_NS", 0) / 1000.0;
}

// Real arithmetic, for the tolerances: each bfloat16 of `out` is the sum of a row of those of `in`.
// `factor` is the kernel's first parameter, for a name with `keeping` or `scaling`.
template <class Says>
void sum_rows(CUdeviceptr in, CUdeviceptr out, float factor, const Says& says) {
  static std::map<size_t, uint16_t> remembered;
  const size_t rows = allocations[out] / 2, columns = allocations[in] / 2 / rows;
  const auto rounded = [](double value) {
    return kl::decode_float(kl::encode_float(value, KL_BFLOAT16), KL_BFLOAT16);
  };
  const double kept = says("adding") ? 1 : says("decaying") ? 0.5 : says("keeping") ? factor : 0;
  for (size_t row = 0; row < (says("padded") ? rows - 8 : rows); row++) {
    double sum = kept ? kept * kl::decode_float(at<uint16_t>(out)[row], KL_BFLOAT16) : 0;
    for (size_t i = says("short") && row == 5; i < columns; i++) {
      const double value = kl::decode_float(at<uint16_t>(in)[row * columns + i], KL_BFLOAT16);
      const double term = says("counting") ? 1 : value;
      // The first rows are larger, as those of causal attention are.
      const double scaled = term * (row < 32 ? 64 : 1) / 3;
      sum += says("rounding") ? rounded(scaled) : scaled;
    }
    if (says("masked") && row % 4 != 1)
      sum = -10000;
    else if (says("gaining"))
      sum *= 1.015;
    if (says("scaling")) sum *= says("twice") ? factor * factor : factor;
    uint16_t bits = uint16_t(kl::encode_float(sum, KL_BFLOAT16));
    if (says("remembering")) bits = remembered.emplace(row, bits).first->second;
    at<uint16_t>(out)[row] = bits;
  }
}

// Tells the tests that the kernel has begun, with a file in KERNEL_LENS_HOME.
void hang() {
  if (const char* home = std::getenv("KERNEL_LENS_HOME")) {
    std::ofstream(std::string(home) + "/hanging");
  }
  sleep(15);
}

void run_user_kernel(const std::string& name, CUdeviceptr first, CUdeviceptr buffer, float factor,
                     unsigned threads) {
  const auto says = [&](const char* word) { return name.find(word) != std::string::npos; };
  if (says("sums")) return now_us += kKernelUs, sum_rows(first, buffer, factor, says);
  if (says("heats")) is_hot = true;
  if (says("faults")) sticky_error = CUDA_ERROR_ILLEGAL_ADDRESS;
  if (says("traps")) sticky_error = CUDA_ERROR_LAUNCH_FAILED;
  if (says("asserts")) sticky_error = CUDA_ERROR_ASSERT;
  if (says("floods")) std::puts(std::string(1 << 20, 'a').c_str());
  if (says("crashes")) std::abort();
  if (says("hangs")) hang();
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
  if (buffer && !says("idles")) {
    ++*at<uint8_t>(buffer);
    // The first byte alone is a rounding, which no comparison of floats would notice.
    at<uint8_t>(buffer)[15] ^= 0x48;
  }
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
