// Reading those fields of FromTensorSlices whose arrays have chunked pieces.

#ifndef MIRRORFEED_RUNTIME_SRC_SOURCES_CHUNKED_FIELDS_H_
#define MIRRORFEED_RUNTIME_SRC_SOURCES_CHUNKED_FIELDS_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "absl/status/status.h"
#include "runtime/interface/sources/table_source.h"
#include "runtime/interface/tables/array_def.h"
#include "runtime/src/tables/chunk_view.h"

namespace mirrorfeed::internal {

// Fields that are views of one stored array share its chunks, even if each has
// opened it for itself. Immutable.
class ChunkedFields {
 public:
  // `arrays` has the arrays of all fields, each with the same number of rows.
  explicit ChunkedFields(
      std::span<const std::shared_ptr<const ArrayDef>> arrays);

  bool has(size_t field) const { return fields_[field].array != nullptr; }

  // Sets what `rows` tells of chunks, if there are any.
  void Describe(SourceRows& rows) const;

  // As Table's, for the fields that it has.
  absl::Status Write(const RowOrder& rows, Outputs out, MemoryPool& pool) const;
  void ListReads(const RowOrder& rows, const FieldMask& fields,
                 ReadList& list) const;

 private:
  struct Piece {
    // Null, and no view, unless it has chunked rows.
    const ChunkedArray* store = nullptr;
    std::optional<ChunkView> view = std::nullopt;
    // A row's share of the decoded chunks; 0 if an earlier field has them.
    int64_t row_bytes = 0;
  };
  struct Field {
    // Null if it has no chunks.
    std::shared_ptr<const ArrayDef> array;
    std::vector<Piece> pieces;
  };

  std::vector<Field> fields_;
  bool has_any_ = false;
  std::vector<ChunkUse> uses_;
  std::shared_ptr<const std::vector<int64_t>> ends_;
  // Of all fields and rows, with each decoded chunk counted once.
  int64_t bytes_ = 0;
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_RUNTIME_SRC_SOURCES_CHUNKED_FIELDS_H_
