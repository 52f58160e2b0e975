#include "io/interface/file_monitor.h"

#include <atomic>
#include <chrono>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/interface/errors.h"
#include "base/interface/urls.h"
#include "io/interface/bus_errors.h"
#include "io/interface/data_file.h"
#include "io/interface/for_each_file.h"

namespace mirrorfeed::internal {
namespace {

thread_local FileMonitor* monitor_in_scope = nullptr;

}  // namespace

FileMonitor::Scope::Scope(FileMonitor& monitor)
    : outer_(std::exchange(monitor_in_scope, &monitor)) {}

FileMonitor::Scope::~Scope() { monitor_in_scope = outer_; }

absl::Status FileMonitor::CheckOpenedInScope(const std::string& path,
                                             const FileStamp& stamp) {
  return monitor_in_scope != nullptr
             ? monitor_in_scope->CheckOpened(path, stamp)
             : absl::OkStatus();
}

std::optional<FileStamp> FileMonitor::StampOf(const std::string& path) {
  const size_t key = std::hash<std::string>()(path);
  {
    const MutexLock lock(mutex_);
    if (const auto known = stamps_.find(key); known != stamps_.end())
      return known->second;
    if (unreachable_.contains(path)) return std::nullopt;
  }
  const std::optional<FileStamp> stamp = StampOfFile(path);
  const MutexLock lock(mutex_);
  has_files_ = true;
  if (stamp) return stamps_.try_emplace(key, *stamp).first->second;
  if (IsUrl(path)) unreachable_.insert(path);
  return std::nullopt;
}

std::vector<std::optional<FileStamp>> FileMonitor::StampsOf(
    std::span<const FoundFile> files) {
  std::vector<std::optional<FileStamp>> stamps(files.size());
  std::vector<FoundFile> unknown;
  std::vector<size_t> places;
  for (size_t i = 0; i < files.size(); ++i) {
    stamps[i] = files[i].stamp;
    if (stamps[i]) continue;
    unknown.push_back(files[i]);
    places.push_back(i);
  }
  // In an outage, each of thousands would take its whole time limit.
  std::atomic<int64_t> failures_in_a_row = 0;
  ForEachFile(std::ssize(unknown), ThreadsToOpen(unknown), [&](int64_t i) {
    stamps[places[i]] = StampOf(unknown[i].path);
    if (stamps[places[i]] || !IsUrl(unknown[i].path))
      failures_in_a_row = 0;
    else if (++failures_in_a_row >= kRequestsInFlight / 2)
      return absl::UnavailableError("none answers");
    return absl::OkStatus();
  }).IgnoreError();
  return stamps;
}

absl::Status FileMonitor::CheckOpened(const std::string& path,
                                      const FileStamp& stamp) {
  has_files_ = true;
  const MutexLock lock(mutex_);
  const FileStamp& first =
      stamps_.try_emplace(std::hash<std::string>()(path), stamp).first->second;
  return Annotate(path, first.CheckStill(stamp));
}

void FileMonitor::Watch(MappedFileSetPtr files) {
  has_files_ = true;
  InstallBusErrorHandler();
  const MutexLock lock(mutex_);
  mapped_.insert(std::move(files));
}

absl::Status FileMonitor::CheckMapped(ParallelFor parallel_for) {
  // These outlive the locks, since the last reference unmaps the files.
  std::vector<MappedFileSetPtr> watched;
  std::vector<MappedFileSetPtr> unused;
  {
    const MutexLock lock(mutex_);
    if (mapped_.empty()) return status_;
    for (const MappedFileSetPtr& files : mapped_) {
      // Decided before the check, so that no read can follow the last check.
      if (files.use_count() == 1) unused.push_back(files);
      watched.push_back(files);
    }
  }
  InstallBusErrorHandler();
  absl::Status status;
  for (const MappedFileSetPtr& files : watched)
    status.Update(files->CheckUnchanged(parallel_for));
  // A set is dropped only with its result, or a concurrent call could miss it.
  const MutexLock lock(mutex_);
  status_.Update(status);
  for (const MappedFileSetPtr& files : unused) mapped_.erase(files);
  last_check_ = std::chrono::steady_clock::now();
  return status_;
}

absl::Status FileMonitor::PollMapped() {
  constexpr std::chrono::seconds kInterval{1};
  {
    const MutexLock lock(mutex_);
    if (mapped_.empty() ||
        std::chrono::steady_clock::now() <= last_check_ + kInterval)
      return status_;
  }
  return CheckMapped();
}

}  // namespace mirrorfeed::internal
