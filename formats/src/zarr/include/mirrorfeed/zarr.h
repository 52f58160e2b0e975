// Zarr arrays, of versions 2 and 3, for FromTensorSlices. Any thread may call
// this.
//
// Only metadata is read now. A feed decodes chunks as it needs their rows,
// within its memory budget. Errors name the file and the cause: a damaged one
// gives DataLoss, and one that changes while in use gives Aborted.

#ifndef MIRRORFEED_ZARR_H_
#define MIRRORFEED_ZARR_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "mirrorfeed/array.h"
#include "mirrorfeed/file_patterns.h"

namespace mirrorfeed {

// The array in each of `folders`, joined along the first axis. If those are
// groups, `key` is the array's path within them, such as "run/state". A key
// that names no array may be a glob, such as "demo_*/obs", whose matches are
// sorted bytewise and joined as folders are.
absl::StatusOr<Array> ReadZarr(const Files& folders,
                               const std::string& key = "");
// The same for several keys or globs, in order within each folder.
absl::StatusOr<Array> ReadZarrKeys(const Files& folders,
                                   const std::vector<std::string>& keys);

}  // namespace mirrorfeed

#endif  // MIRRORFEED_ZARR_H_
