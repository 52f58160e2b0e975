#ifndef MIRRORFEED_IO_REPLACE_FILES_H_
#define MIRRORFEED_IO_REPLACE_FILES_H_

#include <filesystem>
#include <span>
#include <string>

#include "absl/status/status.h"

namespace mirrorfeed::internal {

// Moves files out of `folder`, so that whenever the process is killed, their
// new names lead to all of the old files or to all of the new ones. Each goes
// from "new" + suffix to `prefix` + suffix. Without the last, the others must
// mean nothing to a reader.
//
// Both paths are absolute, and `folder` lies below the parent of `prefix`. It
// must be kept after an error or a kill, since the names may then be links into
// it.
absl::Status ReplaceFilesTogether(const std::filesystem::path& folder,
                                  const std::filesystem::path& prefix,
                                  std::span<const std::string> suffixes);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_IO_REPLACE_FILES_H_
