#ifndef MIRRORFEED_FORMATS_COMMON_RECORD_TABLE_H_
#define MIRRORFEED_FORMATS_COMMON_RECORD_TABLE_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "base/interface/buffer.h"
#include "formats/src/common/record_parser.h"
#include "io/interface/file_system.h"
#include "mirrorfeed/file_patterns.h"
#include "runtime/interface/tables/table.h"

namespace mirrorfeed::internal {

// A file whose records are read.
struct RecordFile {
  // Such as "a.txt, at byte 80".
  std::string PlaceOf(int64_t offset) const;
  // Such as "a.csv, line 3".
  std::string PlaceOfLine(int64_t line) const;
  FoundFile found() const { return {path, stamp}; }

  std::string path;
  Compression compression = Compression::kNone;
  // Whether the ending of `path` chose that, as no option did.
  bool is_compression_from_name = false;
  // See FoundFile.
  std::optional<FileStamp> stamp = std::nullopt;
  // From RecordParser::DecoderFor.
  std::shared_ptr<const RecordDecoder> decoder = nullptr;
};

// The layout of a parser's records.
LayoutPtr LayoutOf(const RecordParser& parser);

// Records in memory, which know where they were read.
class RecordTable final : public Table {
 public:
  // The caller fills `bytes` and `records` before it shares the table.
  RecordTable(LayoutPtr layout, std::shared_ptr<const RecordFile> file,
              MemoryPool& pool)
      : Table(std::move(layout)), records(pool), file_(std::move(file)) {}

  absl::Status Write(const RowOrder& rows, Outputs out,
                     Arena& arena) const override;
  std::span<const std::string_view> strings() const override {
    if (!records.failures.empty() || file_->decoder != nullptr) return {};
    return records.values;
  }
  absl::Status Compact(const RowOrder& rows, MemoryPool& pool,
                       Block& out) const override;
  std::string SourceLocation(int64_t row) const override {
    return records.lines.empty() ? file_->PlaceOf(records.starts[row])
                                 : file_->PlaceOfLine(records.lines[row]);
  }

  size_t values_per_row() const {
    return file_->decoder != nullptr ? 1 : layout().field_count();
  }

  // Copies the values to new `bytes` that hold nothing else.
  absl::Status Repack();
  int64_t ValueBytes() const;

  // Charges the lists in `records` to its pool. For short records they are
  // larger than the bytes.
  absl::Status ChargeLists();
  int64_t ListBytes() const;

  Buffer bytes;
  Records records;

 private:
  std::span<const std::string_view> ValuesOf(int64_t row) const {
    return std::span(records.values)
        .subspan(row * values_per_row(), values_per_row());
  }
  absl::Status Decode(const RowOrder& rows, Outputs out, Arena& arena) const;

  std::shared_ptr<const RecordFile> file_;
  Charge lists_charge_;
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_FORMATS_COMMON_RECORD_TABLE_H_
