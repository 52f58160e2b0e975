// libarchive's reader, with statuses.

#ifndef MIRRORFEED_FORMATS_COMMON_ARCHIVE_H_
#define MIRRORFEED_FORMATS_COMMON_ARCHIVE_H_

#include <archive.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "absl/status/statusor.h"

namespace mirrorfeed::internal {

class Archive {
 public:
  struct Member {
    std::string name;
    int64_t size = 0;
    // Not a folder, a link or a device.
    bool is_file = false;
    bool is_link = false;
    bool is_sparse = false;
  };

  // Its owner picks the formats and opens it, through get().
  Archive();

  archive* get() const { return handle_.get(); }

  // Moves to the next member; none at the end.
  absl::StatusOr<std::optional<Member>> Next();

  // Reads the current member, which must have exactly the size of `content`.
  absl::Status Read(std::span<std::byte> content);
  // Reads it only to check its checksum.
  absl::Status Verify();

  // Why the last call failed.
  absl::Status Error() const;

 private:
  std::unique_ptr<archive, decltype(&archive_read_free)> handle_;
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_FORMATS_COMMON_ARCHIVE_H_
