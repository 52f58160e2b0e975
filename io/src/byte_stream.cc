#include "io/interface/byte_stream.h"

#include <fcntl.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/status/status.h"
#include "base/interface/arithmetic.h"
#include "base/interface/errors.h"
#include "formats/interface/signature.h"
#include "io/interface/compression_names.h"
#include "mirrorfeed/status_macros.h"

namespace mirrorfeed::internal {
namespace {

// Beyond so many in the process, a file is closed between its reads.
constexpr int64_t kMaxOpenFiles = 64;
constexpr size_t kCompressedBytesAtATime = size_t{64} << 10;

}  // namespace

absl::StatusOr<FileVersion> FileVersion::Of(const InputFile& file) {
  MF_ASSIGN_OR_RETURN(const uint32_t sample, file.Sample());
  return FileVersion{file.stamp(), sample};
}

ByteStream::ByteStream(std::string path, Compression compression,
                       int64_t offset)
    : path_(std::move(path)), compression_(compression) {
  if (compression == Compression::kNone) {
    stored_offset_ = offset;
  } else {
    inflater_.emplace(compression);
    to_skip_ = offset;
  }
}

absl::Status ByteStream::Read(std::span<char>& out) {
  if (!file_) MF_RETURN_IF_ERROR(Open());
  const absl::Cleanup make_room = [this] {
    if (InputFile::open_count() > kMaxOpenFiles) file_.reset();
  };
  if (!inflater_) return ReadStored(out);
  while (to_skip_ > 0 && !out.empty()) {
    std::span<char> skipped = out.first(std::min(to_skip_, std::ssize(out)));
    to_skip_ -= std::ssize(skipped);
    MF_RETURN_IF_ERROR(ReadCompressed(skipped));
    if (!skipped.empty())
      return DataLoss("it has become shorter since it was read");
  }
  return ReadCompressed(out);
}

int64_t ByteStream::max_left() const {
  return version_ && !inflater_
             ? std::max<int64_t>(version_->stamp.size - stored_offset_, 0)
             : kUnbounded;
}

absl::Status ByteStream::Open() {
  absl::StatusOr<InputFile> file = InputFile::Open(path_);
  if (version_ && absl::IsNotFound(file.status()))
    return FileChanged("been moved or removed");
  MF_ASSIGN_OR_RETURN(file_, std::move(file));
  posix_fadvise(file_->descriptor(), 0, 0, POSIX_FADV_SEQUENTIAL);
  if (version_) return version_->stamp.CheckStill(file_->stamp());
  MF_ASSIGN_OR_RETURN(version_, FileVersion::Of(*file_));
  return CheckStart(*file_);
}

absl::Status ByteStream::CheckStart(const InputFile& file) const {
  if (stored_offset_ > file.size())
    return DataLoss("it has become shorter since it was read");
  if (!inflater_) return absl::OkStatus();
  std::array<char, kHeadBytes> room;
  MF_ASSIGN_OR_RETURN(const int64_t count, file.Read(0, room));
  const std::string_view head(room.data(), count);
  const std::string_view actual = CompressionOf(head);
  if (!actual.empty() && actual != CompressionName(compression_)) {
    return DataLoss("it is compressed with ", actual, ", not with ",
                    CompressionName(compression_));
  }
  const bool may_be_it = compression_ == Compression::kGzip
                             ? head.starts_with('\x1f')
                             : !head.empty() && (head[0] & 0x0f) == Z_DEFLATED;
  if (may_be_it) return absl::OkStatus();
  MF_RETURN_IF_ERROR(RefuseKnownFormat(
      head, Concat("compressed with ", CompressionName(compression_))));
  return DataLoss("it is read as ", CompressionName(compression_), ", but is ",
                  head.empty() ? "empty" : "not compressed");
}

// After an error, `out` has none of the bytes that were read.
absl::Status ByteStream::ReadStored(std::span<char>& out) {
  const int64_t wanted =
      std::min(std::ssize(out), file_->size() - stored_offset_);
  MF_ASSIGN_OR_RETURN(const int64_t count,
                      file_->Read(stored_offset_, out.first(wanted)));
  MF_RETURN_IF_ERROR(file_->CheckUnchanged());
  if (count < wanted) return FileChanged("shrunk");
  stored_offset_ += count;
  out = out.subspan(count);
  return absl::OkStatus();
}

absl::Status ByteStream::ReadCompressed(std::span<char>& out) {
  while (true) {
    if (const absl::Status status = inflater_->Inflate(not_inflated_, out);
        !status.ok()) {
      return DataLoss(
          "its ", CompressionName(compression_), " data is damaged near byte ",
          stored_offset_ - not_inflated_.size(), " (", status.message(), ")");
    }
    if (out.empty()) return absl::OkStatus();
    if (stored_offset_ == file_->size()) {
      return inflater_->is_between_members()
                 ? absl::OkStatus()
                 : DataLoss("its ", CompressionName(compression_),
                            " data is cut short at byte ", stored_offset_);
    }
    compressed_.resize(kCompressedBytesAtATime);
    std::span<char> room = compressed_;
    MF_RETURN_IF_ERROR(ReadStored(room));
    not_inflated_ = std::string_view(compressed_.data(), room.data());
  }
}

}  // namespace mirrorfeed::internal
