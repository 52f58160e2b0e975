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
#include "formats/src/common/array_files.h"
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

// A glob with no match stays, to fail as any missing key does.
absl::StatusOr<std::vector<std::string>> ExpandZarrKey(
    const std::string& folder, const std::string& key) {
  std::vector<std::string> keys;
  if (MayBeKeyGlob(key)) {
    const absl::StatusOr<ZarrNode> node =
        ZarrNode::Open(ZarrPathIn(folder, key));
    if (node.ok() ? !node->array : absl::IsNotFound(node.status())) {
      MF_ASSIGN_OR_RETURN(keys, ZarrKeysMatching(folder, key));
    }
  }
  if (keys.empty()) keys.push_back(key);
  return keys;
}

absl::StatusOr<Array> JoinZarrArrays(const Files& folders,
                                     const std::vector<std::string>& keys) {
  if (keys.empty()) return InvalidArgument("the list of keys is empty");
  MF_ASSIGN_OR_RETURN(const std::vector<FoundFile> found, FindFiles(folders));
  // The folder of each array, and its key there.
  std::vector<FoundFile> stores;
  std::vector<std::string> names;
  for (const FoundFile& folder : found) {
    for (const std::string& key : keys) {
      MF_ASSIGN_OR_RETURN(const auto expanded, ExpandZarrKey(folder.path, key));
      names.insert(names.end(), expanded.begin(), expanded.end());
      stores.resize(names.size(), folder);
    }
  }
  std::vector<ChunkedArrayPtr> arrays(stores.size());
  MF_RETURN_IF_ERROR(ForEachFile(
      std::ssize(stores), ThreadsToOpen(stores),
      [&](int64_t i) -> absl::Status {
        MF_ASSIGN_OR_RETURN(arrays[i], OpenZarrArray(stores[i].path, names[i]));
        return absl::OkStatus();
      }));
  PlacedArrays parts;
  for (const ChunkedArrayPtr& array : arrays) {
    const auto& [path, stamp] = array->file();
    MF_RETURN_IF_ERROR(
        FileMonitor::CheckOpenedInScope(path, stamp.value_or(FileStamp())));
    parts.emplace_back(path, RowsOfChunks(array));
  }
  return JoinPlaced(parts);
}

}  // namespace
}  // namespace internal

absl::StatusOr<Array> ReadZarr(const Files& folders, const std::string& key) {
  return internal::JoinZarrArrays(folders, {key});
}

absl::StatusOr<Array> ReadZarrKeys(const Files& folders,
                                   const std::vector<std::string>& keys) {
  return internal::JoinZarrArrays(folders, keys);
}

}  // namespace mirrorfeed
