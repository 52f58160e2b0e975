#ifndef MIRRORFEED_BASE_WHOLE_FILE_H_
#define MIRRORFEED_BASE_WHOLE_FILE_H_

#include <filesystem>
#include <initializer_list>
#include <string_view>

#include "absl/status/status.h"

namespace mirrorfeed::internal {

// Writes the parts as the file's content: whole or not at all, even if the
// machine stops, or several processes write it at once. Errors do not name it.
absl::Status WriteWholeFile(const std::filesystem::path& path,
                            std::initializer_list<std::string_view> parts);

// Whether that is likely to work.
absl::Status CheckWritable(const std::filesystem::path& path);

// Waits until storage has the names in `folder`, so that a rename survives a
// power cut. Not every file system can do this, so it reports no error.
void SyncFolder(const std::filesystem::path& folder);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_BASE_WHOLE_FILE_H_
