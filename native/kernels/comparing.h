// What comparing an output with a reference's does to one scalar. Plain C++, so that the host can
// check it. After a change here, run `npm run build:ptx`.
#pragma once

#include "harness.h"

namespace kl {

struct CompareArguments {
  kl_region actual;
  uint64_t totals;  // A kl_differences, which starts as no_differences().
  kl_comparison comparison;
};

KL_INLINE double double_of(uint64_t bits) {
  double value;
  memcpy(&value, &bits, sizeof value);
  return value;
}

KL_INLINE double decode_float(uint64_t bits, int scalar) {
  if (scalar == KL_FLOAT64) return double_of(bits);
  const FloatFormat format = float_format(scalar);
  const uint64_t sign_bit = 1ull << (format.exponent_bits + format.mantissa_bits);
  const uint64_t magnitude = bits & (sign_bit - 1);
  if (magnitude >= format.first_nan) return double_of(0x7ff8000000000000);
  const int exponent = int(magnitude >> format.mantissa_bits);
  const uint64_t one = 1ull << format.mantissa_bits;
  const uint32_t mantissa = uint32_t((magnitude & (one - 1)) | (exponent ? one : 0));
  const int power =
      (exponent ? exponent : 1) + 1 - (1 << (format.exponent_bits - 1)) - format.mantissa_bits;
  const double value = magnitude > format.largest_finite
                           ? double_of(0x7ff0000000000000)
                           : mantissa * double_of(uint64_t(power + 1023) << 52);
  return bits & sign_bit ? -value : value;
}

KL_INLINE double infinity() { return double_of(0x7ff0000000000000); }

KL_INLINE bool is_finite(double value) { return fabs(value) < infinity(); }

// Exact at each power of two, and a straight line between them.
KL_INLINE double rough_log2(double value) {
  uint64_t bits;
  memcpy(&bits, &value, sizeof bits);
  return double(bits) * 0x1p-52 - 1023;
}

KL_INLINE kl_differences no_differences() {
  kl_differences none{};
  none.worst_error = none.worst_mismatch = none.worst_share = none.negated_first_index =
      none.least_constant = none.negated_most_constant = -infinity();
  return none;
}

// An integer's `bits` order as its values do, so that 64-bit differences stay exact.
struct Value {
  uint64_t bits;
  double number;
};

KL_INLINE Value load_value(uint64_t address, const kl_comparison& comparison) {
  const int bytes = scalar_bytes(comparison.scalar);
  const uint64_t bits = load_scalar(address, bytes);
  if (is_float(comparison.scalar)) return {bits, decode_float(bits, comparison.scalar)};
  const uint64_t zero = comparison.is_signed ? 1ull << (8 * bytes - 1) : 0;
  const uint64_t ordered = bits ^ zero;
  return {ordered, ordered >= zero ? double(ordered - zero) : -double(zero - ordered)};
}

// It is infinite if the two differ and either is NaN or infinite.
KL_INLINE double distance(Value a, Value b, int scalar) {
  if (!is_float(scalar)) return double(a.bits > b.bits ? a.bits - b.bits : b.bits - a.bits);
  if (a.number == b.number || (a.number != a.number && b.number != b.number)) return 0;
  if (!is_finite(a.number) || !is_finite(b.number)) return infinity();
  return fmin(fabs(a.number - b.number), 1e300);
}

// It has 20 bits, so that a double holds the sum of billions exactly.
KL_INLINE double short_hash(Value value) { return double(mix(value.bits) >> 44); }

// An integer's movement, once it has taken the rival's value.
constexpr float kReachedRival = -1;

KL_INLINE float movement_after(float movement, double error, bool is_rivals, int scalar) {
  if (error == 0 || !is_finite(error)) return movement;
  if (is_float(scalar)) return fmaxf(movement, float(fmin(error, 1e38)));
  return is_rivals || movement == kReachedRival ? kReachedRival : 1;
}

KL_INLINE void add_spread(double spread, const kl_comparison& comparison, kl_differences& totals) {
  if (spread == 0 || rough_log2(spread) > comparison.most_spread_log) return;
  totals.spread_count++;
  totals.spread_logs += rough_log2(spread);
  totals.spread_squares += fmin(spread, 1e140) * fmin(spread, 1e140);
}

// Keeps the sums finite where the tolerance is next to nothing.
KL_INLINE double bounded(double value) { return fmax(fmin(value, 1e30), -1e30); }

KL_INLINE void add_to_slopes(double change, double initial, double error, kl_differences& totals) {
  totals.initial_squares += initial * initial;
  totals.initial_products += initial * error;
  totals.change_squares += change * change;
  totals.error_squares += error * error;
  totals.products += change * error;
  totals.product_squares += change * error * change * error;
}

KL_INLINE void compare_scalar(const CompareArguments& arguments, uint64_t index,
                              kl_differences& totals) {
  const kl_comparison& comparison = arguments.comparison;
  const int scalar = comparison.scalar;
  const uint64_t offset = scalar_offset(comparison, index);
  const Value actual = load_value(arguments.actual.address + offset, comparison);
  const Value expected = load_value(comparison.expected + offset, comparison);
  const Value initial =
      comparison.initial ? load_value(comparison.initial + offset, comparison) : expected;
  float* const movements = reinterpret_cast<float*>(comparison.movement);
  const float movement = movements ? movements[index] : 0;
  const double error = distance(actual, expected, scalar);

  double tolerance = 0;
  if (is_finite(expected.number)) {
    const double update = expected.number - initial.number;
    const bool is_update = comparison.initial && fabs(update) < fabs(expected.number);
    const double change = is_update ? update : expected.number;
    const double spread =
        comparison.movement_factor * fmaxf(movement, 0) + comparison.change_factor * fabs(change);
    tolerance = comparison.atol + comparison.rtol * fabs(expected.number) +
                fmax(comparison.least_spread, spread);
    totals.finite_count++;
    totals.moved_count += movement != 0;
    add_spread(spread, comparison, totals);
    if (tolerance > 0 && is_finite(error)) {
      const double unit = 1 / fmax(tolerance, 1e-300);
      add_to_slopes(bounded(change * unit), is_update ? bounded(initial.number * unit) : 0,
                    bounded((actual.number < expected.number ? -error : error) * unit), totals);
      totals.worst_share = fmax(totals.worst_share, error * unit);
    }
  }
  // fmax passes over NaN, which is most often memory that neither side writes.
  totals.least_constant = fmax(totals.least_constant, expected.number - tolerance);
  totals.negated_most_constant = fmax(totals.negated_most_constant, -expected.number - tolerance);
  totals.untouched_count += distance(initial, expected, scalar) > tolerance;
  if (is_finite(error)) totals.worst_error = fmax(totals.worst_error, error);

  if (comparison.rival && movements) {
    const bool is_rivals = actual.bits == load_value(comparison.rival + offset, comparison).bits;
    movements[index] = movement_after(movement, error, is_rivals, scalar);
  }
  if (error <= tolerance) return;
  if (!is_float(scalar)) totals.hash_difference += short_hash(actual) - short_hash(expected);
  if (movement == kReachedRival && !comparison.rival) {
    totals.explained_count++;
    if (error == 1) totals.explained_steps += actual.bits > expected.bits ? 1 : -1;
    return;
  }
  totals.mismatch_count++;
  totals.non_finite_count += !is_finite(error);
  totals.unstable_count += !is_float(scalar) && movement != 0;
  if (is_finite(error)) totals.worst_mismatch = fmax(totals.worst_mismatch, error);
  totals.negated_first_index = fmax(totals.negated_first_index, -double(index));
}

}  // namespace kl
