#ifndef MIRRORFEED_RUNTIME_SRC_FORMATS_NPY_H_
#define MIRRORFEED_RUNTIME_SRC_FORMATS_NPY_H_

#include <string_view>

#include "absl/status/statusor.h"
#include "mirrorfeed/tensor.h"
#include "runtime/src/formats/file_bytes.h"

namespace mirrorfeed::internal {

// Whether a file that starts with these bytes is one.
bool IsNpy(std::string_view head);

// The array in the bytes of a .npy file.
absl::StatusOr<Tensor> ParseNpy(const FileBytes& file);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_RUNTIME_SRC_FORMATS_NPY_H_
