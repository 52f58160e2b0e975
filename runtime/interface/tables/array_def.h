#ifndef MIRRORFEED_RUNTIME_TABLES_ARRAY_DEF_H_
#define MIRRORFEED_RUNTIME_TABLES_ARRAY_DEF_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "absl/status/status.h"
#include "io/interface/mapped_file.h"
#include "mirrorfeed/array.h"
#include "mirrorfeed/tensor.h"

namespace mirrorfeed::internal {

// Rows that lie at regular strides, which are in bytes.
struct ArrayPiece {
  std::shared_ptr<const void> owner;
  const std::byte* base = nullptr;
  // Rows are numbered in row-major order over these axes.
  Shape counts;
  Shape steps;
  // Within a row.
  Shape strides;
  // If its rows are windows: how many axes of `counts` number the trajectories
  // that they are cut from.
  std::optional<size_t> trajectory_axes = std::nullopt;
  bool windows_overlap = false;
  // If set, the piece is one row that gives this, as at the end of a cut file.
  absl::Status damage = absl::OkStatus();

  int64_t size() const { return damage.ok() ? counts.value_count() : 1; }
};

// What an Array is inside.
struct ArrayDef {
  // `pieces` have rows of this dtype and shape.
  static Array Make(DType dtype, Shape row_shape,
                    std::vector<ArrayPiece> pieces);

  int64_t size() const { return ends.empty() ? 0 : ends.back(); }
  bool is_damaged() const;
  // Of parts of a few rows.
  uint32_t SampleChecksum(uint32_t before) const;

  struct Row {
    const ArrayPiece* piece;
    const std::byte* first_value;
  };
  Row Locate(int64_t row) const;
  // To be called once a piece's values have been read.
  void MarkRead(const ArrayPiece* piece) const {
    if (mapped != nullptr) mapped->MarkRead(piece - pieces.data());
  }

  DType dtype;
  Shape row_shape;
  std::vector<ArrayPiece> pieces;
  std::vector<int64_t> ends;  // The row after each piece.
  // By piece; null if none lies in a mapped file.
  MappedFileSetPtr mapped;
  // Whether each row's values follow one another.
  bool has_dense_rows = true;
  // If the array is just that.
  std::optional<Tensor> tensor = std::nullopt;
};

// The strides of a row-major array.
Shape DenseStrides(DType dtype, const Shape& shape);

// `rows`, and after them one row that fails with `damage`, unless that is OK.
Array WithDamage(const Array& rows, absl::Status damage);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_RUNTIME_TABLES_ARRAY_DEF_H_
