// The types of a tensor's values. Plain values, safe on any thread.

#ifndef MIRRORFEED_DTYPE_H_
#define MIRRORFEED_DTYPE_H_

#include <bit>
#include <cstdint>
#include <iosfwd>
#include <string_view>
#include <type_traits>

#include "absl/status/statusor.h"

namespace mirrorfeed {

enum class DType : uint8_t {
  kBool,
  kInt8,
  kInt16,
  kInt32,
  kInt64,
  kUInt8,
  kUInt16,
  kUInt32,
  kUInt64,
  kFloat16,
  kBFloat16,
  kFloat32,
  kFloat64,
  kComplex64,
  kComplex128,
  kString,  // Each value is a std::string_view of bytes on the host.
};

// The bits of CUDA's __half and __nv_bfloat16. Tensor::Cast converts them.
struct Float16 {
  uint16_t bits;
};
struct BFloat16 {
  uint16_t bits;
};

// Names are NumPy's, such as "float32".
std::string_view DTypeName(DType dtype);
absl::StatusOr<DType> ParseDType(std::string_view name);
std::ostream& operator<<(std::ostream& out, DType dtype);

// The bytes of one value.
int64_t DTypeSize(DType dtype);

namespace internal {
// std::complex, cuda::std::complex and their like.
template <typename T>
concept ComplexValue = requires(T value) {
  requires std::is_floating_point_v<typename T::value_type>;
  value.imag();
};
}  // namespace internal

// The C++ types that have a dtype.
template <typename T>
concept Value =
    (std::is_arithmetic_v<T> && sizeof(T) <= 8) || internal::ComplexValue<T> ||
    std::is_same_v<T, Float16> || std::is_same_v<T, BFloat16> ||
    std::is_same_v<T, std::string_view>;

template <Value T>
constexpr DType DTypeOf() {
  if constexpr (std::is_same_v<T, bool>) {
    return DType::kBool;
  } else if constexpr (std::is_integral_v<T>) {
    const DType narrowest = std::is_signed_v<T> ? DType::kInt8 : DType::kUInt8;
    return static_cast<DType>(static_cast<int>(narrowest) +
                              std::countr_zero(sizeof(T)));
  } else if constexpr (std::is_floating_point_v<T>) {
    return sizeof(T) == 4 ? DType::kFloat32 : DType::kFloat64;
  } else if constexpr (internal::ComplexValue<T>) {
    return sizeof(T) == 8 ? DType::kComplex64 : DType::kComplex128;
  } else if constexpr (std::is_same_v<T, std::string_view>) {
    return DType::kString;
  } else {
    return std::is_same_v<T, Float16> ? DType::kFloat16 : DType::kBFloat16;
  }
}

}  // namespace mirrorfeed

#endif  // MIRRORFEED_DTYPE_H_
