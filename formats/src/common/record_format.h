// The formats of files that are read as streams.

#ifndef MIRRORFEED_FORMATS_COMMON_RECORD_FORMAT_H_
#define MIRRORFEED_FORMATS_COMMON_RECORD_FORMAT_H_

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "mirrorfeed/files.h"
#include "runtime/interface/tables/arena.h"

namespace mirrorfeed::internal {

// No record, line or sample is larger.
inline constexpr int64_t kLargestRecord = int64_t{1} << 30;

// Part of a file's content, which starts where a record may.
struct Window {
  std::string_view bytes;
  int64_t offset = 0;
  bool ends_file = false;
};

// The records that a format has found. Each field of each is a string.
struct Records {
  explicit Records(MemoryPool& pool) : arena(pool) {}

  // Starts a record at the first byte that is not consumed, and consumes its
  // `bytes`. Its values follow.
  void Add(const Window& window, int64_t bytes) {
    starts.push_back(window.offset + consumed);
    consumed += bytes;
  }

  int64_t size() const { return std::ssize(starts); }

  // By record, then field. They point into the window, or into `arena`.
  std::vector<std::string_view> values;
  // By record: an offset in the file from which Split finds it first.
  std::vector<int64_t> starts;
  // By record: those that are whole, but do not make an element.
  std::map<int64_t, absl::Status> failures;
  Arena arena;
  // The bytes of the window that are done with.
  int64_t consumed = 0;
};

// How a file is cut into records. Immutable, so that reading can start at any
// record, on any thread.
class RecordFormat {
 public:
  virtual ~RecordFormat() = default;

  // The fields' names.
  virtual std::vector<std::string> fields() const = 0;

  // Equal for formats that cut a file at the same places.
  virtual std::string signature() const = 0;
  // What else decides their values, for fingerprints.
  virtual std::string choices() const { return {}; }

  // Finds the whole records of `window` from `out.consumed` on, until `out` has
  // `most`. An error is damage at `out.consumed`, and ends the file. With none,
  // a window that ends its file is used up, unless `most` is reached.
  virtual absl::Status Split(const Window& window, int64_t most,
                             Records& out) const = 0;
};

// The error of a file that ends in so many bytes of a record.
absl::Status PartialRecord(int64_t bytes, int64_t record_bytes);

using FormatOr = absl::StatusOr<std::shared_ptr<const RecordFormat>>;

// Whether the checksum of a first record's length is right.
bool IsTFRecord(std::string_view head);

FormatOr TFRecordFormat();
FormatOr LinesFormat(std::optional<int64_t> offset = std::nullopt);
FormatOr FixedLengthFormat(const FixedLength& sizes);
FormatOr TarFormat(std::vector<TarField> fields);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_FORMATS_COMMON_RECORD_FORMAT_H_
