#include "io/interface/cache_folder.h"

#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <optional>
#include <string>
#include <system_error>
#include <tuple>
#include <vector>

#include "base/interface/arithmetic.h"
#include "base/interface/errors.h"
#include "base/interface/fork.h"
#include "base/interface/mutex.h"
#include "base/interface/units.h"
#include "io/interface/environment.h"
#include "io/interface/file_lock.h"

namespace mirrorfeed::internal {
namespace {

constexpr int64_t kDefaultLimit = int64_t{32} << 30;
constexpr int64_t kDiskBlock = 4096;

// Empty if the environment names none. XDG says to ignore a relative path.
std::filesystem::path PathInEnvironment() {
  if (const std::string own = SnapshotVariable("MIRRORFEED_CACHE_DIR");
      !own.empty())
    return std::filesystem::absolute(own) / Concat("mirrorfeed-", geteuid());
  if (const std::string xdg = SnapshotVariable("XDG_CACHE_HOME");
      xdg.starts_with('/'))
    return std::filesystem::path(xdg) / "mirrorfeed";
  if (const std::string home = SnapshotVariable("HOME"); home.starts_with('/'))
    return std::filesystem::path(home) / ".cache/mirrorfeed";
  return {};
}

// Another user could otherwise read our data, or give us theirs.
bool MakePrivateFolder(const std::filesystem::path& path) {
  mkdir(path.c_str(), S_IRWXU);
  struct stat info = {};
  return stat(path.c_str(), &info) == 0 && S_ISDIR(info.st_mode) &&
         info.st_uid == geteuid() &&
         ((info.st_mode & ALLPERMS) == S_IRWXU ||
          chmod(path.c_str(), S_IRWXU) == 0);
}

std::shared_ptr<const CacheFolder> Prepare(const std::filesystem::path& path,
                                           int64_t limit) {
  if (path.empty() || limit == 0) return nullptr;
  std::error_code ignored;
  std::filesystem::create_directories(path.parent_path(), ignored);
  auto folder = std::make_shared<const CacheFolder>(path, limit);
  return MakePrivateFolder(path) && MakePrivateFolder(folder->data()) &&
                 MakePrivateFolder(folder->indexes())
             ? folder
             : nullptr;
}

// The trainer's checkpoints must not fail for what a cache has taken.
bool DiskHasRoom(const std::filesystem::path& path, int64_t bytes) {
  constexpr uint64_t kPlenty = uint64_t{32} << 30;
  struct statvfs disk = {};
  return statvfs(path.c_str(), &disk) == 0 &&
         disk.f_bavail * disk.f_frsize >=
             std::min(disk.f_blocks * disk.f_frsize / 10, kPlenty) + bytes;
}

}  // namespace

absl::StatusOr<std::shared_ptr<const CacheFolder>> CacheFolder::Get() {
  RefreshEnvironment();
  int64_t limit = kDefaultLimit;
  if (const std::string size = SnapshotVariable("MIRRORFEED_CACHE_SIZE");
      !size.empty()) {
    const std::optional<int64_t> bytes = ParseBytes(size);
    if (!bytes) {
      return AsStorageFailure(InvalidArgument(
          "MIRRORFEED_CACHE_SIZE must be a size, such as 100GiB or 0, got '",
          Printable(size), "'"));
    }
    limit = *bytes;
  }
  // Making sure of the folders takes longer than a cached read.
  struct Last {
    std::pair<std::filesystem::path, int64_t> settings;
    std::shared_ptr<const CacheFolder> folder;
    std::chrono::steady_clock::time_point expires;
  };
  static Last& last = *new Last;
  std::pair settings(PathInEnvironment(), limit);
  const auto now = std::chrono::steady_clock::now();
  const MutexLock lock(ForkSafeMutex<CacheFolder>());
  if (settings != last.settings || now >= last.expires)
    last = {settings, Prepare(settings.first, limit),
            now + std::chrono::seconds(1)};
  return last.folder;
}

// The lock file holds the sum of the sizes. It is raised before a file is made,
// so a kill leaves it too high, which the next eviction corrects.
void CacheFolder::Add(int64_t bytes, std::chrono::milliseconds patience,
                      absl::FunctionRef<void()> create) const {
  bytes = RoundUp(bytes, kDiskBlock);
  if (bytes > limit_) return;
  const std::optional<FileLock> lock =
      FileLock::Acquire(path_ / "size", {}, patience);
  if (!lock || lock->descriptor() < 0) return;
  int64_t total = 0;
  const auto write_total = [&] {
    return pwrite(lock->descriptor(), &total, sizeof(total), 0) ==
           sizeof(total);
  };
  if (pread(lock->descriptor(), &total, sizeof(total), 0) != sizeof(total) ||
      total < 0 || total > limit_ - bytes) {
    // A tenth at a time, since it looks at every file.
    total = EvictDownTo(std::min(limit_ - bytes, limit_ / 10 * 9));
    if (!write_total()) return;
  }
  if (total > limit_ - bytes || !DiskHasRoom(path_, bytes)) return;
  total += bytes;
  if (write_total()) create();
}

int64_t CacheFolder::EvictDownTo(int64_t bytes) const {
  struct Entry {
    bool is_index;
    std::pair<int64_t, int64_t> modified;
    int64_t bytes;
    std::filesystem::path path;
  };
  std::vector<Entry> entries;
  int64_t total = 0;
  for (const bool is_index : {false, true}) {
    std::error_code error;
    for (std::filesystem::directory_iterator entry(
             is_index ? indexes() : data(), error);
         !error && entry != std::filesystem::directory_iterator();
         entry.increment(error)) {
      struct stat info = {};
      // An empty one is a lock file.
      if (lstat(entry->path().c_str(), &info) != 0 || info.st_size == 0)
        continue;
      entries.push_back({is_index,
                         {info.st_mtim.tv_sec, info.st_mtim.tv_nsec},
                         RoundUp(info.st_size, kDiskBlock),
                         entry->path()});
      total += entries.back().bytes;
    }
  }
  std::ranges::sort(entries, {}, [](const Entry& entry) {
    return std::tie(entry.is_index, entry.modified);
  });
  for (const Entry& entry : entries) {
    if (total > bytes && unlink(entry.path.c_str()) == 0) total -= entry.bytes;
  }
  return total;
}

}  // namespace mirrorfeed::internal
