#ifndef MIRRORFEED_FORMATS_SRC_COMMON_RECORD_INDEX_H_
#define MIRRORFEED_FORMATS_SRC_COMMON_RECORD_INDEX_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "formats/src/common/chunk.h"
#include "io/interface/file_bytes.h"

namespace mirrorfeed::internal {

// Where the records of an uncompressed file lie.
class RecordIndex {
 public:
  // What tells that a stored index is still true of its file.
  struct Key {
    bool operator==(const Key&) const = default;

    FileStamp stamp;
    // Of the parser's state_id, and of whatever else would show a change.
    uint64_t checksum = 0;
    // Of its options_id, which decides only where damage is found.
    uint64_t options = 0;
  };

  // Reads through the one file of `files`. Errors name it.
  static absl::StatusOr<RecordIndex> Build(
      std::shared_ptr<const RecordFiles> files, const FileStamp& stamp);
  // See offsets().
  static RecordIndex Of(std::vector<int64_t> offsets);
  // None unless `stored` is a whole index with that key.
  static std::optional<RecordIndex> Parse(const FileBytes& stored,
                                          const Key& key);

  // An index file is Header() and then body().
  std::string Header(const Key& key) const;
  std::string_view body() const { return offsets_.text(); }

  // The offsets of its records, and where the last one ends.
  std::span<const int64_t> offsets() const {
    return {reinterpret_cast<const int64_t*>(offsets_.bytes.data()),
            offsets_.bytes.size() / sizeof(int64_t)};
  }
  int64_t records() const { return std::ssize(offsets()) - 1; }
  // Whether damage follows the last record.
  bool is_damaged() const { return is_damaged_; }

 private:
  FileBytes offsets_;
  bool is_damaged_ = false;
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_FORMATS_SRC_COMMON_RECORD_INDEX_H_
