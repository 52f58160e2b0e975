// Listing the datasets of a file; see MirrorfeedHdf5Api.

#ifndef MIRRORFEED_FORMATS_SRC_HDF5_MODULE_KEYS_H_
#define MIRRORFEED_FORMATS_SRC_HDF5_MODULE_KEYS_H_

#include "absl/status/status.h"
#include "formats/src/hdf5/hdf5_abi.h"
#include "formats/src/hdf5/module/driver.h"

namespace mirrorfeed::internal::hdf5 {

absl::Status ListKeys(const DriverScope& scope,
                      const MirrorfeedHdf5Listing& listing);

}  // namespace mirrorfeed::internal::hdf5

#endif  // MIRRORFEED_FORMATS_SRC_HDF5_MODULE_KEYS_H_
