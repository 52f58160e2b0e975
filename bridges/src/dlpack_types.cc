#include "bridges/src/dlpack_types.h"

#include <cstdint>
#include <utility>

#include "base/interface/errors.h"

namespace mirrorfeed::internal {
namespace {

// kDLBool, which headers before DLPack 0.8 lack.
constexpr uint8_t kBoolCode = 6;

constexpr std::pair<DType, uint8_t> kTypeCodes[] = {
    {DType::kBool, kBoolCode},        {DType::kInt8, kDLInt},
    {DType::kInt16, kDLInt},          {DType::kInt32, kDLInt},
    {DType::kInt64, kDLInt},          {DType::kUInt8, kDLUInt},
    {DType::kUInt16, kDLUInt},        {DType::kUInt32, kDLUInt},
    {DType::kUInt64, kDLUInt},        {DType::kFloat16, kDLFloat},
    {DType::kBFloat16, kDLBfloat},    {DType::kFloat32, kDLFloat},
    {DType::kFloat64, kDLFloat},      {DType::kComplex64, kDLComplex},
    {DType::kComplex128, kDLComplex},
};

uint8_t BitsOf(DType dtype) { return 8 * DTypeSize(dtype); }

}  // namespace

absl::StatusOr<DLDataType> ToDLDataType(DType dtype) {
  for (const auto& [known, code] : kTypeCodes) {
    if (known == dtype) return DLDataType{code, BitsOf(dtype), /*lanes=*/1};
  }
  return InvalidArgument(
      "DLPack has no strings; name the field in the feed's destinations, for "
      "the device, to get its bytes and offsets");
}

absl::StatusOr<DType> FromDLDataType(DLDataType type) {
  for (const auto& [dtype, code] : kTypeCodes) {
    if (type.code == code && type.bits == BitsOf(dtype) && type.lanes == 1)
      return dtype;
  }
  return InvalidArgument("no dtype has the code ", int{type.code}, ", ",
                         int{type.bits}, " bits and ", type.lanes, " lanes");
}

}  // namespace mirrorfeed::internal
