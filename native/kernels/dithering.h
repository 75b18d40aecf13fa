// What dithering does to one scalar. Plain C++, so that the host can check it. After a change
// here, run `npm run build:ptx`.
#pragma once

#include "harness.h"

namespace kl {

// As in extension/core/reference/tolerance.ts: sums of fp8 are at least as exact as bf16.
constexpr int kLeastWorkingBits = 7;

struct DitherArguments {
  kl_region region;
  kl_dither dither;
};

KL_INLINE uint64_t dithered(uint64_t bits, const kl_dither& dither, uint64_t index) {
  const FloatFormat format = float_format(dither.scalar);
  const uint64_t sign_bit = 1ull << (format.exponent_bits + format.mantissa_bits);
  const uint64_t magnitude = bits & (sign_bit - 1);
  if (magnitude >> format.mantissa_bits == 0 || magnitude > format.largest_finite) return bits;
  if (dither.truncates) {
    const int lost_bits = format.mantissa_bits - dither.mantissa_bits;
    return lost_bits > 0 ? bits >> lost_bits << lost_bits : bits;
  }

  const uint64_t random = mix(mix(dither.seed) + (dither.only_shrinks ? magnitude : index));
  // A narrow input moves by its own step, whatever the types of the others.
  const int own_bits =
      format.mantissa_bits < kLeastWorkingBits ? kLeastWorkingBits : format.mantissa_bits;
  const int shift =
      format.mantissa_bits - (dither.mantissa_bits < own_bits ? dither.mantissa_bits : own_bits);
  // The type's own step is too large, so fewer values take it, for the same mean square.
  if (shift < 0 && mix(random) >> (64 + 2 * shift) != 0) return bits;
  const uint64_t reach = 1ull << (shift < 0 ? 0 : shift);
  const uint64_t moved =
      magnitude - reach + random % (dither.only_shrinks ? reach + 1 : 2 * reach + 1);
  const uint64_t next_power = ((magnitude - 1) | ((1ull << format.mantissa_bits) - 1)) + 1;
  const bool is_too_large =
      moved > magnitude && (moved >= next_power || moved > format.largest_finite);
  return (bits & sign_bit) | (is_too_large ? 2 * magnitude - moved : moved);
}

KL_INLINE void dither_scalar(const DitherArguments& arguments, uint64_t index) {
  const kl_dither& dither = arguments.dither;
  const uint64_t address = arguments.region.address + scalar_offset(dither, index);
  const int bytes = scalar_bytes(dither.scalar);
  store_scalar(address, bytes, dithered(load_scalar(address, bytes), dither, index));
}

}  // namespace kl
