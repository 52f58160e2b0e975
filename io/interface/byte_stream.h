#ifndef MIRRORFEED_IO_BYTE_STREAM_H_
#define MIRRORFEED_IO_BYTE_STREAM_H_

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "io/interface/compression.h"
#include "io/interface/file_system.h"
#include "mirrorfeed/files.h"

namespace mirrorfeed::internal {

// A file as it was first opened.
struct FileVersion {
  static absl::StatusOr<FileVersion> Of(const InputFile& file);

  FileStamp stamp;
  uint32_t sample = 0;  // See InputFile::Sample.
};

// A file's content, decompressed, from some byte on. For one thread at a time.
// Errors do not name the file.
class ByteStream {
 public:
  // It opens the file when it is first read.
  ByteStream(std::string path, Compression compression, int64_t offset);

  // Fills the front of `out`, and leaves it at what remains, which is nothing
  // but at the end or at an error.
  absl::Status Read(std::span<char>& out);

  // No more than so many bytes are left, as far as is known.
  int64_t max_left() const;

  // None until the file has been opened.
  const std::optional<FileVersion>& version() const { return version_; }

 private:
  absl::Status Open();
  absl::Status CheckStart(const InputFile& file) const;
  absl::Status ReadStored(std::span<char>& out);
  absl::Status ReadCompressed(std::span<char>& out);

  const std::string path_;
  const Compression compression_;
  std::optional<InputFile> file_;
  std::optional<FileVersion> version_;
  int64_t stored_offset_ = 0;

  std::optional<Inflater> inflater_;
  std::string compressed_;
  std::string_view not_inflated_;
  int64_t to_skip_ = 0;
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_IO_BYTE_STREAM_H_
