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
  if (syntax.quoting)
    dialect.long_row_advice =
        Concat(", or a quote is never closed", kQuotingAdvice);
  return dialect;
}

// The type of a column, from its first cells.
class ColumnTypeInferrer {
 public:
  void Add(std::string_view cell, int64_t line) {
    if (IsMissingCell(cell)) return;
    if (const std::optional<DType> own = DTypeOfText(cell)) {
      dtype_ = CommonDType(*own, dtype_.value_or(*own));
      ++values_;
    } else if (texts_++ == 0) {
      first_text_ = Concat("'", Printable(cell), "' on line ", line);
    }
  }

  bool is_empty() const { return values_ + texts_ == 0; }

  StoredColumn Guess(const std::string& name) const {
    StoredColumn column = {.name = name, .is_guessed = true};
    // It may be text, or numbers with mistakes among them.
    if (texts_ > 0 && values_ > texts_) {
      column.refusal = "mostly numbers, but also " + first_text_;
    } else {
      column.dtype =
          texts_ > 0 ? DType::kString : dtype_.value_or(DType::kString);
    }
    return column;
  }

 private:
  std::optional<DType> dtype_;
  int64_t values_ = 0;
  int64_t texts_ = 0;
  std::string first_text_;
};

// A row that is damaged says nothing. `header` may be empty.
std::vector<StoredColumn> GuessCsvColumns(const CsvSyntax& syntax,
                                          std::string_view header,
                                          const std::vector<std::string>& names,
                                          std::span<const TextRow> rows) {
  std::vector<ColumnTypeInferrer> censuses(names.size());
  for (const TextRow& row : rows) {
    const auto add = [&](size_t number, CsvSyntax::Cells cells) {
      censuses[number].Add(TrimCell({cells[0].data, cells[0].size}), row.line);
      return absl::OkStatus();
    };
    syntax.Parse(row.text + "\n", 1, std::ssize(names), {}, add).IgnoreError();
  }
  std::vector<StoredColumn> columns;
  for (size_t i = 0; i < names.size(); ++i)
    columns.push_back(censuses[i].Guess(names[i]));
  // Some programs end each row with a delimiter.
  if (header.ends_with(syntax.delimiter) && censuses.back().is_empty())
    columns.pop_back();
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
                       .has_header = has_header,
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
      GuessCsvColumns(syntax, has_header ? rows[0].text : "", names,
                      std::span(rows).subspan(header_rows));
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
  dialect.keeps_spaces =
      names.size() == 1 && shared->fields[0].spec().dtype == DType::kString;
  if (dialect.keeps_spaces) dialect.state_id += ", with rows of spaces";
  shared->names = names;
  return MakeTextTableParser(
      std::move(dialect), shared->fields,
      Concat("; lists by ", int{options.list_delimiter},
             has_header ? "" : "; " + absl::StrJoin(names, ", ")),
      [shared](const RecordFile& file) {
        return MakeCsvDecoder(shared, file);
      });
}

}  // namespace mirrorfeed::internal
