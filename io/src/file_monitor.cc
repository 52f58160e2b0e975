#include "io/interface/file_monitor.h"

#include <chrono>
#include <functional>
#include <optional>
#include <string>
#include <utility>

#include "base/interface/errors.h"
#include "io/interface/bus_errors.h"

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
  if (const auto known = stamps_.find(key); known != stamps_.end())
    return known->second;
  const std::optional<FileStamp> stamp = FileStamp::Of(path);
  if (stamp) stamps_.emplace(key, *stamp);
  return stamp;
}

absl::Status FileMonitor::CheckOpened(const std::string& path,
                                      const FileStamp& stamp) {
  const FileStamp& first =
      stamps_.try_emplace(std::hash<std::string>()(path), stamp).first->second;
  return Annotate(path, first.CheckStill(stamp));
}

void FileMonitor::Watch(MappedFileSetPtr files) {
  InstallBusErrorHandler();
  mapped_.insert(std::move(files));
}

absl::Status FileMonitor::CheckMapped(ParallelFor parallel_for) {
  if (mapped_.empty()) return status_;
  InstallBusErrorHandler();
  std::erase_if(mapped_, [&](const MappedFileSetPtr& files) {
    // Asked first, so that no read can follow the last check.
    const bool is_unused = files.use_count() == 1;
    status_.Update(files->CheckUnchanged(parallel_for));
    return is_unused;
  });
  last_check_ = std::chrono::steady_clock::now();
  return status_;
}

absl::Status FileMonitor::PollMapped() {
  constexpr std::chrono::seconds kInterval{1};
  const bool is_due = !mapped_.empty() && std::chrono::steady_clock::now() >
                                              last_check_ + kInterval;
  return is_due ? CheckMapped() : status_;
}

}  // namespace mirrorfeed::internal
