// Where the rows of a chunked piece lie among its chunks.

#ifndef MIRRORFEED_RUNTIME_SRC_TABLES_CHUNK_VIEW_H_
#define MIRRORFEED_RUNTIME_SRC_TABLES_CHUNK_VIEW_H_

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "runtime/interface/tables/array_def.h"
#include "runtime/interface/tables/chunked_array.h"

namespace mirrorfeed::internal {

// A stride of a chunked piece, as a number of places along an axis of its
// array.
struct AxisStep {
  // For a stride that is taken: that of an axis with two places or more.
  // That of repeated rows has no places.
  static AxisStep Of(const Shape& dense_strides, int64_t stride);

  size_t axis = 0;
  int64_t places = 1;
};

// A row is a box of the array, or for windows of windows, several. Immutable.
class ChunkView {
 public:
  // What a row has of one chunk. Offsets are in bytes.
  struct Part {
    int64_t chunk = 0;
    int64_t chunk_offset = 0;
    int64_t row_offset = 0;
  };
  // The size of a part, on the axes along which any part is longer than 1.
  using Extents = std::span<const int64_t>;

  // `piece` has rows, and `row_shape` has values.
  ChunkView(const ArrayPiece& piece, const Shape& row_shape);

  // Calls `visit(part, extents)` for each part of the row whose first value has
  // that offset in the array, until it returns false.
  template <typename Visitor>
  bool ForEachPart(int64_t offset, Visitor visit) const {
    std::array<int64_t, ChunkGrid::kMaxRank> extents;
    return VisitBoxes(0, offset, 0, extents.data(), visit);
  }

  // How many rows, from the piece's `row` at `offset` on, are sure to lie in
  // just the chunks that this one does.
  int64_t RowsInSameChunks(int64_t row, int64_t offset) const;

  // `from` is the part's first value in its chunk, and `to` that in its row.
  void Copy(const std::byte* from, const int64_t* extents, std::byte* to) const;

 private:
  struct Axis {
    // Between neighbouring values: in the array, in a chunk and in a row.
    int64_t array_stride = 0;
    int64_t chunk_stride = 0;
    int64_t row_stride = 0;
    // Between the numbers of neighbouring chunks.
    int64_t grid_stride = 0;
    int64_t chunk_length = 1;
    int64_t box_length = 1;

    bool is_copied() const { return chunk_length > 1 && box_length > 1; }
  };
  // An axis of the row that numbers its boxes.
  struct BoxAxis {
    int64_t count;
    int64_t array_stride;
    int64_t row_stride;
  };

  template <typename Visitor>
  bool VisitBoxes(size_t level, int64_t offset, int64_t row_offset,
                  int64_t* extents, Visitor& visit) const {
    if (level == box_axes_.size())
      return VisitParts(0, offset, {.row_offset = row_offset}, extents, 0,
                        visit);
    const BoxAxis& axis = box_axes_[level];
    for (int64_t i = 0; i < axis.count; ++i) {
      if (!VisitBoxes(level + 1, offset + i * axis.array_stride,
                      row_offset + i * axis.row_stride, extents, visit))
        return false;
    }
    return true;
  }

  template <typename Visitor>
  bool VisitParts(size_t level, int64_t offset, const Part& outer,
                  int64_t* extents, size_t known, Visitor& visit) const {
    const Axis& axis = axes_[level];
    const int64_t index = offset / axis.array_stride;
    int64_t place = index / axis.chunk_length;
    int64_t within = index % axis.chunk_length;
    const size_t count = known + (axis.is_copied() ? 1 : 0);
    for (int64_t done = 0; done < axis.box_length; ++place, within = 0) {
      const Part part = {outer.chunk + place * axis.grid_stride,
                         outer.chunk_offset + within * axis.chunk_stride,
                         outer.row_offset + done * axis.row_stride};
      const int64_t length =
          std::min(axis.chunk_length - within, axis.box_length - done);
      extents[known] = length;
      done += length;
      if (!(level + 1 == axes_.size()
                ? visit(part, Extents(extents, count))
                : VisitParts(level + 1, offset % axis.array_stride, part,
                             extents, count, visit)))
        return false;
    }
    return true;
  }

  void CopyFrom(size_t level, const std::byte* from, const int64_t* extents,
                std::byte* to) const;

  // The array's, but for the last ones that both chunks and rows have whole.
  std::vector<Axis> axes_;
  // The bytes of those last axes, which move as one value.
  int64_t value_bytes_;
  std::vector<Axis> copied_axes_;
  std::vector<BoxAxis> box_axes_;
  // This many rows follow one another, each `row_step_` after the last.
  int64_t stepped_rows_;
  AxisStep row_step_;
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_RUNTIME_SRC_TABLES_CHUNK_VIEW_H_
