#ifndef MIRRORFEED_FORMATS_SRC_HDF5_HDF5_CHUNKS_H_
#define MIRRORFEED_FORMATS_SRC_HDF5_HDF5_CHUNKS_H_

#include <memory>

#include "absl/status/statusor.h"
#include "formats/src/hdf5/hdf5_dataset.h"
#include "runtime/interface/tables/chunked_array.h"

namespace mirrorfeed::internal {

// A dataset of any layout, as chunks. A filter that cannot be undone gives
// Unimplemented. These errors name neither the file nor the key.
absl::StatusOr<ChunkedArrayPtr> Hdf5ChunksOf(
    std::unique_ptr<const Hdf5Dataset> dataset,
    const MirrorfeedHdf5Dataset& description);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_FORMATS_SRC_HDF5_HDF5_CHUNKS_H_
