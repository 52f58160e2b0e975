#include "formats/src/csv/csv.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "absl/strings/str_join.h"
#include "base/interface/errors.h"
#include "base/interface/urls.h"
#include "formats/src/arrow/arrow_module.h"
#include "formats/src/columns/text_rows.h"
#include "formats/src/columns/values.h"
#include "formats/src/csv/csv_decoder.h"
#include "formats/src/csv/csv_header.h"
#include "mirrorfeed/status_macros.h"

namespace mirrorfeed::internal {
namespace {

absl::StatusOr<CsvSyntax> SyntaxFor(const RecordFile& first,
                                    const CsvOptions& options) {
  MF_ASSIGN_OR_RETURN(const MirrorfeedArrowApi* api, ArrowApi());
  const char delimiter = options.delimiter.value_or(
      ExtensionOfText(first.path) == ".tsv" ? '\t' : ',');
  if (delimiter == '\n' || delimiter == '\r' || delimiter == '"')
    return InvalidArgument("the delimiter cannot be a quote or a line end");
  if (options.skip_lines < 0)
    return InvalidArgument("skip_lines must not be negative, got ",
                           options.skip_lines);
  return CsvSyntax{api, delimiter, options.quoting};
}

// With no header.
TextDialect DialectOf(const CsvSyntax& syntax, int64_t skip_lines) {
  TextDialect dialect = {
      .name = "CSV",
      .state_id = Concat("csv with the delimiter ", int{syntax.delimiter},
                         syntax.quoting ? "" : ", no quotes", ", from line ",
                         skip_lines + 1),
      .measure_row =
          [syntax](std::string_view text, bool ends_file) {
            return syntax.MeasureRow(text, ends_file);
          },
      .skip_lines = skip_lines};
  std::erase(dialect.blanks, syntax.delimiter);
  return dialect;
}

// A row that is damaged says nothing. A column with no value is text.
std::vector<StoredColumn> GuessCsvColumns(const CsvSyntax& syntax,
                                          const std::vector<std::string>& names,
                                          std::span<const TextRow> rows) {
  std::vector<StoredColumn> columns;
  for (const std::string& name : names)
    columns.push_back({.name = name, .is_guessed = true});
  for (const TextRow& row : rows) {
    const auto guess = [&](size_t number, CsvSyntax::Cells cells) {
      std::optional<DType>& dtype = columns[number].dtype;
      const std::string_view cell = TrimCell({cells[0].data, cells[0].size});
      if (dtype == DType::kString || IsMissingCell(cell))
        return absl::OkStatus();
      const DType own = DTypeOfText(cell).value_or(DType::kString);
      dtype = CommonDType(own, dtype.value_or(own));
      return absl::OkStatus();
    };
    syntax.Parse(row.text + "\n", 1, std::ssize(names), {}, guess)
        .IgnoreError();
  }
  for (StoredColumn& column : columns)
    column.dtype = column.dtype.value_or(DType::kString);
  return columns;
}

absl::StatusOr<std::vector<std::string>> NamesOfCsv(
    const CsvSyntax& syntax, std::span<const TextRow> rows,
    const Columns& columns, const CsvOptions& options) {
  if (const auto* given =
          std::get_if<std::vector<std::string>>(&options.header))
    return *given;
  if (rows.empty())
    return InvalidArgument("it is empty, so its columns are not known");
  if (!std::get<bool>(options.header)) {
    MF_ASSIGN_OR_RETURN(std::vector<std::string> names,
                        syntax.CellsOf(rows[0].text));
    for (size_t i = 0; i < names.size(); ++i) names[i] = NameOfCsvColumn(i);
    return names;
  }
  if (columns.empty())
    MF_RETURN_IF_ERROR(
        CheckLooksLikeHeader(syntax, rows, options.delimiter.has_value()));
  MF_ASSIGN_OR_RETURN(std::vector<std::string> names,
                      NamesInHeader(syntax, rows[0].text));
  for (const Column& column : columns) {
    const std::string from = column.from.value_or(column.name);
    if (std::ranges::count(names, from) == 0)
      return HeaderLacks(syntax, rows, from);
  }
  return names;
}

}  // namespace

ParserOr MakeCsvParser(std::span<const RecordFile> files,
                       const Columns& columns, const CsvOptions& options) {
  MF_ASSIGN_OR_RETURN(const CsvSyntax syntax, SyntaxFor(files[0], options));
  const bool* const header_flag = std::get_if<bool>(&options.header);
  const bool has_header = header_flag != nullptr && *header_flag;
  auto shared = std::make_shared<CsvFormatOptions>(
      CsvFormatOptions{.syntax = syntax,
                       .all_rows = DialectOf(syntax, options.skip_lines),
                       .list_delimiter = options.list_delimiter});

  const bool needs_types =
      columns.empty() ||
      !std::ranges::all_of(columns, [](const Column& column) {
        return column.dtype.has_value();
      });
  constexpr int64_t kRowsForAdvice = 50;
  const size_t header_rows = has_header ? 1 : 0;
  std::string place = Redact(files[0].path);
  std::vector<TextRow> rows;
  for (size_t i = 0; i < files.size() && rows.size() <= header_rows; ++i) {
    MF_ASSIGN_OR_RETURN(
        std::vector<TextRow> own,
        FirstRows(files[i], shared->all_rows,
                  needs_types ? kRowsToGuessFrom : kRowsForAdvice));
    if (own.size() <= rows.size()) continue;
    rows = std::move(own);
    place = Redact(files[i].path);
  }
  MF_ASSIGN_OR_RETURN(
      const std::vector<std::string> names,
      Annotate(place, NamesOfCsv(syntax, rows, columns, options)));
  const std::vector<StoredColumn> stored =
      GuessCsvColumns(syntax, names, std::span(rows).subspan(header_rows));
  MF_ASSIGN_OR_RETURN(const Columns selected,
                      Annotate(place, SelectColumns(stored, columns)));
  for (const Column& column : selected) {
    if (!column.dtype && column.shape && !column.shape->empty())
      return InvalidArgument("column '", column.name,
                             "' has a shape, so it needs a `dtype` too");
  }
  MF_ASSIGN_OR_RETURN(shared->fields,
                      MakeFields(selected, stored, !columns.empty(), place));

  TextDialect dialect = shared->all_rows;
  dialect.has_header = has_header;
  if (has_header) dialect.state_id += ", after a header";
  if (!has_header) shared->names = names;
  return MakeTextTableParser(
      std::move(dialect), shared->fields,
      Concat("; lists by ", int{options.list_delimiter},
             has_header ? "" : "; " + absl::StrJoin(names, ", ")),
      [shared](const RecordFile& file) {
        return MakeCsvDecoder(shared, file);
      });
}

}  // namespace mirrorfeed::internal
