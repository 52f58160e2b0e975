#ifndef MIRRORFEED_FORMATS_SRC_ARROW_ARROW_COLUMN_H_
#define MIRRORFEED_FORMATS_SRC_ARROW_ARROW_COLUMN_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "formats/interface/arrow_c_data.h"
#include "formats/src/arrow/arrow_types.h"
#include "formats/src/columns/column_field.h"
#include "runtime/interface/tables/arena.h"

namespace mirrorfeed::internal {

// Writes one field from the buffers of an Arrow batch. It trusts their sizes,
// but checks each offset and index in them. Immutable.
class ArrowColumn {
 public:
  enum class Strings : uint8_t { kCopy, kPointIntoBatch };

  // `path` is of ArrowColumns. The batch and `field` outlive it.
  ArrowColumn(const ArrowSchema& schema, const ArrowArray& batch,
              std::span<const int32_t> path, const ColumnField& field,
              Strings strings);

  // Where the field's values lie by row, if they need no change; or else null.
  const std::byte* plain_rows() const {
    return is_flat_ && plain_values_ != nullptr
               ? plain_values_ + flat_offset_ * field_bytes_
               : nullptr;
  }

  // Errors name the column.
  absl::Status Write(std::span<const int64_t> rows, std::byte* out,
                     Arena& arena) const;

 private:
  // One array on the way from the batch to the values.
  struct Level {
    // Its offset, size or index at that place of a buffer.
    int64_t NumberAt(size_t buffer, int64_t place) const;
    void PrefetchNumbers(std::span<const int64_t> places) const;
    // Turns its own indexes into places in its buffers, or -1 for nulls.
    void FindPlaces(std::span<int64_t> indexes) const;

    ArrowType type;
    const ArrowArray* array;
    // Null if all are valid.
    const uint8_t* validity;
    // What its offsets or indexes must stay within.
    int64_t limit = 0;
  };
  struct Run {
    int64_t first;
    int64_t count;
  };

  // From indexes of the level `depth` to places in the next list or in the
  // values. Returns the depth of that.
  absl::StatusOr<size_t> Descend(size_t depth,
                                 std::span<int64_t> indexes) const;
  absl::Status WriteTile(std::span<int64_t> rows, std::byte* out,
                         Arena& arena) const;
  absl::Status WriteList(size_t depth, int64_t place, std::byte* out,
                         Arena& arena) const;
  static absl::StatusOr<Run> RunAt(const Level& list, int64_t place);
  absl::Status WriteValues(std::span<const int64_t> places, std::byte* out,
                           Arena& arena) const;
  // As the values' own dtype, with zeros for nulls.
  void LoadNumbers(std::span<const int64_t> places, std::byte* out) const;
  // None if it is out of bounds.
  std::optional<std::string_view> StringAt(int64_t place) const;

  const ColumnField& field_;
  const Strings strings_;
  const int64_t field_bytes_;
  std::vector<Level> levels_;
  // Where the values start, if they are the field's as they are, with no nulls.
  const std::byte* plain_values_ = nullptr;
  // Whether no level before the values has lists, nulls or a dictionary.
  bool is_flat_ = true;
  int64_t flat_offset_ = 0;
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_FORMATS_SRC_ARROW_ARROW_COLUMN_H_
