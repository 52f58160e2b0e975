// CSV and TSV files.

#include "formats/interface/format.h"

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>

#include "base/interface/errors.h"
#include "formats/src/columns/inspect_columns.h"
#include "formats/src/columns/text_rows.h"
#include "formats/src/columns/values.h"
#include "formats/src/common/inspect_helpers.h"
#include "formats/src/common/record_source.h"
#include "formats/src/csv/csv.h"
#include "formats/src/csv/csv_header.h"
#include "mirrorfeed/tables.h"

namespace mirrorfeed {

Dataset Csv(const Files& files, const Columns& columns,
            const CsvOptions& options) {
  return internal::RecordSourceFor(
      "Csv", files,
      [&](std::span<const internal::RecordFile> found) {
        return internal::MakeCsvParser(found, columns, options);
      },
      options.records);
}

namespace internal {
namespace {

absl::StatusOr<char> OneCharacter(std::string_view name,
                                  const std::string& text) {
  // As it is typed outside double quotes.
  if (text == "\\t") return '\t';
  if (text.size() == 1) return text[0];
  return InvalidArgument(name, " must be one ASCII character, got '",
                         Printable(text), "'");
}

Dataset CsvFromArguments(const Files& files, const RecordOptions& records,
                         const std::optional<ColumnList>& columns,
                         const std::optional<std::string>& delimiter,
                         const std::optional<HeaderOrNames>& header,
                         std::optional<int64_t> skip_lines,
                         std::optional<bool> quoting,
                         const std::optional<std::string>& list_delimiter) {
  const absl::StatusOr<char> cells =
      OneCharacter("delimiter", delimiter.value_or(","));
  const absl::StatusOr<char> lists =
      OneCharacter("list_delimiter", list_delimiter.value_or(","));
  if (!cells.ok() || !lists.ok())
    return RecordSource("Csv", files, (cells.ok() ? lists : cells).status(),
                        records);
  return Csv(files, columns.value_or(ColumnList()),
             {.delimiter = delimiter ? std::optional(*cells) : std::nullopt,
              .header = header.value_or(HeaderOrNames{true}).value,
              .skip_lines = skip_lines.value_or(0),
              .quoting = quoting.value_or(true),
              .list_delimiter = *lists,
              .records = records});
}

bool IsNamedCsv(const InspectedFile& file) {
  const std::string extension = ExtensionOfText(file.path);
  return !file.is_folder && (extension == ".csv" || extension == ".tsv");
}

// What a look at its first line suggests.
CsvOptions LikelyCsvOptions(const InspectedFile& file) {
  const std::string line = file.head.substr(0, file.head.find_first_of("\r\n"));
  const char likely = LikelyDelimiter(line);
  const char delimiter = likely != '\0' ? likely : ',';
  const bool starts_with_value =
      DTypeOfText(line.substr(0, line.find(delimiter))) &&
      !line.starts_with(Concat("0", delimiter, "1", delimiter, "2"));
  return {.delimiter = delimiter, .header = !starts_with_value};
}

absl::StatusOr<FileInfo> InspectCsv(const InspectedFile& file) {
  const RecordFile one = {file.path, file.compression};
  return InspectColumns(file,
                        MakeCsvParser({&one, 1}, {}, LikelyCsvOptions(file)));
}

StarterItems CsvStarter(const StarterInput& input) {
  const CsvOptions options = LikelyCsvOptions(input.file);
  return ColumnsStarter(
      input,
      Concat(RecordSourceItem("csv", input), "\n      delimiter: ",
             input.quote({options.delimiter.value_or(',')}),
             std::get<bool>(options.header) ? "" : "\n      header: false"),
      kStarterWindowShuffle);
}

}  // namespace

Format CsvFormat() {
  return {
      .name = "csv",
      .sources = {RecordSourceBuilder(
          "csv",
          Concat(
              "Reads the rows of CSV or TSV files.", kColumnsSummary,
              " `delimiter` defaults to a comma, or to a tab if the first file "
              "is named .tsv. `header` (default true) says whether each file "
              "starts with the column names, or is itself the list of names. "
              "`skip_lines` (default 0) skips lines before the header. Set "
              "`quoting` to false if double quotes are ordinary text. A field "
              "with a shape and a dtype has all its values in one cell, "
              "separated by `list_delimiter` (default a comma)."),
          {"columns", "delimiter", "header", "skip_lines", "quoting",
           "list_delimiter"},
          CsvFromArguments)},
      .guess = IsNamedCsv,
      .inspect = InspectCsv,
      .starter = CsvStarter};
}

}  // namespace internal
}  // namespace mirrorfeed
