// A virtual file driver, through which libhdf5 reads with the caller's
// function. All of this is used under the module's lock.

#ifndef MIRRORFEED_FORMATS_SRC_HDF5_MODULE_DRIVER_H_
#define MIRRORFEED_FORMATS_SRC_HDF5_MODULE_DRIVER_H_

#include <hdf5.h>

#include <cstdint>

#include "formats/src/hdf5/hdf5_abi.h"

namespace mirrorfeed::internal::hdf5 {

// While one lives, the driver serves the file of its call.
struct DriverScope {
  explicit DriverScope(const MirrorfeedHdf5Call& call);
  DriverScope(const DriverScope&) = delete;
  DriverScope& operator=(const DriverScope&) = delete;
  ~DriverScope();

  const MirrorfeedHdf5Call& call;
  bool has_failed_read = false;
  // While this is set, no values are read. A read into it only has its range
  // noted, and any other fails.
  const void* probe = nullptr;
  int64_t probed_offset = -1;
  int64_t probed_size = 0;
};

// Registers it if need be. Negative after a failure.
hid_t DriverId();

// Changes whenever libhdf5 is shut down, as it is at exit. All identifiers from
// before are then void.
uint64_t LibraryGeneration();

}  // namespace mirrorfeed::internal::hdf5

#endif  // MIRRORFEED_FORMATS_SRC_HDF5_MODULE_DRIVER_H_
