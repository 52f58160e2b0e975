#include "formats/src/csv/csv_header.h"

#include <algorithm>
#include <cstddef>
#include <set>

#include "absl/strings/match.h"
#include "base/interface/errors.h"
#include "formats/src/columns/values.h"
#include "mirrorfeed/status_macros.h"

namespace mirrorfeed::internal {
namespace {

// A title has no more rows than this.
constexpr size_t kRowsToSearch = 50;

std::string DelimiterAdvice(char delimiter) {
  const std::string quoted =
      delimiter == '\t' ? R"("\t")" : Concat('"', delimiter, '"');
  return Concat(
      "its delimiter seems to be another, so give `delimiter: ", quoted, "`");
}

std::string TitleAdvice(const TextRow& header) {
  return Concat("it seems to have a title above its header, which is on line ",
                header.line, ", so give `skip_lines: ", header.line - 1, "`");
}

constexpr char kNoHeaderAdvice[] =
    "if the file has no header, give the names as `header: [a, b]`";

absl::Status AboutHeader(const TextRow& header, std::string_view what,
                         std::string_view advice) {
  return InvalidArgument("the header '", Printable(header.text), "' ", what,
                         "; ", advice);
}

size_t FilledCells(const CsvSyntax& syntax, const TextRow& row) {
  const std::vector<std::string> cells =
      syntax.CellsOf(row.text).value_or(std::vector<std::string>());
  return cells.size() - std::ranges::count(cells, "");
}

}  // namespace

std::string NameOfCsvColumn(size_t place) { return Concat("f", place); }

absl::StatusOr<std::vector<std::string>> NamesInHeader(
    const CsvSyntax& syntax, std::string_view header) {
  if (!syntax.IsUtf8(header))
    return InvalidArgument("its header is not UTF-8; save it as UTF-8");
  MF_ASSIGN_OR_RETURN(std::vector<std::string> names, syntax.CellsOf(header));
  for (std::string& name : names) name = std::string(TrimCell(name));
  const std::set<std::string> given(names.begin(), names.end());
  for (size_t i = 0; i < names.size(); ++i) {
    if (!names[i].empty()) continue;
    for (names[i] = NameOfCsvColumn(i); given.contains(names[i]);)
      names[i] += '_';
  }
  return names;
}

char LikelyDelimiter(std::string_view header) {
  const auto count = [header](char each) {
    return std::ranges::count(header, each);
  };
  const char most = std::ranges::max({',', '\t', ';', '|'}, {}, count);
  return count(most) > 0 ? most : '\0';
}

absl::Status HeaderLacks(const CsvSyntax& syntax, std::span<const TextRow> rows,
                         const std::string& name) {
  const std::string what = Concat("has no column '", Printable(name), "'");
  for (const TextRow& row : rows.first(std::min(rows.size(), kRowsToSearch))) {
    CsvSyntax other = syntax;
    if (const char likely = LikelyDelimiter(row.text)) other.delimiter = likely;
    const auto names = NamesInHeader(other, row.text);
    if (!names.ok() || std::ranges::count(*names, name) == 0) continue;
    return AboutHeader(rows[0], what,
                       &row == rows.data() ? DelimiterAdvice(other.delimiter)
                                           : TitleAdvice(row));
  }
  MF_ASSIGN_OR_RETURN(const std::vector<std::string> names,
                      NamesInHeader(syntax, rows[0].text));
  for (const std::string& each : names) {
    if (absl::EqualsIgnoreCase(each, name))
      return AboutHeader(rows[0], what,
                         Concat("did you mean '", Printable(each), "'?"));
  }
  if (std::ranges::any_of(names, [](const std::string& each) {
        return DTypeOfText(each).has_value();
      }))
    return AboutHeader(rows[0], what, kNoHeaderAdvice);
  return AboutHeader(rows[0], "lacks a column",
                     std::string(UnknownName("column", name, names).message()));
}

absl::Status CheckLooksLikeHeader(const CsvSyntax& syntax,
                                  std::span<const TextRow> rows,
                                  bool is_delimiter_given) {
  MF_ASSIGN_OR_RETURN(const std::vector<std::string> names,
                      NamesInHeader(syntax, rows[0].text));
  constexpr char kOrColumns[] = "; if it is right as it is, give `columns`";
  // pandas leaves the index's name out, so a header may have one empty cell.
  const size_t named = FilledCells(syntax, rows[0]) +
                       (rows[0].text.starts_with(syntax.delimiter) ? 1 : 0);
  for (const TextRow& row :
       rows.first(std::min(rows.size(), kRowsToSearch)).subspan(1)) {
    // One row that is too long says nothing of the header.
    const size_t filled = FilledCells(syntax, row);
    if (filled > named && (named == 1 || filled <= names.size()))
      return AboutHeader(rows[0], "names too few columns",
                         TitleAdvice(row) + kOrColumns);
  }
  if (const char likely = LikelyDelimiter(rows[0].text);
      names.size() == 1 && likely != '\0' && likely != syntax.delimiter &&
      !is_delimiter_given)
    return AboutHeader(rows[0], "is one column",
                       DelimiterAdvice(likely) + kOrColumns);
  // pandas also calls columns 0, 1, 2 and so on.
  bool counts_up = true;
  for (size_t i = 0; i < names.size(); ++i) counts_up &= names[i] == Concat(i);
  if (DTypeOfText(names[0]) && !counts_up)
    return AboutHeader(rows[0], "starts with a value",
                       Concat(kNoHeaderAdvice, kOrColumns));
  return absl::OkStatus();
}

}  // namespace mirrorfeed::internal
