#ifndef MIRRORFEED_IO_OUTPUT_FILE_H_
#define MIRRORFEED_IO_OUTPUT_FILE_H_

#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <span>
#include <system_error>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"

namespace mirrorfeed::internal {

// A local file that is written through a buffer. Errors name it.
class OutputFile {
 public:
  static absl::StatusOr<OutputFile> Create(const std::filesystem::path& path);
  // One that is there, at its end.
  static absl::StatusOr<OutputFile> Extend(const std::filesystem::path& path);

  absl::Status Write(std::span<const std::byte> bytes);
  template <typename Items>
  absl::Status WriteItems(const Items& items) {
    return Write(std::as_bytes(std::span(items)));
  }
  // Later writes replace its first bytes.
  absl::Status Rewind();
  // Waits until its storage has it all. Nothing may follow.
  absl::Status Close();

 private:
  using Stream = std::unique_ptr<FILE, int (*)(FILE*)>;

  static absl::StatusOr<OutputFile> Open(const std::filesystem::path& path,
                                         const char* mode);
  absl::Status Failure() const;

  std::filesystem::path path_;
  std::vector<char> buffer_;
  Stream stream_ = {nullptr, nullptr};
};

// Gives `take` the `count` bytes from `offset` on, with which the file must
// end. The pieces are aligned, and all but the last are multiples of 8 bytes.
absl::Status ReadInPieces(
    const std::filesystem::path& path, int64_t offset, int64_t count,
    absl::FunctionRef<absl::Status(std::span<const std::byte>)> take);

// `action` completes "cannot". OK if there is no error.
absl::Status FileError(const std::filesystem::path& path, const char* action,
                       const std::error_code& error);

// It replaces `to`, and waits until storage has the new name.
absl::Status RenameDurably(const std::filesystem::path& from,
                           const std::filesystem::path& to);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_IO_OUTPUT_FILE_H_
