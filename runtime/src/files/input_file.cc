#include "runtime/src/files/input_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstdint>
#include <filesystem>
#include <span>
#include <string>

#include "absl/status/statusor.h"
#include "base/src/arithmetic.h"
#include "base/src/doing.h"
#include "base/src/errors.h"

namespace mirrorfeed::internal {
namespace {

std::atomic<int64_t> open_files = 0;

}  // namespace

absl::StatusOr<InputFile> InputFile::Open(const std::filesystem::path& path) {
  if (path.native().find('\0') != std::string::npos)
    return InvalidArgument("a path cannot hold a zero byte");
  const Doing opening(Meter::kReading);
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
  file.stamp_ = {
      info.st_size,
      SaturatingAdd(SaturatingMultiply(info.st_mtim.tv_sec, 1'000'000'000),
                    info.st_mtim.tv_nsec)};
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
  Doing reading(Meter::kReading);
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

}  // namespace mirrorfeed::internal
