#include "io/interface/mapped_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include "base/interface/arithmetic.h"
#include "base/interface/errors.h"
#include "base/interface/fork.h"
#include "mirrorfeed/status_macros.h"

namespace mirrorfeed::internal {
namespace {

// A descriptor is quicker to check than a path, and follows a file that is
// renamed or removed. But a process may have as few as 1,024.
constexpr int kMaxKeptDescriptors = 128;
std::atomic<int> kept_descriptors = 0;

int KeepDescriptor(const InputFile& file) {
  const int copy = ++kept_descriptors <= kMaxKeptDescriptors
                       ? fcntl(file.descriptor(), F_DUPFD_CLOEXEC, 0)
                       : -1;
  if (copy < 0) --kept_descriptors;
  return copy;
}

struct MappedFileRegistry {
  static MappedFileRegistry& Get() {
    static auto& registry = *new MappedFileRegistry;
    return registry;
  }

  std::mutex& mutex = ForkSafeMutex<MappedFileRegistry>();
  // By the address of their end.
  std::map<const void*, std::weak_ptr<const MappedFile>> files;
};

const void* EndOf(const MappedFile& file) {
  return std::to_address(file.bytes().end());
}

}  // namespace

absl::StatusOr<MappedFilePtr> MappedFile::Map(
    const InputFile& file, const std::filesystem::path& path) {
  const int64_t size = file.size();
  void* const data =
      mmap(nullptr, size, PROT_READ, MAP_SHARED, file.descriptor(), 0);
  if (data == MAP_FAILED)
    return absl::ErrnoToStatus(
        errno,
        errno == ENOMEM
            ? "cannot map; a process has at most vm.max_map_count mappings"
            : "cannot map");
  Buffer mapping(static_cast<std::byte*>(data), size,
                 [size](std::byte* start) { munmap(start, size); });
  MappedFilePtr mapped(new MappedFile(file, path, std::move(mapping)));
  MappedFileRegistry& registry = MappedFileRegistry::Get();
  const std::lock_guard lock(registry.mutex);
  registry.files[EndOf(*mapped)] = mapped;
  return mapped;
}

MappedFilePtr MappedFile::At(const void* address) {
  MappedFilePtr next;  // It may be the last owner, so it outlives the lock.
  {
    MappedFileRegistry& registry = MappedFileRegistry::Get();
    const std::lock_guard lock(registry.mutex);
    const auto entry = registry.files.upper_bound(address);
    if (entry != registry.files.end()) next = entry->second.lock();
  }
  if (next == nullptr ||
      std::less<const void*>()(address, next->bytes().data()))
    return nullptr;
  return next;
}

// The trainer may change its working folder later.
MappedFile::MappedFile(const InputFile& file, const std::filesystem::path& path,
                       Buffer mapping)
    : path_(std::filesystem::absolute(path)),
      stamp_(file.stamp()),
      mapping_(std::move(mapping)),
      guard_(bytes()),
      descriptor_(KeepDescriptor(file)) {}

MappedFile::~MappedFile() {
  if (descriptor_ >= 0) {
    close(descriptor_);
    --kept_descriptors;
  }
  MappedFileRegistry& registry = MappedFileRegistry::Get();
  const std::lock_guard lock(registry.mutex);
  registry.files.erase(EndOf(*this));
}

absl::Status MappedFile::CheckUnchanged() const {
  std::optional<FileStamp> now;
  if (descriptor_ >= 0) {
    MF_ASSIGN_OR_RETURN(now, FileStamp::Of(descriptor_));
  } else {
    now = FileStamp::Of(path_);
  }
  if (!now) return FileChanged("been moved or removed");
  MF_RETURN_IF_ERROR(stamp_.CheckStill(*now));
  if (!guard_.has_faulted()) return absl::OkStatus();
  return absl::AbortedError(
      "a page of the file could not be read; it was cut short, or its storage "
      "has failed");
}

void SerialFor(int64_t tasks, const std::function<void(int64_t)>& run) {
  for (int64_t task = 0; task < tasks; ++task) run(task);
}

MappedFileSetPtr MappedFileSet::Of(std::vector<MappedFilePtr> files) {
  if (std::ranges::count(files, nullptr, &MappedFilePtr::get) ==
      std::ssize(files))
    return nullptr;
  return std::make_shared<MappedFileSet>(std::move(files));
}

MappedFileSet::MappedFileSet(std::vector<MappedFilePtr> files)
    : files_(std::move(files)), was_read_(files_.size()) {}

// Each file costs a system call, which is more than a small row's copy, and a
// shuffled batch may have a file for each row.
absl::Status MappedFileSet::CheckUnchanged(ParallelFor parallel_for) const {
  const std::lock_guard lock(mutex_);
  if (!status_.ok()) return status_;
  std::vector<const MappedFile*> read;
  for (size_t i = 0; i < files_.size(); ++i) {
    if ((files_.size() > 1 && !was_read_[i]) || files_[i] == nullptr) continue;
    was_read_[i] = false;
    read.push_back(files_[i].get());
  }
  constexpr int64_t kFilesInATask = 32;
  std::vector<absl::Status> results(
      CeilDivide(std::ssize(read), kFilesInATask));
  const auto check = [&](int64_t task) {
    const int64_t end = std::min(std::ssize(read), (task + 1) * kFilesInATask);
    for (int64_t i = task * kFilesInATask; i < end; ++i) {
      results[task].Update(CatchExceptions([&] {
        return Annotate(read[i]->path().native(), read[i]->CheckUnchanged());
      }));
    }
  };
  (results.size() > 1 ? parallel_for : SerialFor)(std::ssize(results), check);
  for (const absl::Status& result : results) status_.Update(result);
  return status_;
}

}  // namespace mirrorfeed::internal
