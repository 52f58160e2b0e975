#ifndef MIRRORFEED_FORMATS_NPY_NPY_STRINGS_H_
#define MIRRORFEED_FORMATS_NPY_NPY_STRINGS_H_

#include "absl/status/statusor.h"
#include "formats/src/common/stored_array.h"
#include "io/interface/file_bytes.h"
#include "mirrorfeed/tensor.h"

namespace mirrorfeed::internal {

// NumPy's strings of a fixed length, without the zeros that pad them. The
// innermost axis of `characters` is that length: of uint8, which stay as they
// are, or of uint32, which become UTF-8.
absl::StatusOr<Tensor> ToStrings(const FileBytes& file,
                                 const StoredArray& characters);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_FORMATS_NPY_NPY_STRINGS_H_
