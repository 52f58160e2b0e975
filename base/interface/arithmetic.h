// Arithmetic on counts and sizes, which are never negative.

#ifndef MIRRORFEED_BASE_ARITHMETIC_H_
#define MIRRORFEED_BASE_ARITHMETIC_H_

#include <cstdint>
#include <limits>

namespace mirrorfeed::internal {

// More than can be counted. Saturating operations stick at it.
inline constexpr int64_t kUnbounded = std::numeric_limits<int64_t>::max();

constexpr int64_t SaturatingAdd(int64_t a, int64_t b) {
  int64_t sum = 0;
  return __builtin_add_overflow(a, b, &sum) ? kUnbounded : sum;
}

constexpr int64_t SaturatingMultiply(int64_t a, int64_t b) {
  int64_t product = 0;
  return __builtin_mul_overflow(a, b, &product) ? kUnbounded : product;
}

constexpr int64_t CeilDivide(int64_t a, int64_t b) {
  return a / b + (a % b != 0 ? 1 : 0);
}

constexpr int64_t RoundUp(int64_t a, int64_t multiple) {
  return SaturatingMultiply(CeilDivide(a, multiple), multiple);
}

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_BASE_ARITHMETIC_H_
