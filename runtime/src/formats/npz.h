#ifndef MIRRORFEED_RUNTIME_SRC_FORMATS_NPZ_H_
#define MIRRORFEED_RUNTIME_SRC_FORMATS_NPZ_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "runtime/src/formats/file_bytes.h"

namespace mirrorfeed::internal {

// The keys of the arrays in the bytes of a .npz file, in order.
absl::StatusOr<std::vector<std::string>> NpzKeys(const FileBytes& file);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_RUNTIME_SRC_FORMATS_NPZ_H_
