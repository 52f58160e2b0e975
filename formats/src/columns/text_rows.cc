#include "formats/src/columns/text_rows.h"

#include <cstddef>
#include <filesystem>
#include <utility>

#include "absl/strings/ascii.h"
#include "base/interface/errors.h"
#include "base/interface/units.h"
#include "base/interface/urls.h"
#include "formats/interface/signature.h"
#include "formats/src/common/chunk_reader.h"
#include "formats/src/common/line_counter.h"
#include "formats/src/text/lines.h"
#include "io/interface/compression.h"
#include "mirrorfeed/status_macros.h"

namespace mirrorfeed::internal {
namespace {

// Its records are the rows' text.
class TextRows : public RecordParser {
 public:
  explicit TextRows(TextDialect dialect) : dialect_(std::move(dialect)) {}

  std::vector<std::string> fields() const override { return {"row"}; }
  std::string state_id() const override { return dialect_.state_id; }
  bool counts_lines() const override { return true; }

  absl::Status Split(const Window& window, int64_t max_records,
                     Records& out) const override {
    if (window.starts_file()) {
      MF_ASSIGN_OR_RETURN(const bool is_whole, SkipPreamble(window, out));
      if (!is_whole) {
        out.consumed = out.line_ends = 0;
        return absl::OkStatus();
      }
    }
    while (out.size() < max_records) {
      MF_ASSIGN_OR_RETURN(
          const std::string_view row,
          NextRow(window,
                  dialect_.keeps_spaces ? std::string_view("\r\n")
                                        : dialect_.blanks,
                  out));
      if (row.empty()) break;
      out.lines.push_back(out.line_ends + 1);
      out.values.push_back(WithoutLineEnd(row));
      out.Add(window, std::ssize(row));
      out.line_ends += LineEndsOf(row);
    }
    return absl::OkStatus();
  }

 private:
  static std::string_view WithoutLineEnd(std::string_view row) {
    if (row.ends_with('\n')) row.remove_suffix(1);
    if (row.ends_with('\r')) row.remove_suffix(1);
    return row;
  }

  // Nearly all rows are one line, which memchr shows quickest.
  static int64_t LineEndsOf(std::string_view row) {
    const std::string_view text = WithoutLineEnd(row);
    if (text.find('\n') != std::string_view::npos ||
        text.find('\r') != std::string_view::npos)
      return CountLineEnds(row);
    return text.size() < row.size() ? 1 : 0;
  }

  // Consumes blank rows, and returns the next one. It is empty if the window
  // has no more.
  absl::StatusOr<std::string_view> NextRow(const Window& window,
                                           std::string_view blanks,
                                           Records& out) const {
    while (out.consumed < std::ssize(window.bytes)) {
      const std::string_view rest =
          window.bytes.substr(out.consumed, kLongestLine + 1);
      const bool is_long = std::ssize(rest) > kLongestLine;
      MF_ASSIGN_OR_RETURN(
          const int64_t size,
          dialect_.measure_row(rest, window.ends_file && !is_long));
      if (size < 0 && is_long) {
        return DataLoss("a row is over the limit of ",
                        FormatBytes(kLongestLine), dialect_.long_row_advice);
      }
      if (size < 0) break;
      const std::string_view row = rest.substr(0, size);
      if (row.find_first_not_of(blanks) != std::string_view::npos) return row;
      out.consumed += size;
      out.line_ends += LineEndsOf(row);
    }
    return std::string_view();
  }

  // Returns false if it goes on past the window.
  absl::StatusOr<bool> SkipPreamble(const Window& window, Records& out) const {
    const std::string_view bytes = window.bytes;
    MF_RETURN_IF_ERROR(RefuseKnownFormat(bytes, dialect_.name));
    MF_RETURN_IF_ERROR(RefuseUtf16(bytes));
    if (bytes.starts_with(kByteOrderMark)) out.consumed = kByteOrderMark.size();
    for (; out.line_ends < dialect_.skip_lines; ++out.line_ends) {
      const size_t end = bytes.find_first_of("\r\n", out.consumed);
      if (end == std::string_view::npos || end + 1 == bytes.size()) {
        out.consumed = std::ssize(bytes);
        return window.ends_file;
      }
      out.consumed = static_cast<int64_t>(end) +
                     (bytes.substr(end).starts_with("\r\n") ? 2 : 1);
    }
    if (!dialect_.has_header) return true;
    MF_ASSIGN_OR_RETURN(const std::string_view header,
                        NextRow(window, dialect_.blanks, out));
    out.consumed += std::ssize(header);
    out.line_ends += LineEndsOf(header);
    return !header.empty() || window.ends_file;
  }

  const TextDialect dialect_;
};

class TextTableParser final : public TextRows {
 public:
  TextTableParser(TextDialect dialect, const std::vector<ColumnField>& fields,
                  std::string options_id, DecoderFactory make_decoder)
      : TextRows(std::move(dialect)),
        spec_(SpecOf(fields)),
        text_fields_(TextFieldsOf(fields)),
        options_id_(std::move(options_id)),
        make_decoder_(std::move(make_decoder)) {}

  ElementSpec spec() const override { return spec_; }
  std::vector<std::string> text_fields() const override { return text_fields_; }
  std::string options_id() const override { return options_id_; }
  std::shared_ptr<const RecordDecoder> DecoderFor(
      const RecordFile& file) const override {
    return make_decoder_(file);
  }

 private:
  const ElementSpec spec_;
  const std::vector<std::string> text_fields_;
  const std::string options_id_;
  const DecoderFactory make_decoder_;
};

}  // namespace

std::shared_ptr<const RecordParser> MakeTextTableParser(
    TextDialect dialect, const std::vector<ColumnField>& fields,
    const std::string& options_id, DecoderFactory make_decoder) {
  return std::make_shared<TextTableParser>(std::move(dialect), fields,
                                           options_id + SignatureOf(fields),
                                           std::move(make_decoder));
}

absl::StatusOr<std::vector<TextRow>> FirstRows(const RecordFile& file,
                                               const TextDialect& dialect,
                                               int64_t count) {
  constexpr int64_t kMaxBytes = int64_t{1} << 20;
  std::vector<TextRow> rows;
  ChunkReader reader(
      RecordFiles::Of(std::make_shared<TextRows>(dialect), {file}), {}, {});
  while (!reader.has_ended()) {
    const Chunk chunk = reader.Read();
    for (int64_t i = 0; i < chunk.size(); ++i) {
      if (!rows.empty() && chunk.starts[i] > kMaxBytes) return rows;
      rows.push_back({std::string(chunk.table->strings()[i]), chunk.lines[i]});
      if (std::ssize(rows) == count) return rows;
    }
    // A sample that storage has cut short could give other types.
    if (rows.empty() || !absl::IsDataLoss(chunk.error))
      MF_RETURN_IF_ERROR(chunk.error);
  }
  return rows;
}

std::string ExtensionOfText(std::string_view path) {
  std::filesystem::path name =
      absl::AsciiStrToLower(StableName(std::string(path)));
  if (CompressionOfName(path) != Compression::kNone) name = name.stem();
  return name.extension();
}

}  // namespace mirrorfeed::internal
