#ifndef MIRRORFEED_RUNTIME_SRC_FILES_READ_FILE_H_
#define MIRRORFEED_RUNTIME_SRC_FILES_READ_FILE_H_

#include <filesystem>
#include <string_view>

#include "absl/status/statusor.h"
#include "runtime/src/tables/arena.h"

namespace mirrorfeed::internal {

// A file's content, in `arena`. Errors name the file.
absl::StatusOr<std::string_view> ReadContent(const std::filesystem::path& path,
                                             Arena& arena);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_RUNTIME_SRC_FILES_READ_FILE_H_
