#ifndef MIRRORFEED_FORMATS_SRC_COMMON_LINE_COUNTER_H_
#define MIRRORFEED_FORMATS_SRC_COMMON_LINE_COUNTER_H_

#include <cstdint>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "base/interface/mutex.h"
#include "io/interface/data_file.h"

namespace mirrorfeed::internal {

// LF, CRLF and CR are each one.
int64_t CountLineEnds(std::string_view text);

// Finds the lines of an uncompressed file's records, which its index does not
// know. It reads the file only as far as errors ask. Thread-safe.
class LineCounter {
 public:
  // From 1.
  absl::StatusOr<int64_t> LineAt(const DataFile& file, int64_t offset);

 private:
  Mutex mutex_;
  // The line ends before each block of the file.
  std::vector<int64_t> ends_before_ ABSL_GUARDED_BY(mutex_) = {0};
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_FORMATS_SRC_COMMON_LINE_COUNTER_H_
