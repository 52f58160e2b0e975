#include "runtime/interface/tables/array_def.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "base/interface/arithmetic.h"
#include "base/interface/checksum.h"
#include "base/interface/errors.h"

namespace mirrorfeed::internal {

Array ArrayDef::Make(DType dtype, Shape row_shape,
                     std::vector<ArrayPiece> pieces) {
  auto def = std::make_shared<ArrayDef>(
      ArrayDef{dtype, std::move(row_shape), std::move(pieces)});
  const Shape dense = DenseStrides(dtype, def->row_shape);
  std::vector<MappedFilePtr> files;
  for (const ArrayPiece& piece : def->pieces) {
    files.push_back(piece.size() > 0 ? MappedFile::At(piece.base) : nullptr);
    def->ends.push_back(SaturatingAdd(def->size(), piece.size()));
    def->has_dense_rows &= !piece.damage.ok() || piece.strides == dense;
  }
  def->mapped = MappedFileSet::Of(std::move(files));
  if (def->size() == kUnbounded)
    return Array(
        InvalidArgument("an array must have fewer than 2^63 - 1 rows"));
  return Array(std::move(def));
}

namespace {

// Strings may be paths, whose folders must not count, and each of which
// matters.
uint32_t ChecksumOfNames(const ArrayDef& array, uint32_t before) {
  constexpr int64_t kMaxRows = 65536;
  constexpr size_t kMaxBytes = 256;
  if (array.row_shape.value_count() == 0) return before;
  for (int64_t row = 0; row < array.size();
       row += CeilDivide(array.size(), kMaxRows)) {
    const auto text = *reinterpret_cast<const std::string_view*>(
        array.Locate(row).first_value);
    const std::string_view end =
        text.substr(text.size() - std::min(text.size(), kMaxBytes));
    before = Checksum("/", Checksum(end.substr(end.rfind('/') + 1), before));
  }
  return before;
}

}  // namespace

uint32_t ArrayDef::SampleChecksum(uint32_t before) const {
  constexpr int64_t kRows = 8;
  constexpr int64_t kMaxBytes = 4096;
  if (size() == 0) return before;
  if (dtype == DType::kString) return ChecksumOfNames(*this, before);
  const int64_t values =
      std::min(row_shape.value_count(),
               has_dense_rows ? kMaxBytes / DTypeSize(dtype) : 1);
  for (int64_t i = 0; i <= kRows; ++i) {
    const Row row = Locate(i < kRows ? size() / kRows * i : size() - 1);
    if (!row.piece->damage.ok()) continue;
    before = Checksum({reinterpret_cast<const char*>(row.first_value),
                       static_cast<size_t>(values * DTypeSize(dtype))},
                      before);
  }
  return before;
}

bool ArrayDef::is_damaged() const {
  return std::ranges::any_of(
      pieces, [](const ArrayPiece& piece) { return !piece.damage.ok(); });
}

ArrayDef::Row ArrayDef::Locate(int64_t row) const {
  const auto number = std::ranges::upper_bound(ends, row) - ends.begin();
  const ArrayPiece& piece = pieces[number];
  if (!piece.damage.ok()) return {&piece, nullptr};
  if (number > 0) row -= ends[number - 1];
  int64_t offset = 0;
  for (size_t axis = piece.counts.size() - 1; axis > 0; --axis) {
    offset += row % piece.counts[axis] * piece.steps[axis];
    row /= piece.counts[axis];
  }
  return {&piece, piece.base + (offset + row * piece.steps[0])};
}

Shape DenseStrides(DType dtype, const Shape& shape) {
  Shape strides = shape;
  int64_t stride = DTypeSize(dtype);
  for (size_t axis = shape.size(); axis-- > 0;) {
    strides[axis] = stride;
    stride = SaturatingMultiply(stride, shape[axis]);
  }
  return strides;
}

Array WithDamage(const Array& rows, absl::Status damage) {
  if (damage.ok() || !rows.def().ok()) return rows;
  const ArrayDef& def = **rows.def();
  std::vector<ArrayPiece> pieces = def.pieces;
  pieces.push_back({.damage = std::move(damage)});
  return ArrayDef::Make(def.dtype, def.row_shape, std::move(pieces));
}

}  // namespace mirrorfeed::internal
