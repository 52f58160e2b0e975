// Dtypes in DLPack's terms.

#ifndef MIRRORFEED_BRIDGES_DLPACK_TYPES_H_
#define MIRRORFEED_BRIDGES_DLPACK_TYPES_H_

#include <dlpack/dlpack.h>

#include "absl/status/statusor.h"
#include "mirrorfeed/dtype.h"

namespace mirrorfeed::internal {

absl::StatusOr<DLDataType> ToDLDataType(DType dtype);
absl::StatusOr<DType> FromDLDataType(DLDataType type);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_BRIDGES_DLPACK_TYPES_H_
