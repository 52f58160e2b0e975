// Finding the arrays and groups of a Zarr store. Errors name the file.

#ifndef MIRRORFEED_FORMATS_SRC_ZARR_ZARR_NODES_H_
#define MIRRORFEED_FORMATS_SRC_ZARR_ZARR_NODES_H_

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "formats/src/zarr/zarr_metadata.h"
#include "io/interface/file_system.h"

namespace mirrorfeed::internal {

// The path of `name` within `folder`. A URL keeps its query.
std::string ZarrPathIn(std::string_view folder, std::string_view name);

struct ZarrNode {
  // NotFound if the folder has no metadata.
  static absl::StatusOr<ZarrNode> Open(const std::string& folder);

  std::string folder;
  // The metadata file, with its stamp.
  FoundFile file;
  // None for a group.
  std::optional<ZarrMetadata> array;
};

// The keys of the arrays in a group and in those within it, even of arrays that
// cannot be read: up to kMaxListedKeys.
absl::StatusOr<std::vector<std::string>> ZarrKeysOf(const std::string& group);

// The keys of all arrays that `glob` matches, sorted bytewise. It lists only
// the groups in which a wildcard stands.
absl::StatusOr<std::vector<std::string>> ZarrKeysMatching(
    const std::string& group, const std::string& glob);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_FORMATS_SRC_ZARR_ZARR_NODES_H_
