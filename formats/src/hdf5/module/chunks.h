// Finding and reading a dataset's chunks; see MirrorfeedHdf5Api.

#ifndef MIRRORFEED_FORMATS_SRC_HDF5_MODULE_CHUNKS_H_
#define MIRRORFEED_FORMATS_SRC_HDF5_MODULE_CHUNKS_H_

#include <hdf5.h>

#include <cstdint>

#include "absl/status/status.h"
#include "formats/src/hdf5/hdf5_abi.h"
#include "formats/src/hdf5/module/driver.h"

namespace mirrorfeed::internal::hdf5 {

absl::Status LocateChunk(DriverScope& scope, hid_t dataset,
                         const int64_t* origin, MirrorfeedHdf5Chunk& out);

absl::Status ReadBox(hid_t dataset, const int64_t* origin, const int64_t* shape,
                     char* out);

}  // namespace mirrorfeed::internal::hdf5

#endif  // MIRRORFEED_FORMATS_SRC_HDF5_MODULE_CHUNKS_H_
