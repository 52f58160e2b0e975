#ifndef MIRRORFEED_IO_FILE_MONITOR_H_
#define MIRRORFEED_IO_FILE_MONITOR_H_

#include <atomic>
#include <chrono>
#include <cstddef>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "absl/status/status.h"
#include "base/interface/mutex.h"
#include "io/interface/file_system.h"
#include "io/interface/mapped_file.h"

namespace mirrorfeed::internal {

// Checks that a feed sees the same version of each file in all its epochs.
// Thread-safe; its lock is never held during a system call. Errors name the
// file.
class FileMonitor {
 public:
  // The stamp that the file had when this first saw it; none if it is not
  // there.
  std::optional<FileStamp> StampOf(const std::string& path);
  // The same for many, which remote storage is asked for side by side.
  std::vector<std::optional<FileStamp>> StampsOf(
      std::span<const FoundFile> files);
  // For a file that has just been opened.
  absl::Status CheckOpened(const std::string& path, const FileStamp& stamp);

  // While one lives, its thread's calls of CheckOpenedInScope go to `monitor`.
  // That covers the arrays that an inner pipeline opens as it is built, which
  // happens again in each pass.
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

  // Has CheckMapped check these, until nothing else refers to them.
  void Watch(MappedFileSetPtr files);
  // OK if no watched file had changed when it was read, for all reads that were
  // done before this call. After an error, later calls return it again.
  absl::Status CheckMapped(ParallelFor parallel_for = SerialFor);
  // The same, for loops, but it looks at the files at most once a second.
  absl::Status PollMapped();

  // Whether it has been told of any file.
  bool has_files() const { return has_files_; }

 private:
  std::atomic<bool> has_files_ = false;
  Mutex mutex_;
  // By the hash of the path, since there may be millions.
  std::unordered_map<size_t, FileStamp> stamps_ ABSL_GUARDED_BY(mutex_);
  // URLs that gave no stamp. Asking again could take as long.
  std::set<std::string> unreachable_ ABSL_GUARDED_BY(mutex_);
  std::set<MappedFileSetPtr> mapped_ ABSL_GUARDED_BY(mutex_);
  absl::Status status_ ABSL_GUARDED_BY(mutex_);
  std::chrono::steady_clock::time_point last_check_ ABSL_GUARDED_BY(mutex_) =
      std::chrono::steady_clock::now();
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_IO_FILE_MONITOR_H_
