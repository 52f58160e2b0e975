// Datasets of HDF5 files, as arrays for FromTensorSlices. That includes
// NetCDF-4 and MATLAB 7.3 files. Any thread may call this.
//
// Only metadata is read now. A feed decodes chunks as it needs their rows,
// within its memory budget. Errors name the file and the cause: a damaged one
// gives DataLoss, and one that changes while in use gives Aborted.

#ifndef MIRRORFEED_HDF5_H_
#define MIRRORFEED_HDF5_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "mirrorfeed/array.h"
#include "mirrorfeed/file_patterns.h"

namespace mirrorfeed {

// The dataset `key`, such as "run/state", of each file, joined along the first
// axis. A key that names no dataset may be a glob, such as "demo_*/obs",
// whose matches are sorted bytewise and joined as files are.
absl::StatusOr<Array> ReadHdf5(const Files& files, const std::string& key);
// The same for several keys or globs, in order within each file.
absl::StatusOr<Array> ReadHdf5Keys(const Files& files,
                                   const std::vector<std::string>& keys);

}  // namespace mirrorfeed

#endif  // MIRRORFEED_HDF5_H_
