#include "formats/src/common/line_counter.h"

#include <algorithm>
#include <cstddef>
#include <string>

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

absl::StatusOr<int64_t> LineCounter::LineAt(const FoundFile& file,
                                            int64_t offset) {
  constexpr int64_t kBlockBytes = int64_t{256} << 10;
  MF_ASSIGN_OR_RETURN(const FilePtr opened, OpenFile(file));
  const MutexLock lock(mutex_);
  std::string text;
  for (int64_t block =
           std::min(offset / kBlockBytes, std::ssize(ends_before_) - 1);
       ; ++block) {
    const int64_t start = block * kBlockBytes;
    const bool is_last = offset - start < kBlockBytes;
    // One byte of the block before, so that a CRLF between them counts once.
    const int64_t before = block > 0 ? 1 : 0;
    text.resize(before + std::min(offset - start, kBlockBytes));
    MF_RETURN_IF_ERROR(ReadExactly(*opened, start - before, text));
    const int64_t ends = ends_before_[block] + CountLineEnds(text) -
                         CountLineEnds(text.substr(0, before));
    if (is_last) return ends + 1;
    ends_before_.push_back(ends);
  }
}

}  // namespace mirrorfeed::internal
