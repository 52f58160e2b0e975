#include "io/src/inflater.h"

#include <algorithm>
#include <cstddef>
#include <new>
#include <span>
#include <string_view>

#include "absl/status/status.h"
#include "base/interface/errors.h"
#include "mirrorfeed/status_macros.h"

namespace mirrorfeed::internal {

Inflater::Inflater(Compression compression) {
  constexpr int kGzipFlag = 16;
  if (inflateInit2(&stream_,
                   MAX_WBITS + (compression == Compression::kGzip ? kGzipFlag
                                                                  : 0)) != Z_OK)
    throw std::bad_alloc();
}

absl::Status Inflater::Inflate(std::string_view& in, std::span<char>& out) {
  while (!out.empty()) {
    if (is_between_members_) {
      // Tapes and some writers pad a file with zeros, as gzip allows.
      in.remove_prefix(std::min(in.find_first_not_of('\0'), in.size()));
      if (in.empty()) break;
    }
    MF_RETURN_IF_ERROR(InflateMember(in, out));
    if (!is_between_members_) break;
  }
  return absl::OkStatus();
}

absl::Status Inflater::InflateMember(std::string_view& in,
                                     std::span<char>& out) {
  constexpr size_t kMaxAtOnce = size_t{1} << 30;
  if (is_between_members_) inflateReset(&stream_);
  while (!out.empty()) {
    stream_.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(in.data()));
    stream_.avail_in = std::min(in.size(), kMaxAtOnce);
    stream_.next_out = reinterpret_cast<Bytef*>(out.data());
    stream_.avail_out = std::min(out.size(), kMaxAtOnce);
    const int result = inflate(&stream_, Z_NO_FLUSH);
    in.remove_prefix(reinterpret_cast<const char*>(stream_.next_in) -
                     in.data());
    out = out.subspan(reinterpret_cast<char*>(stream_.next_out) - out.data());
    is_between_members_ = result == Z_STREAM_END;
    if (result == Z_BUF_ERROR || result == Z_STREAM_END) break;
    if (result != Z_OK)
      return DataLoss(stream_.msg != nullptr ? stream_.msg : zError(result));
  }
  return absl::OkStatus();
}

}  // namespace mirrorfeed::internal
