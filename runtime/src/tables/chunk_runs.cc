#include "runtime/src/tables/chunk_runs.h"

#include <algorithm>
#include <cstddef>

#include "base/interface/arithmetic.h"
#include "runtime/interface/tables/chunked_array.h"
#include "runtime/interface/tables/layout.h"
#include "runtime/src/tables/chunk_view.h"

namespace mirrorfeed::internal {
namespace {

// Smaller runs are joined, so that the list stays short.
constexpr int64_t kMinChunkRunBytes = int64_t{16} << 10;
constexpr int64_t kMaxChunkRuns = int64_t{1} << 18;

// Windows that start in one run end in the next one's chunks, which are then
// decoded for both. Returns a run's length as a multiple of that overlap.
int64_t OverlapsInARun(int64_t overlap_bytes) {
  return overlap_bytes <= int64_t{512} << 10 ? 8 : 4;
}

// A piece's `counts` are levels, such as trajectories and their windows.
class PieceCutter {
 public:
  PieceCutter(const ArrayPiece& piece, const Shape& row_shape)
      : piece_(piece),
        grid_(piece.chunked->grid()),
        dense_(DenseStrides(grid_.dtype, grid_.shape)),
        spans_(piece.counts.size() + 1) {
    spans_.back().assign(dense_.size(), 1);
    for (size_t axis = 0; axis < row_shape.size(); ++axis)
      Widen(row_shape[axis], piece.strides[axis], spans_.back());
    for (size_t level = piece.counts.size(); level-- > 0;) {
      spans_[level] = spans_[level + 1];
      Widen(piece.counts[level], piece.steps[level], spans_[level]);
    }
  }

  int64_t bytes() const {
    // Windows that lie far apart leave out the chunks between them.
    return std::min(
        BytesOf(0, piece_.file_offset),
        SaturatingMultiply(BytesOf(piece_.counts.size(), piece_.file_offset),
                           piece_.size()));
  }

  // Adds the runs of its rows, the first of which has that position.
  void Cut(int64_t position, int64_t min_bytes, ChunkRuns& runs) const {
    CutLevel(0, piece_.file_offset, position, piece_.size(), min_bytes, runs);
  }

 private:
  void Widen(int64_t count, int64_t stride, Shape& span) const {
    if (count < 2) return;
    const AxisStep step = AxisStep::Of(dense_, stride);
    span[step.axis] += (count - 1) * step.places;
  }

  int64_t IndexAt(int64_t offset, size_t axis) const {
    return offset / dense_[axis] % grid_.shape[axis];
  }

  int64_t ChunksAlong(size_t axis, size_t level, int64_t offset) const {
    const int64_t length = grid_.chunk_shape[axis];
    return CeilDivide(IndexAt(offset, axis) % length + spans_[level][axis],
                      length);
  }

  // Of the chunks that all rows of a level lie in.
  int64_t BytesOf(size_t level, int64_t offset) const {
    int64_t bytes = grid_.chunk_bytes();
    for (size_t axis = 0; axis < dense_.size(); ++axis)
      bytes = SaturatingMultiply(bytes, ChunksAlong(axis, level, offset));
    return bytes;
  }

  void CutLevel(size_t level, int64_t offset, int64_t position, int64_t rows,
                int64_t min_bytes, ChunkRuns& runs) const {
    const int64_t count = piece_.counts[level];
    const bool is_last = level + 1 == piece_.counts.size();
    const int64_t place_bytes = BytesOf(level + 1, offset);
    if ((count == 1 && is_last) || (count > 1 && piece_.steps[level] == 0))
      return runs.ends.push_back(position + rows);
    if (count == 1)
      return CutLevel(level + 1, offset, position, rows, min_bytes, runs);

    const auto [axis, step] = AxisStep::Of(dense_, piece_.steps[level]);
    const int64_t chunk = grid_.chunk_shape[axis];
    const int64_t first = IndexAt(offset, axis);
    const int64_t span = spans_[level + 1][axis];
    const int64_t place_rows = rows / count;
    const bool has_own_chunks =
        step % chunk == 0 && first % chunk + span <= step;
    if (has_own_chunks && !is_last && place_bytes > min_bytes) {
      for (int64_t i = 0; i < count; ++i) {
        CutLevel(level + 1, offset + i * piece_.steps[level],
                 position + i * place_rows, place_rows, min_bytes, runs);
      }
      return;
    }

    // The chunks at one place of the grid along `axis`.
    const int64_t layer_bytes =
        place_bytes / ChunksAlong(axis, level + 1, offset);
    const bool crosses_chunks =
        span > 1 && !has_own_chunks &&
        (chunk % step != 0 || first % step + span > step);
    const int64_t overlap = crosses_chunks ? CeilDivide(span - 1, chunk) : 0;
    const int64_t overlap_bytes = SaturatingMultiply(overlap, layer_bytes);
    runs.working_bytes =
        std::max(runs.working_bytes, SaturatingAdd(overlap_bytes, layer_bytes));
    const int64_t layers =
        std::max(CeilDivide(min_bytes, layer_bytes),
                 SaturatingMultiply(overlap, OverlapsInARun(overlap_bytes)));
    const int64_t run_length = SaturatingMultiply(layers, chunk);
    for (int64_t done = 0; done < count;) {
      const int64_t index = first + done * step;
      const int64_t end = SaturatingAdd(index - index % chunk, run_length);
      done = std::min(count, CeilDivide(end - first, step));
      // A few last windows are not worth their overlap.
      if ((count - done) * step < overlap * chunk) done = count;
      runs.ends.push_back(position + done * place_rows);
    }
  }

  const ArrayPiece& piece_;
  const ChunkGrid& grid_;
  const Shape dense_;
  // By level: how far all its rows reach along each axis of the array. The last
  // is for one row.
  std::vector<Shape> spans_;
};

}  // namespace

ChunkRuns ChunkRuns::Of(const ArrayDef& array) {
  const int64_t row_bytes = FieldBytes(array.dtype, array.row_shape);
  ChunkRuns runs;
  int64_t total = 0;
  for (const ArrayPiece& piece : array.pieces) {
    runs.piece_bytes.push_back(
        piece.chunked != nullptr && piece.size() > 0
            ? PieceCutter(piece, array.row_shape).bytes()
            : SaturatingMultiply(piece.size(), row_bytes));
    total = SaturatingAdd(total, runs.piece_bytes.back());
  }
  const int64_t min_bytes = std::max(kMinChunkRunBytes, total / kMaxChunkRuns);
  for (size_t i = 0; i < array.pieces.size(); ++i) {
    const ArrayPiece& piece = array.pieces[i];
    int64_t position = array.ends[i] - piece.size();
    if (piece.chunked != nullptr && piece.size() > 0) {
      PieceCutter(piece, array.row_shape).Cut(position, min_bytes, runs);
      continue;
    }
    // Other pieces can be cut anywhere.
    while (position < array.ends[i]) {
      position =
          std::min(SaturatingAdd(position, CeilDivide(min_bytes, row_bytes)),
                   array.ends[i]);
      runs.ends.push_back(position);
    }
  }
  return runs;
}

}  // namespace mirrorfeed::internal
