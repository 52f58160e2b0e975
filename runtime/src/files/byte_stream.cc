#include "runtime/src/files/byte_stream.h"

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
#include "base/src/arithmetic.h"
#include "base/src/errors.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/src/files/compression_names.h"

namespace mirrorfeed::internal {
namespace {

// Beyond so many in the process, a file is closed between its reads.
constexpr int64_t kMostOpenFiles = 64;
constexpr size_t kCompressedBytesAtATime = size_t{64} << 10;

}  // namespace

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
    if (InputFile::open_count() > kMostOpenFiles) file_.reset();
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

int64_t ByteStream::most_left() const {
  return stamp_ && !inflater_
             ? std::max<int64_t>(stamp_->size - stored_offset_, 0)
             : kUnbounded;
}

absl::Status ByteStream::Open() {
  MF_ASSIGN_OR_RETURN(file_, InputFile::Open(path_));
  posix_fadvise(file_->descriptor(), 0, 0, POSIX_FADV_SEQUENTIAL);
  const std::optional<FileStamp> before = std::exchange(stamp_, file_->stamp());
  if (!before) return CheckStart();
  return before == stamp_ ? absl::OkStatus()
                          : DataLoss("it has changed while it was being read");
}

absl::Status ByteStream::CheckStart() const {
  if (stored_offset_ > file_->size())
    return DataLoss("it has become shorter since it was read");
  std::array<char, 4096> room;
  MF_ASSIGN_OR_RETURN(const int64_t count, file_->Read(0, room));
  const std::string_view head(room.data(), count);
  if (!inflater_) return RefuseCompressed(head);
  const std::string_view actual = CompressionOf(head);
  if (!actual.empty() && actual != CompressionName(compression_)) {
    return DataLoss("it is compressed with ", actual, ", not with ",
                    CompressionName(compression_));
  }
  const bool may_be_it = compression_ == Compression::kGzip
                             ? head.starts_with('\x1f')
                             : !head.empty() && (head[0] & 0x0f) == Z_DEFLATED;
  return may_be_it
             ? absl::OkStatus()
             : DataLoss("it is read as ", CompressionName(compression_),
                        ", but is ", head.empty() ? "empty" : "not compressed");
}

// What is appended meanwhile is left for the next pass.
absl::Status ByteStream::ReadStored(std::span<char>& out) {
  const int64_t wanted =
      std::min(std::ssize(out), stamp_->size - stored_offset_);
  MF_ASSIGN_OR_RETURN(const int64_t count,
                      file_->Read(stored_offset_, out.first(wanted)));
  stored_offset_ += count;
  out = out.subspan(count);
  return count == wanted ? absl::OkStatus()
                         : DataLoss("it has shrunk while it was being read");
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
    if (stored_offset_ == stamp_->size) {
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
