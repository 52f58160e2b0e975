#ifndef MIRRORFEED_RUNTIME_SRC_FILES_INPUT_FILE_H_
#define MIRRORFEED_RUNTIME_SRC_FILES_INPUT_FILE_H_

#include <cstdint>
#include <filesystem>
#include <span>
#include <utility>

#include "absl/status/statusor.h"

namespace mirrorfeed::internal {

// What tells one version of a file from another.
struct FileStamp {
  int64_t size = 0;
  int64_t modified_nanoseconds = 0;

  bool operator==(const FileStamp&) const = default;
};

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

 private:
  explicit InputFile(int descriptor);

  int descriptor_;
  FileStamp stamp_;
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_RUNTIME_SRC_FILES_INPUT_FILE_H_
