#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <cstdint>
#include <filesystem>
#include <span>
#include <string>

#include "absl/status/statusor.h"
#include "base/interface/arithmetic.h"
#include "base/interface/checksum.h"
#include "base/interface/errors.h"
#include "base/interface/trace_scope.h"
#include "io/interface/file_system.h"
#include "mirrorfeed/status_macros.h"

namespace mirrorfeed::internal {
namespace {

std::atomic<int64_t> open_files = 0;

FileStamp StampOf(const struct stat& info) {
  return {info.st_size,
          SaturatingAdd(SaturatingMultiply(info.st_mtim.tv_sec, 1'000'000'000),
                        info.st_mtim.tv_nsec)};
}

}  // namespace

std::optional<FileStamp> FileStamp::Of(const std::filesystem::path& path) {
  struct stat info = {};
  if (stat(path.c_str(), &info) != 0 || !S_ISREG(info.st_mode))
    return std::nullopt;
  return StampOf(info);
}

absl::StatusOr<FileStamp> FileStamp::Of(int descriptor) {
  struct stat info = {};
  if (fstat(descriptor, &info) != 0)
    return absl::ErrnoToStatus(errno, "cannot read");
  return StampOf(info);
}

absl::Status FileStamp::CheckStill(const FileStamp& now) const {
  if (now == *this) return absl::OkStatus();
  if (now.size == size) return FileChanged("been modified");
  return FileChanged(Concat(now.size < size ? "shrunk" : "grown", " from ",
                            size, " to ", now.size, " bytes"));
}

absl::Status FileChanged(std::string_view has) {
  return absl::AbortedError(
      Concat("the file has ", has,
             " while it was in use; start again once it is complete, and give "
             "new data a new name"));
}

absl::StatusOr<InputFile> InputFile::Open(const std::filesystem::path& path) {
  if (path.native().find('\0') != std::string::npos)
    return InvalidArgument("a path cannot hold a zero byte");
  const TraceScope opening(Meter::kReading);
  // Without O_NONBLOCK, a pipe would hang here instead of being refused below.
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) return absl::ErrnoToStatus(errno, "cannot open");
  InputFile file(descriptor);
  struct stat info = {};
  if (fstat(descriptor, &info) != 0)
    return absl::ErrnoToStatus(errno, "cannot read");
  if (S_ISDIR(info.st_mode))
    return FailedPrecondition(
        "a folder, not a regular file; FOLDER/* names the files in it");
  if (!S_ISREG(info.st_mode)) return FailedPrecondition("not a regular file");
  file.stamp_ = StampOf(info);
  return file;
}

InputFile::InputFile(int descriptor) : descriptor_(descriptor) { ++open_files; }

InputFile::~InputFile() {
  if (descriptor_ < 0) return;
  close(descriptor_);
  --open_files;
}

int64_t InputFile::open_count() { return open_files; }

absl::StatusOr<int64_t> InputFile::Read(int64_t offset,
                                        std::span<char> out) const {
  TraceScope reading(Meter::kReading);
  int64_t done = 0;
  while (done < std::ssize(out)) {
    const ssize_t count =
        pread(descriptor_, out.data() + done, out.size() - done, offset + done);
    if (count == 0) break;
    if (count < 0 && errno != EINTR)
      return absl::ErrnoToStatus(errno, "cannot read");
    done += std::max<ssize_t>(count, 0);
  }
  reading.Count(0, done);
  return done;
}

absl::Status InputFile::CheckUnchanged() const {
  MF_ASSIGN_OR_RETURN(const FileStamp now, FileStamp::Of(descriptor_));
  return stamp_.CheckStill(now);
}

absl::StatusOr<uint32_t> InputFile::Sample() const {
  std::array<char, 4096> part;
  const int64_t last = std::max<int64_t>(size() - std::ssize(part), 0);
  uint32_t checksum = Checksum(std::to_string(size()));
  for (const int64_t offset : {int64_t{0}, last / 2, last}) {
    MF_ASSIGN_OR_RETURN(const int64_t count, Read(offset, part));
    checksum = Checksum(std::string_view(part.data(), count), checksum);
    if (last == 0) break;
  }
  return checksum;
}

}  // namespace mirrorfeed::internal
