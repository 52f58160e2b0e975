#ifndef MIRRORFEED_FORMATS_NPY_NPZ_H_
#define MIRRORFEED_FORMATS_NPY_NPZ_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "io/interface/file_bytes.h"

namespace mirrorfeed::internal {

// The keys of the arrays in the bytes of a .npz file, in order.
absl::StatusOr<std::vector<std::string>> NpzKeys(const FileBytes& file);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_FORMATS_NPY_NPZ_H_
