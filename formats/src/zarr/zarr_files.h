#ifndef MIRRORFEED_FORMATS_SRC_ZARR_ZARR_FILES_H_
#define MIRRORFEED_FORMATS_SRC_ZARR_ZARR_FILES_H_

#include <cstdint>
#include <optional>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/interface/fork.h"
#include "io/interface/file_system.h"

namespace mirrorfeed::internal {

// Which files of an array are stored, and in which version. A missing one holds
// the fill value, so nothing else may be taken for that. Each keeps the answer
// that it got first, so all epochs see the same values or fail.
//
// Thread-safe. Files go by a number as well as their path. Errors do not name
// them.
class ZarrFiles {
 public:
  // A file's stamp, or none if it is not stored.
  using Version = std::optional<FileStamp>;

  // `metadata` lies in `folder`, and has just been read.
  ZarrFiles(std::string folder, FoundFile metadata);

  // None if it has not been asked for.
  std::optional<Version> Known(int64_t number) const;
  absl::StatusOr<Version> Find(int64_t number, const std::string& path) const;
  // For one that has been opened elsewhere. Aborted if it has changed.
  absl::Status Record(int64_t number, const Version& version) const;

 private:
  // An array may be used in a child of fork().
  static Mutex& mutex() { return ForkSafeMutex<ZarrFiles>(); }

  bool IsWrittenSinceOpening(const FileStamp& stamp) const;
  // For a path that was not found.
  absl::Status CheckNeverStored(const std::string& path) const;
  absl::Status CheckFoldersOf(const std::string& path) const;

  const std::string folder_;
  const FoundFile metadata_;
  const int64_t opening_time_;
  mutable absl::flat_hash_map<int64_t, Version> versions_
      ABSL_GUARDED_BY(mutex());
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_FORMATS_SRC_ZARR_ZARR_FILES_H_
