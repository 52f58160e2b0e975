#include "formats/src/csv/csv_decoder.h"

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <map>
#include <span>
#include <string_view>
#include <utility>

#include "base/interface/errors.h"
#include "base/interface/mutex.h"
#include "formats/src/columns/values.h"
#include "formats/src/csv/csv_header.h"
#include "mirrorfeed/status_macros.h"

namespace mirrorfeed::internal {
namespace {

// Writes the cells of one column.
class CellWriter {
 public:
  // If `is_utf8`, that need not be checked.
  CellWriter(const CsvFormatOptions& options, const ColumnField& field,
             bool is_utf8, Arena& arena)
      : options_(options),
        field_(field),
        parse_(field.parser()),
        is_utf8_(is_utf8),
        arena_(arena) {}

  absl::Status Write(CsvSyntax::Cells cells, std::byte* out) const {
    const Shape& shape = field_.spec().shape;
    const int64_t bytes = field_.bytes();
    for (const auto [data, size] : cells) {
      const std::string_view cell(data, size);
      if (!shape.empty()) {
        MF_RETURN_IF_ERROR(WriteList(cell, out));
      } else if (parse_ == nullptr || size == 0 || !parse_(cell, out)) {
        MF_RETURN_IF_ERROR(WriteValue(cell, out));
      }
      out += bytes;
    }
    return absl::OkStatus();
  }

 private:
  absl::Status WriteValue(std::string_view text, std::byte* out) const {
    if (parse_ != nullptr) {
      text = TrimCell(text);
      if (!text.empty() && parse_(text, out)) return absl::OkStatus();
      return IsMissingCell(text) ? field_.WriteDefaultValue(out)
                                 : NotAValue(text, field_.spec().dtype);
    }
    if (text.empty() && field_.has_default_value())
      return field_.WriteDefaultValue(out);
    if (!is_utf8_ && !options_.syntax.IsUtf8(text))
      return InvalidArgument("'", Printable(text),
                             "' is not UTF-8; save the file as UTF-8");
    *reinterpret_cast<std::string_view*>(out) = arena_.Keep(text);
    return absl::OkStatus();
  }

  absl::Status WriteList(std::string_view cell, std::byte* out) const {
    cell = TrimCell(cell);
    // An empty cell is an empty list, if the field can be one.
    if (cell.empty() &&
        (field_.has_default() || field_.spec().shape.is_known()))
      return field_.WriteDefault(out, arena_);
    if (cell.starts_with('[') && cell.ends_with(']')) {
      if (parse_ == nullptr)
        return InvalidArgument(
            "'", Printable(cell),
            "' has brackets, which only a list of numbers may have");
      cell = TrimCell(cell.substr(1, cell.size() - 2));
    }
    const char delimiter = options_.list_delimiter;
    const int64_t count =
        cell.empty() ? 0 : std::ranges::count(cell, delimiter) + 1;
    MF_ASSIGN_OR_RETURN(out, field_.Place({&count, 1}, out, arena_));
    const int64_t bytes = DTypeSize(field_.spec().dtype);
    for (int64_t i = 0; i < count; ++i) {
      const std::string_view value = cell.substr(0, cell.find(delimiter));
      MF_RETURN_IF_ERROR(WriteValue(TrimCell(value), out + i * bytes));
      cell.remove_prefix(std::min(value.size() + 1, cell.size()));
    }
    return absl::OkStatus();
  }

  const CsvFormatOptions& options_;
  const ColumnField& field_;
  const ValueParser parse_;
  const bool is_utf8_;
  Arena& arena_;
};

class CsvDecoder final : public RecordDecoder {
 public:
  CsvDecoder(std::shared_ptr<const CsvFormatOptions> options, RecordFile file)
      : options_(std::move(options)), file_(std::move(file)) {}

  absl::Status Decode(std::span<const std::string_view> records, Outputs out,
                      Arena& arena) const override {
    const std::vector<ColumnField>& fields = options_->fields;
    MF_RETURN_IF_ERROR(CheckNotRefused(fields, out));
    MF_ASSIGN_OR_RETURN(const Header* const header, OwnHeader());
    std::vector<int32_t> columns;
    std::vector<size_t> wanted;
    columns.reserve(out.size());
    wanted.reserve(out.size());
    for (size_t field = 0; field < out.size(); ++field) {
      if (out[field] == nullptr) continue;
      MF_ASSIGN_OR_RETURN(columns.emplace_back(), header->columns[field]);
      wanted.push_back(field);
    }
    // Few enough rows at a time that their cells stay in the cache.
    constexpr size_t kTileBytes = size_t{32} << 10;
    std::string text;
    for (size_t first = 0, end = 0; first < records.size(); first = end) {
      for (text.clear(); end < records.size() && text.size() < kTileBytes;
           ++end) {
        MF_RETURN_IF_ERROR(options_->syntax.CheckQuotes(records[end]));
        text.append(records[end]).push_back('\n');
      }
      const bool is_utf8 = options_->syntax.IsUtf8(text);
      MF_RETURN_IF_ERROR(options_->syntax.Parse(
          text, static_cast<int64_t>(end - first), header->count, columns,
          [&](size_t number, CsvSyntax::Cells cells) {
            const ColumnField& field = fields[wanted[number]];

            return field.About(
                CellWriter(*options_, field, is_utf8, arena)
                    .Write(cells, out[wanted[number]] + first * field.bytes()));
          }));
    }
    return absl::OkStatus();
  }

  const void* id() const override {
    const absl::StatusOr<const Header*> header = OwnHeader();
    return header.ok() && (*header)->is_as_first
               ? static_cast<const void*>(options_.get())
               : this;
  }

 private:
  struct Header {
    int64_t count = 0;
    bool is_as_first = false;
    // By field.
    std::vector<absl::StatusOr<int32_t>> columns;
  };

  absl::StatusOr<const Header*> OwnHeader() const {
    if (const Header* const known = known_header_) return known;
    // Without the lock, since storage may take long.
    absl::StatusOr<Header> header = ReadHeader();
    MF_RETURN_IF_ERROR(MarkUnskippable(header.status()));
    const MutexLock lock(mutex_);
    if (header_ == nullptr)
      header_ = std::make_unique<Header>(*std::move(header));
    return known_header_ = header_.get();
  }

  absl::StatusOr<Header> ReadHeader() const {
    std::vector<TextRow> rows;
    std::vector<std::string> names = options_->names;
    if (options_->has_header) {
      constexpr int64_t kRowsForAdvice = 20;
      MF_ASSIGN_OR_RETURN(rows,
                          FirstRows(file_, options_->all_rows, kRowsForAdvice));
      if (rows.empty())
        return Annotate(file_.path, FileChanged("been emptied"));
      MF_ASSIGN_OR_RETURN(
          names,
          Annotate(file_.path, NamesInHeader(options_->syntax, rows[0].text)));
    }
    std::multimap<std::string_view, int32_t> places;
    for (int32_t i = 0; i < std::ssize(names); ++i) places.emplace(names[i], i);
    Header header = {std::ssize(names), names == options_->names};
    for (const ColumnField& field : options_->fields) {
      const size_t count = places.count(field.from());
      if (count == 1) {
        header.columns.emplace_back(places.find(field.from())->second);
        continue;
      }
      header.columns.emplace_back(MarkUnskippable(Annotate(
          file_.path, count == 0
                          ? HeaderLacks(options_->syntax, rows, field.from())
                          : field.About(InvalidArgument(
                                "several columns have this name")))));
    }
    return header;
  }

  const std::shared_ptr<const CsvFormatOptions> options_;
  const RecordFile file_;
  mutable Mutex mutex_;
  mutable std::unique_ptr<const Header> header_ ABSL_GUARDED_BY(mutex_);
  mutable std::atomic<const Header*> known_header_ = nullptr;
};

}  // namespace

std::shared_ptr<const RecordDecoder> MakeCsvDecoder(
    std::shared_ptr<const CsvFormatOptions> options, RecordFile file) {
  return std::make_shared<CsvDecoder>(std::move(options), std::move(file));
}

}  // namespace mirrorfeed::internal
