#include "formats/src/hdf5/module/chunks.h"

#include <algorithm>
#include <array>

#include "formats/src/hdf5/module/handles.h"
#include "mirrorfeed/status_macros.h"

namespace mirrorfeed::internal::hdf5 {
namespace {

using Index = std::array<hsize_t, kMirrorfeedHdf5Max>;

Index IndexOf(const int64_t* values) {
  Index index;
  std::copy_n(values, index.size(), index.begin());
  return index;
}

// `probe` is never written, since the driver only notes the read.
herr_t ProbeChunk(hid_t dataset, const Index& origin, uint32_t& skipped,
                  char& probe) {
#if H5_VERSION_GE(2, 0, 0)
  // It would not read into a buffer that it takes to be too small.
  size_t room = SIZE_MAX;
  return H5Dread_chunk2(dataset, H5P_DEFAULT, origin.data(), &skipped, &probe,
                        &room);
#else
  return H5Dread_chunk(dataset, H5P_DEFAULT, origin.data(), &skipped, &probe);
#endif
}

}  // namespace

// The calls that tell a chunk's address visit every chunk before it, up to
// HDF5 1.14.0. This one looks it up in the index, and the driver sees where it
// would read.
absl::Status LocateChunk(DriverScope& scope, hid_t dataset,
                         const int64_t* origin, MirrorfeedHdf5Chunk& out) {
  char probe = 0;
  scope.probe = &probe;
  uint32_t skipped = 0;
  if (ProbeChunk(dataset, IndexOf(origin), skipped, probe) >= 0 &&
      scope.probed_offset >= 0) {
    out = {scope.probed_offset, scope.probed_size, skipped};
    return absl::OkStatus();
  }
  absl::Status failure = LastError("find it");
  if (scope.has_failed_read) return failure;
  // It fails alike for a damaged index and for a chunk that was never written.
  // Only the second gives a value while the driver reads none.
  std::array<int64_t, kMirrorfeedHdf5Max> one;
  one.fill(1);
  std::array<char, sizeof(MirrorfeedHdf5Dataset::fill_value)> value;
  if (!ReadBox(dataset, origin, one.data(), value.data()).ok()) return failure;
  out = {.offset = -1};
  return absl::OkStatus();
}

absl::Status ReadBox(hid_t dataset, const int64_t* origin, const int64_t* shape,
                     char* out) {
  MF_ASSIGN_OR_RETURN(const Handle type,
                      Handle::Of(H5Dget_type(dataset), "read its type"));
  MF_ASSIGN_OR_RETURN(const Handle stored,
                      Handle::Of(H5Dget_space(dataset), "read its shape"));
  Index counts = {};
  const int rank =
      H5Sget_simple_extent_dims(stored.id(), counts.data(), nullptr);
  for (int axis = 0; axis < rank; ++axis)
    counts[axis] = std::min<hsize_t>(shape[axis], counts[axis] - origin[axis]);
  MF_ASSIGN_OR_RETURN(
      const Handle box,
      Handle::Of(H5Screate_simple(rank, IndexOf(shape).data(), nullptr),
                 "read it"));
  const auto select = [&counts](const Handle& space, const Index& start) {
    return H5Sselect_hyperslab(space.id(), H5S_SELECT_SET, start.data(),
                               nullptr, counts.data(), nullptr) >= 0;
  };
  if (!select(stored, IndexOf(origin)) || !select(box, {}) ||
      H5Dread(dataset, type.id(), box.id(), stored.id(), H5P_DEFAULT, out) < 0)
    return LastError("read it");
  return absl::OkStatus();
}

}  // namespace mirrorfeed::internal::hdf5
