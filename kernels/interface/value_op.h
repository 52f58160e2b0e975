// Operations that turn each value into one other value: cast, add, multiply,
// normalise and clip. The CPU loops and the GPU's gather run these definitions.

#ifndef MIRRORFEED_KERNELS_VALUE_OP_H_
#define MIRRORFEED_KERNELS_VALUE_OP_H_

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "kernels/interface/convert.h"
#include "kernels/interface/host_device.h"
#include "kernels/interface/numeric.h"

namespace mirrorfeed::internal {

// Room for one value of any numeric dtype.
struct alignas(16) Cell {
  uint64_t low;
  uint64_t high;
};

template <typename T>
MF_HOST_DEVICE Cell ToCell(T value) {
  Cell cell{};
  memcpy(&cell, &value, sizeof(T));
  return cell;
}

struct ValueOp {
  enum class Kind : uint8_t { kCast, kAdd, kMultiply, kNormalize, kClip };

  Kind kind = Kind::kCast;
  DType from = DType::kBool;
  DType to = DType::kBool;
  // kAdd and kMultiply: a value of `from`. kClip: one in each half.
  Cell operand = {};
  // kNormalize: `period` means, as many deviations, and for complex numbers as
  // many imaginary means; doubles if `to` has those, and floats otherwise.
  // Those of the channels are repeated to fill the period, so that SIMD has
  // long runs.
  const void* constants = nullptr;
  int64_t channels = 1;
  int64_t period = 0;
  // For the gather kernel, the neighbours that have one channel: all of a
  // plane, in an image that is [channels, height, width].
  int64_t plane = 1;

  int64_t constants_bytes() const {
    return (IsComplex(to) ? 3 : 2) * period *
           (to == DType::kFloat64 || to == DType::kComplex128 ? 8 : 4);
  }
};

template <bool kMultiply, typename T>
MF_HOST_DEVICE T AddOrMultiply(T a, T b) {
  if constexpr (std::is_integral_v<T>) {
    // Unsigned, and at least as wide as an int, so that it wraps.
    using Wide = std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>;
    const Wide x = static_cast<std::make_unsigned_t<T>>(a);
    const Wide y = static_cast<std::make_unsigned_t<T>>(b);
    return static_cast<T>(kMultiply ? x * y : x + y);
  } else if constexpr (kIsHalf<T>) {
    return Narrow<T>(AddOrMultiply<kMultiply>(Widen(a), Widen(b)));
  } else if constexpr (kIsComplex<T> && kMultiply) {
    return {Canonical(a.real * b.real - a.imag * b.imag),
            Canonical(a.real * b.imag + a.imag * b.real)};
  } else if constexpr (kIsComplex<T>) {
    return {Canonical(a.real + b.real), Canonical(a.imag + b.imag)};
  } else {
    return Canonical(kMultiply ? a * b : a + b);
  }
}

// No comparison with NaN is true, so it stays.
template <typename T>
MF_HOST_DEVICE T ClipValue(T value, T low, T high) {
  if constexpr (kIsHalf<T>) {
    const float wide = Widen(value);
    const uint16_t raised = wide < Widen(low) ? low.bits : value.bits;
    return {wide > Widen(high) ? high.bits : raised};
  } else {
    const T raised = value < low ? low : value;
    return value > high ? high : raised;
  }
}

template <typename From, typename To, typename Visitor>
MF_HOST_DEVICE void VisitNormalize(const ValueOp& op, Visitor visit) {
  using Real = std::conditional_t<std::is_same_v<To, double>, double, float>;
  const auto* mean = static_cast<const Real*>(op.constants);
  const Real* deviation = mean + op.period;
  visit(From{}, [=](From value, int64_t phase) {
    return Convert<To>(
        Canonical((Convert<Real>(value) - mean[phase]) / deviation[phase]));
  });
}

template <typename From, typename To, typename Visitor>
MF_HOST_DEVICE void VisitComplexNormalize(const ValueOp& op, Visitor visit) {
  using Real = decltype(To::real);
  const auto* mean = static_cast<const Real*>(op.constants);
  const Real* deviation = mean + op.period;
  const Real* imaginary_mean = deviation + op.period;
  visit(From{}, [=](From value, int64_t phase) {
    return To{
        Canonical((Convert<Real>(value.real) - mean[phase]) / deviation[phase]),
        Canonical((Convert<Real>(value.imag) - imaginary_mean[phase]) /
                  deviation[phase])};
  });
}

// Calls `visit(From{}, function)`, where `function(value, phase)` is the
// operation on one value, and `phase` its position modulo `op.period`, or
// modulo `op.channels`.
template <typename Visitor>
MF_HOST_DEVICE void VisitOp(const ValueOp& op, Visitor visit) {
  VisitNumeric(op.from, [&]<typename From>(From zero) {
    if (op.kind == ValueOp::Kind::kCast) {
      VisitNumeric(op.to, [&]<typename To>(To) {
        visit(zero, [](From value, int64_t) { return Convert<To>(value); });
      });
    } else if (op.kind == ValueOp::Kind::kNormalize) {
      VisitNumeric(op.to, [&]<typename To>(To) {
        if constexpr (kIsHalf<To> || std::is_floating_point_v<To>) {
          if constexpr (!kIsComplex<From>) VisitNormalize<From, To>(op, visit);
        } else if constexpr (kIsComplex<From> && kIsComplex<To>) {
          VisitComplexNormalize<From, To>(op, visit);
        }
      });
    } else if (op.kind == ValueOp::Kind::kClip) {
      if constexpr (!std::is_same_v<From, Bool> && !kIsComplex<From>) {
        const auto low = Load<From>(&op.operand.low);
        const auto high = Load<From>(&op.operand.high);
        visit(zero,
              [=](From value, int64_t) { return ClipValue(value, low, high); });
      }
    } else if constexpr (!std::is_same_v<From, Bool>) {
      const auto operand = Load<From>(&op.operand);
      if (op.kind == ValueOp::Kind::kAdd) {
        visit(zero, [=](From value, int64_t) {
          return AddOrMultiply<false>(value, operand);
        });
      } else {
        visit(zero, [=](From value, int64_t) {
          return AddOrMultiply<true>(value, operand);
        });
      }
    }
  });
}

// Applies `op` to `count` aligned values on the CPU, the first at phase 0.
void ApplyOp(const ValueOp& op, const std::byte* in, int64_t count,
             std::byte* out);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_KERNELS_VALUE_OP_H_
