#ifndef MIRRORFEED_FORMATS_COMMON_RECORD_INDEX_H_
#define MIRRORFEED_FORMATS_COMMON_RECORD_INDEX_H_

#include <cstdint>
#include <filesystem>
#include <string>

#include "absl/status/statusor.h"
#include "formats/src/common/record_parser.h"
#include "io/interface/file_bytes.h"

namespace mirrorfeed::internal {

// An uncompressed file, mapped, and where its records start.
struct RecordIndex {
  // Reads through the file, unless `folder` has an index that is still valid.
  // If `folder` is not empty, the index is kept there.
  static absl::StatusOr<RecordIndex> Open(const std::string& path,
                                          const RecordParser& parser,
                                          const std::filesystem::path& folder,
                                          bool mmap = true);

  int64_t size() const { return starts.size() / int64_t{sizeof(int64_t)}; }
  int64_t operator[](int64_t record) const {
    return reinterpret_cast<const int64_t*>(starts.bytes.data())[record];
  }

  FileBytes file;
  // Damage counts as a last record, at which Split gives the error.
  FileBytes starts;
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_FORMATS_COMMON_RECORD_INDEX_H_
