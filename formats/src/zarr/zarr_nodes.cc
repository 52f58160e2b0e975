#include "formats/src/zarr/zarr_nodes.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <utility>

#include "absl/strings/str_split.h"
#include "base/interface/errors.h"
#include "base/interface/urls.h"
#include "formats/src/common/keyed_arrays.h"
#include "io/interface/file_bytes.h"
#include "io/interface/for_each_file.h"
#include "mirrorfeed/status_macros.h"

namespace mirrorfeed::internal {
namespace {

constexpr std::string_view kZarrV2Group = ".zgroup";

absl::StatusOr<std::optional<ZarrMetadata>> ReadZarrMetadata(
    const RandomAccessFile& file) {
  constexpr int64_t kMaxBytes = int64_t{64} << 20;
  if (file.size() > kMaxBytes) {
    return DataLoss("it has ", file.size(),
                    " bytes; the limit for metadata is ", kMaxBytes);
  }
  std::string text(file.size(), '\0');
  MF_RETURN_IF_ERROR(ReadExactly(file, 0, text));
  return ParseZarrMetadata(text);
}

}  // namespace

std::string ZarrPathIn(std::string_view folder, std::string_view name) {
  // In a bucket, a question mark is part of a key.
  const bool may_have_query =
      IsUrl(folder) && folder[0] != 's' && folder[0] != 'S';
  const size_t query = std::min(
      may_have_query ? folder.find('?') : folder.size(), folder.size());
  std::string path(folder.substr(0, query));
  if (!path.ends_with('/')) path += '/';
  return path.append(name).append(folder.substr(query));
}

absl::StatusOr<ZarrNode> ZarrNode::Open(const std::string& folder) {
  absl::Status refusal;
  for (const std::string_view name :
       {std::string_view("zarr.json"), std::string_view(".zarray"),
        kZarrV2Group}) {
    const std::string path = ZarrPathIn(folder, name);
    const absl::StatusOr<FilePtr> file = OpenFile(path);
    if (absl::IsNotFound(file.status())) continue;
    // A bucket that may not be listed refuses the keys that it lacks.
    if (IsUrl(path) && absl::IsPermissionDenied(file.status())) {
      refusal.Update(Annotate(path, file.status()));
      continue;
    }
    if (!file.ok() && !IsUrl(folder) && StampOfFile(folder)) {
      return InvalidArgument(folder,
                             ": it is a file, but a Zarr store is a folder; "
                             "unpack it if it is an archive");
    }
    MF_RETURN_IF_ERROR(Annotate(path, file.status()));
    ZarrNode node = {folder, {path, (*file)->stamp()}};
    if (name == kZarrV2Group) return node;
    MF_ASSIGN_OR_RETURN(node.array, Annotate(path, ReadZarrMetadata(**file)));
    return node;
  }
  MF_RETURN_IF_ERROR(refusal);
  return Annotate(
      folder, absl::NotFoundError(IsUrl(folder) || PathExists(folder)
                                      ? "there is no zarr.json or .zarray in it"
                                      : "there is no such folder"));
}

absl::StatusOr<std::vector<std::string>> ZarrKeysOf(const std::string& group) {
  std::vector<std::string> keys;
  std::deque<std::string> prefixes = {""};
  // Links could make a cycle.
  for (size_t count = 0; !prefixes.empty() && count < kMaxListedKeys; ++count) {
    const std::string prefix = std::move(prefixes.front());
    prefixes.pop_front();
    MF_ASSIGN_OR_RETURN(std::vector<FolderEntry> entries,
                        FileSystem::For(group).List(ZarrPathIn(group, prefix)));
    std::ranges::sort(entries, {}, &FolderEntry::name);
    for (const FolderEntry& entry : entries) {
      if (!entry.type.ok() || *entry.type != FileType::kFolder) continue;
      const std::string key = prefix + entry.name;
      const absl::StatusOr<ZarrNode> node =
          ZarrNode::Open(ZarrPathIn(group, key));
      if (IsStorageFailure(node.status())) return node.status();
      if (node.ok() && !node->array) {
        prefixes.push_back(key + '/');
      } else if (!absl::IsNotFound(node.status())) {
        keys.push_back(key);
      }
      if (keys.size() == kMaxListedKeys) return keys;
    }
  }
  return keys;
}

absl::StatusOr<std::vector<std::string>> ZarrKeysMatching(
    const std::string& group, const std::string& glob) {
  std::vector<std::string> keys = {""};
  for (const auto piece : absl::StrSplit(glob, '/', absl::SkipEmpty())) {
    const std::string part(piece);
    std::vector<std::string> longer;
    for (const std::string& key : keys) {
      const std::string prefix = key.empty() ? "" : key + '/';
      if (!MayBeKeyGlob(part) && part.find('\\') == std::string::npos) {
        longer.push_back(prefix + part);
        continue;
      }
      const std::string folder = ZarrPathIn(group, prefix);
      const auto entries = FileSystem::For(group).List(folder);
      if (absl::IsNotFound(entries.status())) continue;
      MF_RETURN_IF_ERROR(Annotate(folder, entries.status()));
      for (const FolderEntry& entry : *entries) {
        if (!MatchesKeyGlob(part, entry.name)) continue;
        // A broken link must not drop a trajectory unnoticed.
        MF_RETURN_IF_ERROR(
            Annotate(ZarrPathIn(folder, entry.name), entry.type.status()));
        if (*entry.type == FileType::kFolder)
          longer.push_back(prefix + entry.name);
      }
    }
    keys = std::move(longer);
  }
  MF_RETURN_IF_ERROR(ForEachFile(
      std::ssize(keys), IsUrl(group) ? kRequestsInFlight : 1, [&](int64_t i) {
        const auto node = ZarrNode::Open(ZarrPathIn(group, keys[i]));
        if (node.ok() ? node->array.has_value()
                      : !absl::IsNotFound(node.status()))
          return node.status();
        keys[i].clear();
        return absl::OkStatus();
      }));
  std::erase(keys, "");
  std::ranges::sort(keys);
  return keys;
}

}  // namespace mirrorfeed::internal
