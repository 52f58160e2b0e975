// Lends libhdf5 the library's decompressors, for a dataset that also has a
// filter which only libhdf5 can undo.

#ifndef MIRRORFEED_FORMATS_SRC_HDF5_MODULE_FILTERS_H_
#define MIRRORFEED_FORMATS_SRC_HDF5_MODULE_FILTERS_H_

#include "formats/src/hdf5/hdf5_abi.h"

namespace mirrorfeed::internal::hdf5 {

// While one lives, libhdf5 has those filters. It is used under the module's
// lock.
class FilterScope {
 public:
  explicit FilterScope(const MirrorfeedHdf5Decoders& decoders);
  FilterScope(const FilterScope&) = delete;
  FilterScope& operator=(const FilterScope&) = delete;
  ~FilterScope();
};

}  // namespace mirrorfeed::internal::hdf5

#endif  // MIRRORFEED_FORMATS_SRC_HDF5_MODULE_FILTERS_H_
