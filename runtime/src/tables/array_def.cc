#include "runtime/interface/tables/array_def.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "base/interface/arithmetic.h"
#include "base/interface/checksum.h"
#include "base/interface/errors.h"
#include "io/interface/for_each_file.h"
#include "kernels/interface/gather.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/interface/tables/layout.h"
#include "runtime/interface/tables/scratch.h"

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
    def->is_addressable &= piece.file == nullptr && piece.chunked == nullptr;
    def->has_chunks |= piece.chunked != nullptr && piece.size() > 0;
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
        array.Locate(row).first_value());
    const std::string_view end =
        text.substr(text.size() - std::min(text.size(), kMaxBytes));
    before = Checksum("/", Checksum(end.substr(end.rfind('/') + 1), before));
  }
  return before;
}

// The bytes that a row's values lie among, from its first value.
struct RowSpan {
  int64_t offset = 0;
  int64_t bytes = 0;
};

RowSpan SpanOfRows(const ArrayDef& array, const ArrayPiece& piece) {
  if (array.row_shape.value_count() == 0) return {};
  RowSpan span = {.bytes = DTypeSize(array.dtype)};
  for (size_t axis = 0; axis < array.row_shape.size(); ++axis) {
    const int64_t reach = (array.row_shape[axis] - 1) * piece.strides[axis];
    span.offset += std::min<int64_t>(reach, 0);
    span.bytes += std::abs(reach);
  }
  return span;
}

// To decode a chunk could take long, and more memory than the feed may have.
absl::StatusOr<std::string> SampleOfChunk(const ChunkedArray& array,
                                          int64_t offset) {
  const ChunkGrid& grid = array.grid();
  const Shape strides = DenseStrides(grid.dtype, grid.shape);
  const Shape counts = grid.counts();
  int64_t chunk = 0;
  for (size_t axis = 0; axis < counts.size(); ++axis) {
    const int64_t index = offset / strides[axis] % grid.shape[axis];
    chunk = chunk * counts[axis] + index / grid.chunk_shape[axis];
  }
  absl::StatusOr<std::string> stored = array.Sample(chunk);
  // Damage shows at the rows that it spoils.
  if (absl::IsDataLoss(stored.status())) stored = "";
  MF_RETURN_IF_ERROR(stored.status());
  return Concat(grid.chunk_shape, offset, ' ', *stored);
}

}  // namespace

absl::StatusOr<uint32_t> ArrayDef::SampleChecksum(uint32_t before) const {
  constexpr int64_t kRows = 8;
  constexpr int64_t kMaxBytes = 4096;
  if (size() == 0) return before;
  if (dtype == DType::kString) return ChecksumOfNames(*this, before);
  const int64_t values =
      std::min(row_shape.value_count(),
               has_dense_rows ? kMaxBytes / DTypeSize(dtype) : 1);
  const int64_t bytes = values * DTypeSize(dtype);
  std::array<std::string, kRows + 1> samples;
  const auto take = [&](int64_t i) -> absl::Status {
    const Row row = Locate(i < kRows ? size() / kRows * i : size() - 1);
    if (const ChunkedArrayPtr& chunked = row.piece->chunked) {
      MF_ASSIGN_OR_RETURN(
          samples[i],
          SampleOfChunk(*chunked, row.piece->file_offset + row.offset));
    } else if (const DataFilePtr& file = row.piece->file) {
      samples[i].resize(bytes);
      return Annotate(
          file->name(),
          file->Read(row.piece->file_offset + row.offset, samples[i]));
    }
    if (row.first_value() != nullptr)
      samples[i].assign(reinterpret_cast<const char*>(row.first_value()),
                        bytes);
    return absl::OkStatus();
  };
  MF_RETURN_IF_ERROR(
      ForEachFile(kRows + 1, is_addressable ? 1 : kRequestsInFlight, take));
  for (const std::string& sample : samples) before = Checksum(sample, before);
  return before;
}

bool ArrayDef::is_damaged() const {
  return std::ranges::any_of(
      pieces, [](const ArrayPiece& piece) { return !piece.damage.ok(); });
}

ArrayDef::Row ArrayDef::Locate(int64_t row) const {
  const auto number = std::ranges::upper_bound(ends, row) - ends.begin();
  const ArrayPiece& piece = pieces[number];
  if (!piece.damage.ok()) return {&piece, 0};
  if (number > 0) row -= ends[number - 1];
  int64_t offset = 0;
  for (size_t axis = piece.counts.size() - 1; axis > 0; --axis) {
    offset += row % piece.counts[axis] * piece.steps[axis];
    row /= piece.counts[axis];
  }
  return {&piece, offset + row * piece.steps[0]};
}

absl::Status ArrayDef::Copy(const Row& row, std::byte* out,
                            MemoryPool& pool) const {
  const ArrayPiece& piece = *row.piece;
  MF_RETURN_IF_ERROR(piece.damage);
  const std::byte* first_value = row.first_value();
  Scratch scratch(pool);
  if (piece.file != nullptr) {
    const RowSpan span = SpanOfRows(*this, piece);
    std::byte* stored = out;
    if (!has_dense_rows) {
      MF_ASSIGN_OR_RETURN(stored, scratch.Take(span.bytes));
    }
    const absl::Status status = piece.file->Read(
        piece.file_offset + row.offset + span.offset,
        std::span(reinterpret_cast<char*>(stored), span.bytes));
    if (!status.ok()) return Annotate(piece.file->name(), status);
    if (has_dense_rows) return absl::OkStatus();
    first_value = stored - span.offset;
  } else if (const Prefetch* const prefetch = PrefetchScope::WithCopies()) {
    const RowSpan span = SpanOfRows(*this, piece);
    first_value =
        prefetch->Redirect(first_value + span.offset, span.bytes) - span.offset;
  }
  GatherStrided(first_value, row_shape, piece.strides, DTypeSize(dtype), out);
  MarkRead(&piece);
  return absl::OkStatus();
}

void ArrayDef::ListReads(const RowOrder& rows, ReadList& list) const {
  if (mapped == nullptr && is_addressable) return;
  // A row of a transposed view may be spread over the whole file.
  const int64_t widest = 16 * FieldBytes(dtype, row_shape) + kPageBytes;
  for (int64_t i = 0; i < rows.count; ++i) {
    const Row row = Locate(rows[i]);
    const ArrayPiece& piece = *row.piece;
    if (!piece.damage.ok() || piece.chunked != nullptr) continue;
    const auto [offset, bytes] = SpanOfRows(*this, piece);
    if (piece.file != nullptr) {
      list.Add(*piece.file, piece.file_offset + row.offset + offset, bytes);
    } else if (mapped != nullptr && bytes <= widest) {
      if (const MappedFilePtr& file = mapped->files()[&piece - pieces.data()])
        list.Add(*file, row.first_value() + offset, bytes);
    }
  }
}

std::vector<FoundFile> ArrayDef::Files() const {
  std::vector<FoundFile> files;
  const void* last = nullptr;
  for (size_t i = 0; i < pieces.size(); ++i) {
    const DataFile* const unmapped =
        pieces[i].size() > 0 ? pieces[i].file.get() : nullptr;
    const MappedFile* const file =
        mapped != nullptr ? mapped->files()[i].get() : nullptr;
    if (unmapped != nullptr && std::exchange(last, unmapped) != unmapped)
      files.push_back(unmapped->found());
    if (const ChunkedArray* const chunked = pieces[i].chunked.get();
        chunked != nullptr && std::exchange(last, chunked) != chunked)
      files.push_back(chunked->file());
    if (file != nullptr && std::exchange(last, file) != file)
      files.push_back({file->path(), file->stamp()});
  }
  return files;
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
