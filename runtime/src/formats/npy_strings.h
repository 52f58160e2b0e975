#ifndef MIRRORFEED_RUNTIME_SRC_FORMATS_NPY_STRINGS_H_
#define MIRRORFEED_RUNTIME_SRC_FORMATS_NPY_STRINGS_H_

#include "absl/status/statusor.h"
#include "mirrorfeed/tensor.h"
#include "runtime/src/formats/file_bytes.h"

namespace mirrorfeed::internal {

// NumPy's strings of a fixed length, without the zeros that pad them. The
// innermost axis of `characters` is that length: of uint8, which stay as they
// are, or of uint32, which become UTF-8.
absl::StatusOr<Tensor> ToStrings(const FileBytes& file,
                                 const StoredArray& characters);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_RUNTIME_SRC_FORMATS_NPY_STRINGS_H_
