// Conversion of one value between numeric types, with the same bits on the CPU
// and the GPU. Written as selects rather than branches, so that it vectorises.

#ifndef MIRRORFEED_KERNELS_CONVERT_H_
#define MIRRORFEED_KERNELS_CONVERT_H_

#include <cstdint>
#include <limits>
#include <type_traits>

#include "kernels/interface/host_device.h"
#include "kernels/interface/numeric.h"

namespace mirrorfeed::internal {

template <typename To, typename From>
MF_HOST_DEVICE To BitCast(From value) {
  static_assert(sizeof(To) == sizeof(From));
  return Load<To>(&value);
}

// Device code can read constants, but cannot call std::numeric_limits.
template <typename T>
inline constexpr T kLowest = std::numeric_limits<T>::lowest();
template <typename T>
inline constexpr T kHighest = std::numeric_limits<T>::max();

// CPUs and GPUs make different NaNs, so every computed one becomes the same.
MF_HOST_DEVICE inline float Canonical(float value) {
  return value != value ? BitCast<float>(0x7FC00000U) : value;
}
MF_HOST_DEVICE inline double Canonical(double value) {
  return value != value ? BitCast<double>(uint64_t{0x7FF8} << 48) : value;
}

// The difference of the exponent biases, in a float's exponent field.
inline constexpr uint32_t kFloat16Rebias = (127U - 15U) << 23;

MF_HOST_DEVICE inline float Widen(Float16 value) {
  const uint32_t sign = (value.bits & 0x8000U) << 16;
  const uint32_t magnitude = value.bits & 0x7FFFU;
  const float subnormal =
      static_cast<float>(static_cast<int32_t>(magnitude)) * 0x1p-24F;
  uint32_t bits = (magnitude << 13) + kFloat16Rebias;
  bits = magnitude >= 0x7C00U ? bits | 0x7F800000U : bits;
  bits = magnitude < 0x0400U ? BitCast<uint32_t>(subnormal) : bits;
  return BitCast<float>(sign | bits);
}

MF_HOST_DEVICE inline float Widen(BFloat16 value) {
  return BitCast<float>(uint32_t{value.bits} << 16);
}

// Drops the lowest `kBits` bits, rounding to nearest even.
template <int kBits>
MF_HOST_DEVICE uint32_t RoundOff(uint32_t bits) {
  return (bits + ((1U << (kBits - 1)) - 1) + ((bits >> kBits) & 1)) >> kBits;
}

template <typename Half>
MF_HOST_DEVICE Half Narrow(float value) {
  const auto bits = BitCast<uint32_t>(value);
  if constexpr (std::is_same_v<Half, BFloat16>) {
    return {
        static_cast<uint16_t>(value != value ? 0x7FC0U : RoundOff<16>(bits))};
  } else {
    const uint32_t magnitude_bits = bits & 0x7FFFFFFFU;
    const auto magnitude = BitCast<float>(magnitude_bits);
    // The last place of 0.5f is that of a subnormal half, so the sum rounds.
    const uint32_t subnormal =
        BitCast<uint32_t>(magnitude + 0.5F) - BitCast<uint32_t>(0.5F);
    uint32_t half = RoundOff<13>(magnitude_bits - kFloat16Rebias);
    half = magnitude < 0x1p-14F ? subnormal : half;
    half = magnitude >= 65520.0F ? 0x7C00U : half;
    half |= (bits >> 16) & 0x8000U;
    return {static_cast<uint16_t>(value != value ? 0x7E00U : half)};
  }
}

// Rounds to a float whose last bit records any inexactness, so that narrowing
// it further gives what a single rounding of `value` would.
template <typename T>
MF_HOST_DEVICE float RoundToOddFloat(T value) {
  if constexpr (std::is_same_v<T, float> || sizeof(T) <= 2) {
    return static_cast<float>(value);
  } else if constexpr (std::is_integral_v<T> && sizeof(T) == 8) {
    // A double holds 53 bits: fold the lowest ones of a larger value into one.
    const bool is_large = (value >> 52) != 0 && (value >> 52) != ~T{0};
    const T folded = (value & ~T{0x7FF}) | ((value & 0x7FF) != 0 ? 0x800 : 0);
    return RoundToOddFloat(static_cast<double>(is_large ? folded : value));
  } else {
    const auto exact = static_cast<double>(value);
    const auto nearest = static_cast<float>(exact);
    const bool overshot = exact < 0 ? nearest < exact : nearest > exact;
    const bool inexact = nearest < exact || nearest > exact;
    const uint32_t truncated = BitCast<uint32_t>(nearest) - (overshot ? 1 : 0);
    return BitCast<float>(truncated | (inexact ? 1 : 0));
  }
}

template <typename Integer, typename Real>
MF_HOST_DEVICE Integer Saturate(Real value) {
  const bool too_high = value >= static_cast<Real>(kHighest<Integer>);
  const bool too_low = value <= static_cast<Real>(kLowest<Integer>);
  // NOLINTNEXTLINE(misc-redundant-expression): isnan, for the device too.
  const bool is_nan = value != value;
  const Real safe = too_high || too_low || is_nan ? Real{0} : value;
  const auto truncated = static_cast<Integer>(safe);
  return too_high ? kHighest<Integer> : too_low ? kLowest<Integer> : truncated;
}

// Floats round to nearest even. Into integers they truncate and saturate, and
// NaN gives 0. Integers wrap. A complex number loses its imaginary part.
template <typename To, typename From>
MF_HOST_DEVICE To Convert(From value) {
  if constexpr (std::is_same_v<To, From>) {
    return value;
  } else if constexpr (std::is_same_v<From, Bool>) {
    return Convert<To>(static_cast<uint8_t>(value.byte != 0));
  } else if constexpr (kIsHalf<From>) {
    return Convert<To>(Canonical(Widen(value)));
  } else if constexpr (kIsComplex<To>) {
    using Part = decltype(To::real);
    if constexpr (kIsComplex<From>) {
      return {Convert<Part>(value.real), Convert<Part>(value.imag)};
    } else {
      return {Convert<Part>(value), Part{0}};
    }
  } else if constexpr (std::is_same_v<To, Bool>) {
    if constexpr (kIsComplex<From>) {
      return {static_cast<uint8_t>(value.real != 0 || value.imag != 0)};
    } else {
      return {static_cast<uint8_t>(value != 0)};
    }
  } else if constexpr (kIsComplex<From>) {
    return Convert<To>(value.real);
  } else if constexpr (kIsHalf<To>) {
    return Narrow<To>(RoundToOddFloat(value));
  } else if constexpr (std::is_integral_v<From>) {
    return static_cast<To>(value);
  } else if constexpr (std::is_integral_v<To>) {
    return Saturate<To>(value);
  } else {
    return Canonical(static_cast<To>(value));
  }
}

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_KERNELS_CONVERT_H_
