#include "base/interface/whole_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <random>
#include <string_view>
#include <system_error>

#include "absl/cleanup/cleanup.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/interface/errors.h"
#include "mirrorfeed/status_macros.h"

namespace mirrorfeed::internal {

namespace {

absl::StatusOr<std::filesystem::path> TargetOf(
    const std::filesystem::path& path) {
  // A link stays, and a device or a pipe must not be replaced.
  std::error_code error;
  std::filesystem::path target = std::filesystem::weakly_canonical(
      std::filesystem::absolute(path, error), error);
  if (error) return absl::ErrnoToStatus(error.value(), "cannot write");
  if (std::filesystem::exists(target, error) &&
      !std::filesystem::is_regular_file(target, error))
    return FailedPrecondition("cannot write: not a regular file");

  if (access(target.parent_path().c_str(), W_OK) != 0)
    return absl::ErrnoToStatus(errno, "cannot write in its folder");
  return target;
}

}  // namespace

absl::Status CheckWritable(const std::filesystem::path& path) {
  return TargetOf(path).status();
}

absl::Status WriteWholeFile(const std::filesystem::path& path,
                            std::initializer_list<std::string_view> parts) {
  MF_ASSIGN_OR_RETURN(const std::filesystem::path target, TargetOf(path));
  const std::filesystem::path temporary =
      target.parent_path() / Concat(".partial-", std::random_device()());
  const std::unique_ptr<FILE, int (*)(FILE*)> file(
      std::fopen(temporary.c_str(), "wxe"), std::fclose);
  if (file == nullptr) return absl::ErrnoToStatus(errno, "cannot write");
  const absl::Cleanup remove = [&] { unlink(temporary.c_str()); };
  const auto write = [&](std::string_view part) {
    return part.empty() ||
           std::fwrite(part.data(), part.size(), 1, file.get()) == 1;
  };
  if (!std::ranges::all_of(parts, write) || std::fflush(file.get()) != 0 ||
      fsync(fileno(file.get())) != 0 ||
      std::rename(temporary.c_str(), target.c_str()) != 0)
    return absl::ErrnoToStatus(errno, "cannot write");
  SyncFolder(target.parent_path());
  return absl::OkStatus();
}

void SyncFolder(const std::filesystem::path& folder) {
  const int descriptor = open(folder.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return;
  fsync(descriptor);
  close(descriptor);
}

}  // namespace mirrorfeed::internal
