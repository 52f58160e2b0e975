#include "formats/src/common/stored_array.h"

#include <array>
#include <bit>
#include <cstring>
#include <utility>

#include "base/interface/arithmetic.h"
#include "base/interface/errors.h"
#include "kernels/interface/gather.h"
#include "kernels/interface/numeric.h"
#include "mirrorfeed/status_macros.h"

namespace mirrorfeed::internal {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr auto kNumpyCodes = std::to_array<std::pair<std::string_view, DType>>({
    {"b1", DType::kBool},
    {"i1", DType::kInt8},
    {"i2", DType::kInt16},
    {"i4", DType::kInt32},
    {"i8", DType::kInt64},
    {"u1", DType::kUInt8},
    {"u2", DType::kUInt16},
    {"u4", DType::kUInt32},
    {"u8", DType::kUInt64},
    {"f2", DType::kFloat16},
    {"f4", DType::kFloat32},
    {"f8", DType::kFloat64},
    {"c8", DType::kComplex64},
    {"c16", DType::kComplex128},
});

Shape Strides(const StoredArray& array) {
  Shape strides = array.shape;
  int64_t stride = DTypeSize(array.dtype);
  for (size_t i = 0; i < strides.size(); ++i) {
    const size_t axis = array.fortran_order ? i : strides.size() - 1 - i;
    strides[axis] = stride;
    stride *= array.shape[axis];
  }
  return strides;
}

template <typename Word, typename Swap>
void SwapEachWord(std::span<std::byte> bytes, Swap swap) {
  for (size_t at = 0; at < bytes.size(); at += sizeof(Word)) {
    const Word word = swap(Load<Word>(&bytes[at]));
    std::memcpy(&bytes[at], &word, sizeof(Word));
  }
}

}  // namespace

std::optional<DType> DTypeOfNumpyCode(std::string_view code) {
  for (const auto& [known, dtype] : kNumpyCodes) {
    if (code == known) return dtype;
  }
  return std::nullopt;
}

void SwapByteOrder(DType dtype, std::span<std::byte> values) {
  const int64_t size = DTypeSize(dtype) / (IsComplex(dtype) ? 2 : 1);
  if (size == 2) {
    SwapEachWord<uint16_t>(values, [](auto x) { return __builtin_bswap16(x); });
  } else if (size == 4) {
    SwapEachWord<uint32_t>(values, [](auto x) { return __builtin_bswap32(x); });
  } else if (size == 8) {
    SwapEachWord<uint64_t>(values, [](auto x) { return __builtin_bswap64(x); });
  }
}

int64_t StoredArray::end() const {
  return SaturatingAdd(
      offset, SaturatingMultiply(shape.value_count(), DTypeSize(dtype)));
}

absl::Status StoredArray::CheckWithin(int64_t file_size) const {
  if (end() <= file_size) return absl::OkStatus();
  return DataLoss("cut short at byte ", file_size, ": its ", dtype, shape,
                  " array runs from byte ", offset, " to ", end());
}

absl::StatusOr<Tensor> ToTensor(const FileBytes& file,
                                const StoredArray& array) {
  MF_RETURN_IF_ERROR(array.CheckWithin(file.size()));
  const FileBytes data = file.Slice(array.offset, array.end() - array.offset);
  Tensor stored =
      Tensor::Wrap(array.dtype, array.shape, data.bytes, data.owner);
  if (!stored.status().ok()) return DataLoss(stored.status().message());
  if (!array.needs_swap() && !array.needs_transpose()) return stored;
  return Tensor::Create(
      array.dtype, array.shape, [&](const MutableTensorView& out) {
        GatherStrided(stored.bytes(), array.shape, Strides(array),
                      DTypeSize(array.dtype), out.bytes());
        if (array.needs_swap())
          SwapByteOrder(array.dtype, std::span(out.bytes(), out.byte_size()));
        return absl::OkStatus();
      });
}

}  // namespace mirrorfeed::internal
