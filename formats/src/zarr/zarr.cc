// ReadZarr.

#include "mirrorfeed/zarr.h"

#include <cstdint>
#include <filesystem>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_split.h"
#include "base/interface/errors.h"
#include "base/interface/urls.h"
#include "formats/src/common/chunk_values.h"
#include "formats/src/common/keyed_arrays.h"
#include "formats/src/zarr/zarr_chunks.h"
#include "formats/src/zarr/zarr_nodes.h"
#include "io/interface/data_file.h"
#include "io/interface/file_monitor.h"
#include "io/interface/find_files.h"
#include "io/interface/for_each_file.h"
#include "mirrorfeed/status_macros.h"

namespace mirrorfeed {
namespace internal {
namespace {

// For a key that names no array of `folder`.
absl::Status NoZarrArray(const std::string& folder, const std::string& key) {
  MF_ASSIGN_OR_RETURN(const ZarrNode root, ZarrNode::Open(folder));
  std::string message =
      key.empty() ? "it is a group, so give the `key` of an array"
                  : Concat("there is no array '", Printable(key), "'");
  if (root.array) {
    message += "; it is an array itself, and needs no `key`";
  } else if (const auto keys = ZarrKeysOf(folder); keys.ok()) {
    message += "; " + ListOfKeys(*keys);
  }
  return Annotate(folder, absl::NotFoundError(message));
}

absl::StatusOr<ChunkedArrayPtr> OpenZarrArray(std::string folder,
                                              const std::string& key) {
  // The trainer may change its working folder later.
  if (!IsUrl(folder)) folder = std::filesystem::absolute(folder);
  std::string path = folder;
  for (const auto part : absl::StrSplit(key, '/', absl::SkipEmpty()))
    path = ZarrPathIn(path, std::string(part));
  const absl::StatusOr<ZarrNode> node = ZarrNode::Open(path);
  if (node.ok() ? !node->array : absl::IsNotFound(node.status()))
    return NoZarrArray(folder, key);
  MF_RETURN_IF_ERROR(node.status());
  return Annotate(path, ZarrChunksOf(*node));
}

absl::StatusOr<Array> JoinZarrArrays(const Files& folders,
                                     const std::string& key) {
  MF_ASSIGN_OR_RETURN(const std::vector<FoundFile> found, FindFiles(folders));
  std::vector<ChunkedArrayPtr> arrays(found.size());
  MF_RETURN_IF_ERROR(ForEachFile(
      std::ssize(found), ThreadsToOpen(found), [&](int64_t i) -> absl::Status {
        MF_ASSIGN_OR_RETURN(arrays[i], OpenZarrArray(found[i].path, key));
        return absl::OkStatus();
      }));
  std::vector<Array> parts;
  for (const ChunkedArrayPtr& array : arrays) {
    const auto& [path, stamp] = array->file();
    MF_RETURN_IF_ERROR(
        FileMonitor::CheckOpenedInScope(path, stamp.value_or(FileStamp())));
    parts.push_back(RowsOfChunks(array));
    MF_RETURN_IF_ERROR(
        Annotate(path, Array::Join({parts.front(), parts.back()}).status()));
  }
  return Array::Join(parts);
}

}  // namespace
}  // namespace internal

absl::StatusOr<Array> ReadZarr(const Files& folders, const std::string& key) {
  return internal::JoinZarrArrays(folders, key);
}

}  // namespace mirrorfeed
