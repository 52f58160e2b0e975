#ifndef MIRRORFEED_FORMATS_SRC_ZARR_ZARR_CHUNKS_H_
#define MIRRORFEED_FORMATS_SRC_ZARR_ZARR_CHUNKS_H_

#include "absl/status/statusor.h"
#include "formats/src/zarr/zarr_nodes.h"
#include "runtime/interface/tables/chunked_array.h"

namespace mirrorfeed::internal {

// For a node that is an array. It fails if a codec's module is missing.
absl::StatusOr<ChunkedArrayPtr> ZarrChunksOf(const ZarrNode& node);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_FORMATS_SRC_ZARR_ZARR_CHUNKS_H_
