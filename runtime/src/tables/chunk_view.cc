#include "runtime/src/tables/chunk_view.h"

#include <cstring>
#include <iterator>

namespace mirrorfeed::internal {

AxisStep AxisStep::Of(const Shape& dense_strides, int64_t stride) {
  if (stride == 0) return {.places = 0};
  // A step stays within its axis, so it is less than the stride of the one
  // before.
  size_t axis = 0;
  while (dense_strides[axis] > stride) ++axis;
  return {axis, stride / dense_strides[axis]};
}

ChunkView::ChunkView(const ArrayPiece& piece, const Shape& row_shape)
    : value_bytes_(DTypeSize(piece.chunked->grid().dtype)),
      stepped_rows_(piece.counts.back()) {
  const ChunkGrid& grid = piece.chunked->grid();
  const Shape array_strides = DenseStrides(grid.dtype, grid.shape);
  const Shape chunk_strides = DenseStrides(grid.dtype, grid.chunk_shape);
  const Shape row_strides = DenseStrides(grid.dtype, row_shape);
  const Shape grid_strides = DenseStrides(DType::kUInt8, grid.counts());
  for (size_t axis = 0; axis < grid.shape.size(); ++axis) {
    axes_.push_back({.array_stride = array_strides[axis],
                     .chunk_stride = chunk_strides[axis],
                     .grid_stride = grid_strides[axis],
                     .chunk_length = grid.chunk_shape[axis]});
  }
  for (size_t i = row_shape.size(); i-- > 0;) {
    if (row_shape[i] == 1) continue;
    const AxisStep step = AxisStep::Of(array_strides, piece.strides[i]);
    if (Axis& axis = axes_[step.axis];
        step.places == 1 && axis.box_length == 1) {
      axis.box_length = row_shape[i];
      axis.row_stride = row_strides[i];
    } else {
      box_axes_.push_back({row_shape[i], piece.strides[i], row_strides[i]});
    }
  }
  while (axes_.size() > 1) {
    const Axis& last = axes_.back();
    const int64_t length = grid.shape[axes_.size() - 1];
    if (last.chunk_length != length || last.box_length != length ||
        (length > 1 && last.row_stride != value_bytes_))
      break;
    value_bytes_ *= length;
    axes_.pop_back();
  }
  std::ranges::copy_if(axes_, std::back_inserter(copied_axes_),
                       &Axis::is_copied);
  if (stepped_rows_ > 1)
    row_step_ = AxisStep::Of(array_strides, piece.steps.back());
}

int64_t ChunkView::RowsInSameChunks(int64_t row, int64_t offset) const {
  if (row_step_.places == 0) return stepped_rows_ - row % stepped_rows_;
  if (stepped_rows_ == 1 || !box_axes_.empty()) return 1;
  const Axis& axis = axes_[row_step_.axis];
  if (row_step_.axis > 0) offset %= axes_[row_step_.axis - 1].array_stride;
  const int64_t first = offset / axis.array_stride;
  const int64_t last = first + axis.box_length - 1;
  const int64_t room =
      axis.chunk_length - 1 -
      std::max(first % axis.chunk_length, last % axis.chunk_length);
  return std::min(room / row_step_.places + 1,
                  stepped_rows_ - row % stepped_rows_);
}

void ChunkView::Copy(const std::byte* from, const int64_t* extents,
                     std::byte* to) const {
  if (copied_axes_.empty()) {
    std::memcpy(to, from, value_bytes_);
  } else {
    CopyFrom(0, from, extents, to);
  }
}

void ChunkView::CopyFrom(size_t level, const std::byte* from,
                         const int64_t* extents, std::byte* to) const {
  const int64_t count = extents[level];
  const int64_t from_stride = copied_axes_[level].chunk_stride;
  const int64_t to_stride = copied_axes_[level].row_stride;
  if (level + 1 < copied_axes_.size()) {
    for (int64_t i = 0; i < count; ++i)
      CopyFrom(level + 1, from + i * from_stride, extents, to + i * to_stride);
    return;
  }
  if (from_stride == value_bytes_ && to_stride == value_bytes_) {
    std::memcpy(to, from, count * value_bytes_);
    return;
  }
  // A size that the compiler knows needs no call.
  const auto copy_each = [&](size_t bytes) {
    for (int64_t i = 0; i < count; ++i)
      std::memcpy(to + i * to_stride, from + i * from_stride, bytes);
  };
  if (value_bytes_ == 4) return copy_each(4);
  if (value_bytes_ == 8) return copy_each(8);
  copy_each(value_bytes_);
}

}  // namespace mirrorfeed::internal
