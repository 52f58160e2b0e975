#ifndef MIRRORFEED_FORMATS_SRC_ARROW_ROW_MAJOR_GROUPS_H_
#define MIRRORFEED_FORMATS_SRC_ARROW_ROW_MAJOR_GROUPS_H_

#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/interface/mutex.h"
#include "formats/src/arrow/row_groups.h"
#include "io/interface/chunk_store.h"
#include "runtime/interface/tables/arena.h"

namespace mirrorfeed::internal {

// The numeric scalar fields of row groups, decoded and then laid out by row. A
// shuffle then misses the cache once for up to 64 bytes of a row, and not once
// for each value. Each set of fields that is asked for has chunks of its own.
class RowMajorGroups final : public ChunkStore {
 public:
  // Fields of one size, whose values lie side by side. It is a chunk's part.
  struct Strip {
    int64_t value_bytes;
    std::vector<size_t> fields = {};
  };
  struct FieldSet {
    FieldMask fields;
    std::vector<Strip> strips;
    // The first so many.
    PartMask parts;
    // That of group 0.
    int64_t first_chunk;
  };

  explicit RowMajorGroups(std::shared_ptr<const RowGroups> groups)
      : ChunkStore(groups->part_count()), groups_(std::move(groups)) {}

  // Takes the fields that it should serve out of `wanted`. Null if they are too
  // few to gain by it. The result lives as long as this.
  const FieldSet* Claim(FieldMask& wanted) const;

  // As ColumnTable::WriteGroup, for the fields of `set`.
  absl::Status Write(const FieldSet& set, int64_t group,
                     std::span<const int64_t> rows, Outputs out,
                     Arena& arena) const;

  int64_t DecodedBytes(int64_t chunk, size_t part) const override;
  void ListReads(int64_t chunk, size_t part, ReadList& list) const override;
  absl::StatusOr<std::shared_ptr<const void>> Decode(
      int64_t chunk, size_t part, ChunkMemory& memory) const override;

 private:
  int64_t group_count() const { return std::ssize(groups_->groups()); }
  const Strip& StripOf(int64_t chunk, size_t part) const;

  const std::shared_ptr<const RowGroups> groups_;
  mutable Mutex mutex_;
  mutable std::deque<FieldSet> sets_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_FORMATS_SRC_ARROW_ROW_MAJOR_GROUPS_H_
