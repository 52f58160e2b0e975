// Finding out what a data file holds, as `mirrorfeed inspect` does. Any thread
// may call these, and the results are plain values.

#ifndef MIRRORFEED_INSPECT_H_
#define MIRRORFEED_INSPECT_H_

#include <filesystem>
#include <string>

#include "absl/status/statusor.h"
#include "mirrorfeed/file_info.h"

namespace mirrorfeed {

// For a data file, or a folder of images. It tells the format by the content,
// and reads a stream to its end. A format that it does not know is an error.
absl::StatusOr<FileInfo> InspectFile(const std::filesystem::path& path);

// The pipeline file of `info`, under comments with its format, rows and fields.
std::string InspectText(const FileInfo& info);

}  // namespace mirrorfeed

#endif  // MIRRORFEED_INSPECT_H_
