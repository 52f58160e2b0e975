#ifndef MIRRORFEED_IO_FILE_MONITOR_H_
#define MIRRORFEED_IO_FILE_MONITOR_H_

#include <chrono>
#include <cstddef>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>

#include "absl/status/status.h"
#include "io/interface/file_system.h"
#include "io/interface/mapped_file.h"

namespace mirrorfeed::internal {

// Holds a feed to one version of each file, over all its epochs. For one thread
// at a time. Errors name the file.
class FileMonitor {
 public:
  // The stamp that the file had when this first saw it; none if it is not
  // there.
  std::optional<FileStamp> StampOf(const std::string& path);
  // For a file that has just been opened.
  absl::Status CheckOpened(const std::string& path, const FileStamp& stamp);

  // While one lives, its thread's calls of CheckOpenedInScope go to `monitor`.
  // An inner pipeline reads its arrays as it is built, in each pass anew.
  class Scope {
   public:
    explicit Scope(FileMonitor& monitor);
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope();

   private:
    FileMonitor* const outer_;
  };
  static absl::Status CheckOpenedInScope(const std::string& path,
                                         const FileStamp& stamp);

  // They are checked for as long as anything else holds them.
  void Watch(MappedFileSetPtr files);
  // OK if all that has been read of those was unchanged. An error stays.
  absl::Status CheckMapped(ParallelFor parallel_for = SerialFor);
  // The same, for loops, but it looks at the files at most once a second.
  absl::Status PollMapped();

 private:
  // By the hash of the path, since there may be millions.
  std::unordered_map<size_t, FileStamp> stamps_;
  std::set<MappedFileSetPtr> mapped_;
  absl::Status status_;
  std::chrono::steady_clock::time_point last_check_ =
      std::chrono::steady_clock::now();
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_IO_FILE_MONITOR_H_
