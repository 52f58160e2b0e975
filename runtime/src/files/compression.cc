#include "runtime/src/files/compression.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <new>
#include <span>
#include <string_view>

#include "absl/status/status.h"
#include "base/src/errors.h"
#include "runtime/src/files/compression_names.h"

namespace mirrorfeed::internal {
namespace {

// Plain data may start as zlib's does, but does not go on like it.
bool Inflates(Compression compression, std::string_view head, bool may_be_cut) {
  constexpr size_t kConvincing = 4096;
  const bool is_long = head.size() >= kConvincing;
  head = head.substr(0, kConvincing);
  Inflater inflater(compression);
  std::array<char, kConvincing> room;
  do {
    std::span<char> out = room;
    if (!inflater.Inflate(head, out).ok()) return false;
  } while (!head.empty());
  return is_long || may_be_cut || inflater.is_between_members();
}

}  // namespace

std::string_view CompressionOf(std::string_view head) {
  if (head.starts_with("\x28\xb5\x2f\xfd")) return "zstd";
  if (head.starts_with(std::string_view("\xfd\x37\x7a\x58\x5a\0", 6)))
    return "xz";
  if (head.starts_with("\x04\x22\x4d\x18")) return "lz4";
  if (head.starts_with("PK\3\4")) return "zip";
  if (head.starts_with("BZh") && head.find("1AY&SY") == 4) return "bzip2";
  if (head.starts_with("\x1f\x8b\x08") &&
      Inflates(Compression::kGzip, head, /*may_be_cut=*/true))
    return CompressionName(Compression::kGzip);
  if (head.starts_with('\x78') &&
      Inflates(Compression::kZlib, head, /*may_be_cut=*/false))
    return CompressionName(Compression::kZlib);
  return "";
}

absl::Status RefuseCompressed(std::string_view head) {
  const std::string_view name = CompressionOf(head);
  if (name.empty()) return absl::OkStatus();
  return DataLoss(
      "it is compressed with ", name, ", but is read as plain; ",
      CompressionNamed(name)
          ? Concat("a stream reads it with `compression: ", name, "`")
          : "decompress it first");
}

Inflater::Inflater(Compression compression) {
  constexpr int kGzipFlag = 16;
  if (inflateInit2(&stream_,
                   MAX_WBITS + (compression == Compression::kGzip ? kGzipFlag
                                                                  : 0)) != Z_OK)
    throw std::bad_alloc();
}

absl::Status Inflater::Inflate(std::string_view& in, std::span<char>& out) {
  constexpr size_t kMostAtOnce = size_t{1} << 30;
  while (!out.empty()) {
    if (is_between_members_) {
      // Tapes and some writers pad a file with zeros, as gzip allows.
      in.remove_prefix(std::min(in.find_first_not_of('\0'), in.size()));
      if (in.empty()) break;
      inflateReset(&stream_);
    }
    stream_.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(in.data()));
    stream_.avail_in = std::min(in.size(), kMostAtOnce);
    stream_.next_out = reinterpret_cast<Bytef*>(out.data());
    stream_.avail_out = std::min(out.size(), kMostAtOnce);
    const int result = inflate(&stream_, Z_NO_FLUSH);
    in.remove_prefix(reinterpret_cast<const char*>(stream_.next_in) -
                     in.data());
    out = out.subspan(reinterpret_cast<char*>(stream_.next_out) - out.data());
    is_between_members_ = result == Z_STREAM_END;
    if (result == Z_BUF_ERROR) break;
    if (result != Z_OK && result != Z_STREAM_END)
      return DataLoss(stream_.msg != nullptr ? stream_.msg : zError(result));
  }
  return absl::OkStatus();
}

}  // namespace mirrorfeed::internal
