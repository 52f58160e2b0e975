#ifndef MIRRORFEED_FORMATS_SRC_HDF5_MODULE_DESCRIBE_H_
#define MIRRORFEED_FORMATS_SRC_HDF5_MODULE_DESCRIBE_H_

#include <hdf5.h>

#include "absl/status/status.h"
#include "formats/src/hdf5/hdf5_abi.h"

namespace mirrorfeed::internal::hdf5 {

// A type or a layout that is not read gives Unimplemented, with its name.
absl::Status DescribeDataset(hid_t dataset, MirrorfeedHdf5Dataset& out);

}  // namespace mirrorfeed::internal::hdf5

#endif  // MIRRORFEED_FORMATS_SRC_HDF5_MODULE_DESCRIBE_H_
