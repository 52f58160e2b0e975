#ifndef MIRRORFEED_IO_FILE_SYSTEM_H_
#define MIRRORFEED_IO_FILE_SYSTEM_H_

#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace mirrorfeed::internal {

// What tells one version of a file from another.
struct FileStamp {
  // None unless it is a regular file. It is not opened.
  static std::optional<FileStamp> Of(const std::filesystem::path& path);
  // Of a file that is open.
  static absl::StatusOr<FileStamp> Of(int descriptor);

  // OK if a file with this stamp is still the same, or else Aborted. A write
  // changes the stamp before the bytes, so this vouches for all earlier reads.
  absl::Status CheckStill(const FileStamp& now) const;

  int64_t size = 0;
  int64_t modified_nanoseconds = 0;

  bool operator==(const FileStamp&) const = default;
};

// The error of a file that `has` done so, as in "been removed". IgnoreErrors
// does not hide it.
absl::Status FileChanged(std::string_view has);

// A regular file, open for reading. Errors do not name it.
class InputFile {
 public:
  static absl::StatusOr<InputFile> Open(const std::filesystem::path& path);

  InputFile(InputFile&& other) noexcept
      : descriptor_(std::exchange(other.descriptor_, -1)),
        stamp_(other.stamp_) {}
  InputFile& operator=(InputFile&& other) noexcept {
    std::swap(descriptor_, other.descriptor_);
    stamp_ = other.stamp_;
    return *this;
  }
  ~InputFile();

  // Those that this process has open.
  static int64_t open_count();

  int descriptor() const { return descriptor_; }
  const FileStamp& stamp() const { return stamp_; }
  int64_t size() const { return stamp_.size; }

  // Fills `out` from byte `offset` on, or as much of it as the file has.
  absl::StatusOr<int64_t> Read(int64_t offset, std::span<char> out) const;

  // Whether it still has the stamp that it was opened with.
  absl::Status CheckUnchanged() const;

  // A checksum of its size, and of its first, middle and last 4 KiB. Saved
  // states hold it, so it must not change.
  absl::StatusOr<uint32_t> Sample() const;

 private:
  explicit InputFile(int descriptor);

  int descriptor_;
  FileStamp stamp_;
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_IO_FILE_SYSTEM_H_
