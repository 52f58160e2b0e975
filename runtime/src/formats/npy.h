#ifndef MIRRORFEED_RUNTIME_SRC_FORMATS_NPY_H_
#define MIRRORFEED_RUNTIME_SRC_FORMATS_NPY_H_

#include "absl/status/statusor.h"
#include "mirrorfeed/tensor.h"
#include "runtime/src/formats/file_bytes.h"

namespace mirrorfeed::internal {

// The array in the bytes of a .npy file.
absl::StatusOr<Tensor> ParseNpy(const FileBytes& file);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_RUNTIME_SRC_FORMATS_NPY_H_
