#include "formats/src/common/line_counter.h"

#include <algorithm>
#include <cstddef>

#include "io/interface/file_bytes.h"
#include "mirrorfeed/status_macros.h"

namespace mirrorfeed::internal {

int64_t CountLineEnds(std::string_view text) {
  int64_t count = std::ranges::count(text, '\n');
  for (size_t at = text.find('\r'); at != std::string_view::npos;
       at = text.find('\r', at + 1))
    count += text.substr(at).starts_with("\r\n") ? 0 : 1;
  return count;
}

absl::StatusOr<int64_t> LineCounter::LineAt(const DataFile& file,
                                            int64_t offset) {
  constexpr int64_t kBlockBytes = int64_t{8} << 10;
  constexpr int64_t kReadBytes = int64_t{1} << 20;
  // `text` has a byte more than `count` where it can, so that a CRLF across its
  // end counts once, in what follows.
  const auto ends_in = [](std::string_view text, size_t count) {
    const bool is_split =
        count > 0 && text.substr(count - 1).starts_with("\r\n");
    return CountLineEnds(text.substr(0, count)) - (is_split ? 1 : 0);
  };
  offset = std::clamp<int64_t>(offset, 0, file.size());
  const int64_t block = offset / kBlockBytes;
  int64_t before = 0;
  {
    const MutexLock lock(mutex_);
    while (std::ssize(ends_before_) <= block) {
      MF_ASSIGN_OR_RETURN(
          const FileBytes read,
          file.Slice((std::ssize(ends_before_) - 1) * kBlockBytes,
                     kReadBytes + 1));
      for (std::string_view text = read.text(); std::ssize(text) >= kBlockBytes;
           text.remove_prefix(kBlockBytes))
        ends_before_.push_back(ends_before_.back() +
                               ends_in(text, kBlockBytes));
    }
    before = ends_before_[block];
  }
  MF_ASSIGN_OR_RETURN(const FileBytes rest,
                      file.Slice(block * kBlockBytes, offset % kBlockBytes));
  return before + CountLineEnds(rest.text()) + 1;
}

}  // namespace mirrorfeed::internal
