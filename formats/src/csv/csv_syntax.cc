#include "formats/src/csv/csv_syntax.h"

#include <algorithm>
#include <array>

#include "base/interface/errors.h"

namespace mirrorfeed::internal {
namespace {

// The bytes up to and with the first CR or LF, or -1. It looks at a part at a
// time, since a file may lack one of the two.
int64_t FirstLineEnd(std::string_view text) {
  constexpr size_t kPart = 1024;
  for (size_t first = 0; first < text.size(); first += kPart) {
    const std::string_view part = text.substr(first, kPart);
    const size_t feed = part.find('\n');
    const size_t end = std::min(feed, part.substr(0, feed).find('\r'));
    if (end != std::string_view::npos)
      return static_cast<int64_t>(first + end + 1);
  }
  return -1;
}

}  // namespace

absl::StatusOr<int64_t> CsvSyntax::MeasureRow(std::string_view text,
                                              bool ends_file) const {
  int64_t size = FirstLineEnd(text);
  const bool has_quotes =
      quoting && text.substr(0, size).find('"') != std::string_view::npos;
  if (has_quotes && size > 0)
    size = api->find_csv_row_end(delimiter, text.data(), text.size());
  if (size > 0) {
    if (text[size - 1] != '\r') return size;
    if (size < std::ssize(text)) return text[size] == '\n' ? size + 1 : size;
  }
  if (!ends_file) return -1;
  const std::string ended = has_quotes ? Concat(text, "\n") : "";
  if (has_quotes &&
      api->find_csv_row_end(delimiter, ended.data(), ended.size()) < 0) {
    return DataLoss("a quote that opens here is never closed", kQuotingAdvice);
  }
  return std::ssize(text);
}

absl::Status CsvSyntax::CheckQuotes(std::string_view row) const {
  constexpr size_t kNone = std::string_view::npos;
  for (size_t open = quoting ? row.find('"') : kNone; open != kNone;) {
    size_t close = open;
    // Only a cell's first character opens a quote.
    if (open == 0 || row[open - 1] == delimiter) {
      close = row.find('"', open + 1);
      while (close != kNone && row.substr(close).starts_with("\"\""))
        close = row.find('"', close + 2);
      if (close == kNone) break;
      const size_t next =
          delimiter == ' ' ? close + 1 : row.find_first_not_of(' ', close + 1);
      if (next < row.size() && row[next] != delimiter) {
        return InvalidArgument("text follows the closing quote of '",
                               Printable(row.substr(open)), "'",
                               kQuotingAdvice);
      }
    }
    open = row.find('"', close + 1);
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<std::string>> CsvSyntax::CellsOf(
    std::string_view row) const {
  std::vector<std::string> cells;
  absl::Status status =
      Parse(Concat(row, "\n"), 1, -1, {}, [&](size_t /*number*/, Cells column) {
        cells.emplace_back(column[0].data, column[0].size);
        return absl::OkStatus();
      });
  if (!status.ok()) return status;
  return cells;
}

absl::Status CsvSyntax::Parse(std::string_view text, int64_t rows,
                              int64_t column_count,
                              std::span<const int32_t> wanted,
                              Visitor visit) const {
  struct Context {
    Visitor visit;
    size_t rows;
    absl::Status status = absl::OkStatus();
  } context = {visit, static_cast<size_t>(rows)};
  const MirrorfeedCsvRows call = {
      .delimiter = delimiter,
      .quoting = quoting,
      .text = text.data(),
      .size = text.size(),
      .row_count = static_cast<int32_t>(rows),
      .column_count = static_cast<int32_t>(column_count),
      .wanted = wanted.empty() ? nullptr : wanted.data(),
      .wanted_count = wanted.size(),
      .context = &context,
      .visit = [](void* own, size_t number, const MirrorfeedCsvCell* cells) {
        Context& context = *static_cast<Context*>(own);
        context.status = CatchExceptions(
            [&] { return context.visit(number, {cells, context.rows}); });
        return context.status.ok();
      }};
  if (api->parse_csv(&call) || !context.status.ok()) return context.status;
  if (rows == 1 && column_count > 0) {
    if (const auto cells = CellsOf(text.substr(0, text.size() - 1));
        cells.ok()) {
      return InvalidArgument(
          "the row '", Printable(text.substr(0, text.size() - 1)), "' has ",
          cells->size(), cells->size() == 1 ? " cell" : " cells",
          ", but the header has ", column_count);
    }
  }
  return InvalidArgument("it is not a row of CSV");
}

std::string_view TrimCell(std::string_view cell) {
  const auto is_space = [](char each) { return each == ' ' || each == '\t'; };
  while (!cell.empty() && is_space(cell.front())) cell.remove_prefix(1);
  while (!cell.empty() && is_space(cell.back())) cell.remove_suffix(1);
  return cell;
}

bool IsMissingCell(std::string_view cell) {
  constexpr auto kWords = std::to_array<std::string_view>(
      {"", "NA", "N/A", "n/a", "#N/A", "NULL", "null", "None", "\\N"});
  return std::ranges::count(kWords, cell) > 0;
}

}  // namespace mirrorfeed::internal
