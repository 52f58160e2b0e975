#ifndef MIRRORFEED_RUNTIME_TABLES_ARRAY_DEF_H_
#define MIRRORFEED_RUNTIME_TABLES_ARRAY_DEF_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/interface/memory_pool.h"
#include "io/interface/data_file.h"
#include "io/interface/mapped_file.h"
#include "io/interface/read_list.h"
#include "kernels/interface/row_order.h"
#include "mirrorfeed/array.h"
#include "mirrorfeed/tensor.h"
#include "runtime/interface/tables/chunked_array.h"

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
  // In place of `base`, for a file that is not addressable.
  DataFilePtr file = nullptr;
  int64_t file_offset = 0;
  // In place of both. Strides and `file_offset` are then those that the whole
  // array would have in row-major order.
  ChunkedArrayPtr chunked = nullptr;
  // Its last axes of `counts` then repeat a row, by steps of 0.
  bool repeats_rows = false;

  // Moves its start.
  void Skip(int64_t bytes) {
    if (base != nullptr) base += bytes;
    file_offset += bytes;
  }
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
  absl::StatusOr<uint32_t> SampleChecksum(uint32_t before) const;

  struct Row {
    // Null if it is damaged, or not addressable.
    const std::byte* first_value() const {
      return piece->base != nullptr ? piece->base + offset : nullptr;
    }

    const ArrayPiece* piece;
    int64_t offset;
  };
  Row Locate(int64_t row) const;
  // Writes a row's values, unless they are chunked. Errors name the file.
  absl::Status Copy(const Row& row, std::byte* out, MemoryPool& pool) const;
  // It passes over chunked rows.
  void ListReads(const RowOrder& rows, ReadList& list) const;
  // Those that its pieces lie in, in order.
  std::vector<FoundFile> Files() const;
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
  // Whether all its values have addresses.
  bool is_addressable = true;
  // Whether any piece is chunked. Rows are then read through ChunkedFields.
  bool has_chunks = false;
  // If the array is just that.
  std::optional<Tensor> tensor = std::nullopt;
};

// The strides of a row-major array.
Shape DenseStrides(DType dtype, const Shape& shape);

// Array::Join, whose mistake starts with the name of the part that does not
// fit.
Array JoinNamed(const std::vector<Array>& parts,
                absl::FunctionRef<std::string(size_t)> name_of);

// `rows`, and after them one row that fails with `damage`, unless that is OK.
Array WithDamage(const Array& rows, absl::Status damage);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_RUNTIME_TABLES_ARRAY_DEF_H_
