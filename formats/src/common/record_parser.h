// The interface of a format whose files are sequences of records. The format
// only finds records in bytes. RecordSource, in record_source.h, does the rest.

#ifndef MIRRORFEED_FORMATS_COMMON_RECORD_PARSER_H_
#define MIRRORFEED_FORMATS_COMMON_RECORD_PARSER_H_

#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "mirrorfeed/element.h"
#include "runtime/interface/tables/arena.h"
#include "runtime/interface/tables/layout.h"

namespace mirrorfeed::internal {

// No record, line or sample is larger.
inline constexpr int64_t kLargestRecord = int64_t{1} << 30;

// Part of a file's content, which starts where a record may.
struct Window {
  // Whether a file's header and format should be checked in it.
  bool starts_file() const { return offset == 0 && !is_one_record; }

  std::string_view bytes;
  int64_t offset = 0;
  bool ends_file = false;
  // An index has found that it is just one record, up to where the next starts.
  // It is then said to end the file, but has no footer or end mark.
  bool is_one_record = false;
};

// The records that a parser has found. Each field of each is a string.
struct Records {
  explicit Records(MemoryPool& pool) : arena(pool) {}

  // Starts a record at the first byte that is not consumed, and consumes its
  // `bytes`. The caller also appends one entry of `values` for each field.
  void Add(const Window& window, int64_t bytes) {
    starts.push_back(window.offset + consumed);
    consumed += bytes;
  }

  int64_t size() const { return std::ssize(starts); }

  // By record, then field. They point into the window, or into `arena`.
  std::vector<std::string_view> values;
  // By record: an offset in the file from which Split finds it first.
  std::vector<int64_t> starts;
  // By record, if the parser counts lines: where it starts.
  std::vector<int64_t> lines;
  // Errors of single records, by index. Reading goes on after them.
  std::map<int64_t, absl::Status> failures;
  Arena arena;
  // The bytes of the window that are done with.
  int64_t consumed = 0;
  // The line ends before `consumed`, in the whole file.
  int64_t line_ends = 0;
};

// Makes the fields of one file's records, each of which is one string. That
// happens as they are written, so on all threads, and only for the fields and
// the rows that are needed. Thread-safe.
class RecordDecoder {
 public:
  virtual ~RecordDecoder() = default;

  // As Table::Write. The caller adds the place to an error, unless it IsFatal.
  virtual absl::Status Decode(std::span<const std::string_view> records,
                              Outputs out, Arena& arena) const = 0;

  // Decoders with one id can decode each other's records.
  virtual const void* id() const { return this; }
};

struct RecordFile;

// How a file is cut into records. Immutable, so that reading can start at any
// record, on any thread.
class RecordParser {
 public:
  virtual ~RecordParser() = default;

  // The fields' names.
  virtual std::vector<std::string> fields() const = 0;

  // By default, those as strings. For any other, it gives each file a decoder.
  virtual ElementSpec spec() const;
  virtual std::shared_ptr<const RecordDecoder> DecoderFor(
      const RecordFile& /*file*/) const {
    return nullptr;
  }
  // See Stage.
  virtual std::vector<std::string> text_fields() const { return {}; }
  // Whether Split fills in `lines` and `line_ends`, for errors to name.
  virtual bool counts_lines() const { return false; }

  // Equal for parsers that cut a file at the same places. Saved states and
  // indexes hold it, so it must never change.
  virtual std::string state_id() const = 0;
  // Its options that change the fields' values, but not where records start.
  // Saved states hold that too.
  virtual std::string options_id() const { return {}; }

  // Adds the whole records of `window` from `out.consumed` on, until `out` has
  // `max_records`. A partial record at the end comes again in the next window,
  // so it is an error only if `window.ends_file`. An error means damage at
  // `out.consumed`, and ends the file; the caller adds the name and the offset.
  //
  // If it starts_file(), check any header and add its size to `out.consumed`,
  // even if `max_records` is 0. The window may hold only a part of it. That is
  // also the place for RefuseKnownFormat. Refuse a record that claims over
  // kLargestRecord.
  virtual absl::Status Split(const Window& window, int64_t max_records,
                             Records& out) const = 0;
};

// For records of a fixed size: the file ends `bytes` into one. The message
// suggests drop_remainder.
absl::Status PartialRecord(int64_t bytes, int64_t record_bytes);

using ParserOr = absl::StatusOr<std::shared_ptr<const RecordParser>>;

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_FORMATS_COMMON_RECORD_PARSER_H_
