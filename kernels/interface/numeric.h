// The C++ type that kernels use for each numeric dtype.

#ifndef MIRRORFEED_KERNELS_NUMERIC_H_
#define MIRRORFEED_KERNELS_NUMERIC_H_

#include <cstdint>
#include <cstring>
#include <type_traits>

#include "kernels/interface/host_device.h"
#include "mirrorfeed/dtype.h"

namespace mirrorfeed::internal {

// A file may hold any byte where a bool belongs, which `bool` may not.
struct Bool {
  uint8_t byte;
};

// std::complex does not work in device code.
template <typename T>
struct Complex {
  T real;
  T imag;
};

template <typename T>
inline constexpr bool kIsComplex =
    std::is_same_v<T, Complex<float>> || std::is_same_v<T, Complex<double>>;
template <typename T>
inline constexpr bool kIsHalf =
    std::is_same_v<T, Float16> || std::is_same_v<T, BFloat16>;

constexpr bool IsInteger(DType dtype) {
  return dtype >= DType::kInt8 && dtype <= DType::kUInt64;
}
constexpr bool IsSignedInteger(DType dtype) {
  return dtype >= DType::kInt8 && dtype <= DType::kInt64;
}
constexpr bool IsFloat(DType dtype) {
  return dtype >= DType::kFloat16 && dtype <= DType::kFloat64;
}
constexpr bool IsComplex(DType dtype) {
  return dtype == DType::kComplex64 || dtype == DType::kComplex128;
}

// Reads a T from the start of `from`, at any alignment.
template <typename T>
MF_HOST_DEVICE T Load(const void* from) {
  T value;
  memcpy(&value, from, sizeof(T));
  return value;
}

// Calls `visit` with a zero of the dtype's type; does nothing for strings.
template <typename Visitor>
MF_HOST_DEVICE void VisitNumeric(DType dtype, Visitor visit) {
  // clang-format off
  switch (dtype) {
    case DType::kBool:       return visit(Bool{});
    case DType::kInt8:       return visit(int8_t{});
    case DType::kInt16:      return visit(int16_t{});
    case DType::kInt32:      return visit(int32_t{});
    case DType::kInt64:      return visit(int64_t{});
    case DType::kUInt8:      return visit(uint8_t{});
    case DType::kUInt16:     return visit(uint16_t{});
    case DType::kUInt32:     return visit(uint32_t{});
    case DType::kUInt64:     return visit(uint64_t{});
    case DType::kFloat16:    return visit(Float16{});
    case DType::kBFloat16:   return visit(BFloat16{});
    case DType::kFloat32:    return visit(float{});
    case DType::kFloat64:    return visit(double{});
    case DType::kComplex64:  return visit(Complex<float>{});
    case DType::kComplex128: return visit(Complex<double>{});
    case DType::kString:     return;
  }
  // clang-format on
}

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_KERNELS_NUMERIC_H_
