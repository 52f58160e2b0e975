// Zarr stores, which are folders.

#include "formats/interface/format.h"

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "base/interface/errors.h"
#include "formats/src/common/keyed_arrays.h"
#include "formats/src/zarr/zarr_nodes.h"
#include "io/interface/find_files.h"
#include "mirrorfeed/status_macros.h"
#include "mirrorfeed/zarr.h"

namespace mirrorfeed::internal {
namespace {

// The field of a store that is one array.
constexpr char kZarrRootField[] = "value";

bool IsZarrFolder(const InspectedFile& file) {
  if (!file.is_folder) return false;
  const absl::Status status = ZarrNode::Open(file.path).status();
  return !absl::IsNotFound(status) && !absl::IsPermissionDenied(status);
}

absl::StatusOr<FileInfo> InspectZarr(const InspectedFile& file) {
  MF_ASSIGN_OR_RETURN(const ZarrNode root, ZarrNode::Open(file.path));
  std::vector<std::string> keys = {kZarrRootField};
  if (!root.array) {
    MF_ASSIGN_OR_RETURN(keys, ZarrKeysOf(file.path));
    if (keys.empty())
      return Annotate(file.path, InvalidArgument(ListOfKeys(keys)));
    // The same key, in a form that the starter can tell from no key.
    std::ranges::replace(keys, std::string(kZarrRootField),
                         Concat("/", kZarrRootField));
  }
  return InspectKeyedArrays(keys, [&](const std::string& key) {
    return ReadZarr(EscapeGlob(file.path), root.array ? "" : key);
  });
}

StarterItems ZarrStarter(const StarterInput& input) {
  if (input.info.fields.at(0).name != kZarrRootField)
    return KeyedArraysStarter(input);
  return {Concat("from_tensor_slices:\n      ", kZarrRootField,
                 ": {zarr: ", input.path, "}"),
          kStarterChunkShuffle};
}

}  // namespace

Format ZarrFormat() {
  const ArrayBuilder array = {
      "zarr",
      "Reads a Zarr array of version 2 or 3. In a group, `key` is the array's "
      "path. Chunks are decoded as rows are needed. Several folders, or a list "
      "or glob of keys, are joined along their first axis.",
      {"zarr", "key"},
      [](const Files& folders,
         const std::optional<std::vector<std::string>>& keys) {
        return keys ? ReadZarrKeys(folders, *keys) : ReadZarr(folders);
      }};
  return {.name = "zarr",
          .arrays = {array},
          .guess = IsZarrFolder,
          .inspect = InspectZarr,
          .starter = ZarrStarter};
}

}  // namespace mirrorfeed::internal
