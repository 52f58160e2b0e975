#include "formats/src/zarr/zarr_files.h"

#include <chrono>
#include <ctime>
#include <thread>
#include <utility>

#include "base/interface/errors.h"
#include "base/interface/urls.h"
#include "mirrorfeed/status_macros.h"

namespace mirrorfeed::internal {
namespace {

// As the version of a local file has it.
int64_t ZarrTimeNow(clockid_t clock = CLOCK_REALTIME) {
  timespec time = {};
  clock_gettime(clock, &time);
  return time.tv_sec * int64_t{1'000'000'000} + time.tv_nsec;
}

// Files get their times from a clock that lags by some milliseconds. Once it
// has passed `time`, any write gives a later one.
void AwaitZarrFileTime(int64_t time) {
  // The clock may have been set back.
  constexpr int kMaxWaits = 30;
  for (int i = 0; i < kMaxWaits && ZarrTimeNow(CLOCK_REALTIME_COARSE) <= time &&
                  ZarrTimeNow() >= time;
       ++i)
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

}  // namespace

ZarrFiles::ZarrFiles(std::string folder, FoundFile metadata)
    : folder_(std::move(folder)),
      metadata_(std::move(metadata)),
      opening_time_(ZarrTimeNow()) {}

std::optional<ZarrFiles::Version> ZarrFiles::Known(int64_t number) const {
  const MutexLock lock(mutex());
  const auto found = versions_.find(number);
  if (found == versions_.end()) return std::nullopt;
  return std::optional<Version>(std::in_place, found->second);
}

absl::StatusOr<ZarrFiles::Version> ZarrFiles::Find(
    int64_t number, const std::string& path) const {
  if (const std::optional<Version> known = Known(number)) return *known;
  if (!IsUrl(path)) AwaitZarrFileTime(opening_time_);
  const absl::StatusOr<FilePtr> file = FileSystem::For(path).Open({path});
  Version version;
  if (file.ok()) {
    version = (*file)->stamp();
    if (IsWrittenSinceOpening(*version)) return FileChanged("been modified");
  } else if (absl::IsNotFound(file.status())) {
    MF_RETURN_IF_ERROR(CheckNeverStored(path));
  } else {
    return AsStorageFailure(file.status());
  }
  MF_RETURN_IF_ERROR(Record(number, version));
  return version;
}

absl::Status ZarrFiles::Record(int64_t number, const Version& version) const {
  const MutexLock lock(mutex());
  const Version& first = versions_.try_emplace(number, version).first->second;
  if (first && version) return first->CheckStill(*version);
  if (first == version) return absl::OkStatus();
  return FileChanged(first ? "been removed" : "been written");
}

bool ZarrFiles::IsWrittenSinceOpening(const FileStamp& stamp) const {
  // A time in the future comes from another clock, and tells nothing.
  return !IsUrl(folder_) && stamp.version > opening_time_ &&
         stamp.version <= ZarrTimeNow();
}

absl::Status ZarrFiles::CheckNeverStored(const std::string& path) const {
  const auto check_metadata = [this]() -> absl::Status {
    const absl::StatusOr<FilePtr> file =
        FileSystem::For(folder_).Open({metadata_.path});
    if (absl::IsNotFound(file.status()))
      return FileChanged("been moved or removed");
    if (!file.ok()) return AsStorageFailure(file.status());
    return metadata_.stamp.value_or(FileStamp()).CheckStill((*file)->stamp());
  };
  MF_RETURN_IF_ERROR(
      Annotate(Concat("it is missing; ", metadata_.path), check_metadata()));
  return IsUrl(path) ? absl::OkStatus() : CheckFoldersOf(path);
}

// Removing a file changes its folder, or the nearest one that is left.
absl::Status ZarrFiles::CheckFoldersOf(const std::string& path) const {
  const FileSystem& system = FileSystem::For(path);
  std::string nearest = path;
  while (nearest.size() > folder_.size() &&
         absl::IsNotFound(system.CheckListed(nearest)))
    nearest.resize(nearest.rfind('/'));
  const std::optional<FileStatus> status = system.Stat(nearest);
  if (!status) {
    return AsStorageFailure(
        FailedPrecondition("cannot follow ", nearest, ", a broken link"));
  }
  if (nearest == path) return FileChanged("been written");
  if (!IsWrittenSinceOpening(status->stamp)) return absl::OkStatus();
  return Annotate(
      Concat("it is missing, and its folder ", nearest, " has changed"),
      FileChanged("probably been removed"));
}

}  // namespace mirrorfeed::internal
