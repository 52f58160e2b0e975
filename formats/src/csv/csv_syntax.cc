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

// The quote that closes the one at `open`, or npos. Two in a row stand for one.
size_t ClosingQuote(std::string_view text, size_t open) {
  size_t close = text.find('"', open + 1);
  while (close != std::string_view::npos &&
         text.substr(close).starts_with("\"\""))
    close = text.find('"', close + 2);
  return close;
}

// Where a row ends that has quotes, which may hide line ends.
struct QuotedRowEnd {
  // As FirstLineEnd gives it.
  int64_t size;
  bool is_in_quotes;
};

// Arrow's chunker would miss a quote that closely follows a zero byte.
QuotedRowEnd FindQuotedRowEnd(std::string_view text, char delimiter) {
  for (size_t at = 0; at < text.size(); ++at) {
    if (text[at] == '\n' || text[at] == '\r')
      return {static_cast<int64_t>(at + 1), false};
    // Only a cell's first character opens a quote.
    if (text[at] != '"' || (at > 0 && text[at - 1] != delimiter)) continue;
    at = ClosingQuote(text, at);
    if (at == std::string_view::npos) return {-1, true};
  }
  return {-1, false};
}

}  // namespace

absl::StatusOr<int64_t> CsvSyntax::MeasureRow(std::string_view text,
                                              bool ends_file) const {
  int64_t size = FirstLineEnd(text);
  bool is_in_quotes = false;
  if (quoting && text.substr(0, size).find('"') != std::string_view::npos) {
    const QuotedRowEnd end = FindQuotedRowEnd(text, delimiter);
    size = end.size;
    is_in_quotes = end.is_in_quotes;
  }
  if (size > 0) {
    if (text[size - 1] != '\r') return size;
    if (size < std::ssize(text)) return text[size] == '\n' ? size + 1 : size;
  }
  if (!ends_file) return -1;
  if (is_in_quotes) {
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
      close = ClosingQuote(row, open);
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
