// The library's side of the module that holds libhdf5.

#ifndef MIRRORFEED_FORMATS_SRC_HDF5_HDF5_DATASET_H_
#define MIRRORFEED_FORMATS_SRC_HDF5_HDF5_DATASET_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "formats/src/hdf5/hdf5_abi.h"
#include "io/interface/data_file.h"
#include "mirrorfeed/tensor.h"

namespace mirrorfeed::internal {

// What libhdf5 is asked about one key of one file. Thread-safe. Errors name
// neither.
//
// Its lock is never held while a server is waited for. A call that needs bytes
// of a remote file fails, and is made again once they have been fetched.
class Hdf5Dataset {
 public:
  // Reads nothing yet. A file that is mapped is read by its path instead.
  static absl::StatusOr<std::unique_ptr<const Hdf5Dataset>> Open(
      const DataFilePtr& file, std::string key);

  Hdf5Dataset(const MirrorfeedHdf5Api& api, DataFilePtr file, std::string key);
  Hdf5Dataset(const Hdf5Dataset&) = delete;
  Hdf5Dataset& operator=(const Hdf5Dataset&) = delete;
  ~Hdf5Dataset() { api_.close(id_); }

  const DataFile& file() const { return *file_; }
  const std::string& key() const { return key_; }

  // See MirrorfeedHdf5Api for all of these.

  absl::StatusOr<MirrorfeedHdf5Dataset> Describe() const;
  // Fails if the first cannot be found. The result ends before any other such.
  absl::StatusOr<std::vector<MirrorfeedHdf5Chunk>> Locate(
      std::span<const Shape> origins) const;
  absl::Status Read(const Shape& origin, const Shape& shape,
                    const MirrorfeedHdf5Decoders& decoders, char* out) const;
  absl::StatusOr<std::vector<std::string>> KeysOfFile(
      size_t most, const char* glob = nullptr) const;
  bool HasFilter(int filter) const { return api_.has_filter(filter); }

 private:
  class Caller;

  const MirrorfeedHdf5Api& api_;
  const uint64_t id_;
  const DataFilePtr file_;
  const std::string key_;
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_FORMATS_SRC_HDF5_HDF5_DATASET_H_
