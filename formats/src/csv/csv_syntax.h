#ifndef MIRRORFEED_FORMATS_SRC_CSV_CSV_SYNTAX_H_
#define MIRRORFEED_FORMATS_SRC_CSV_CSV_SYNTAX_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "formats/src/arrow/arrow_abi.h"

namespace mirrorfeed::internal {

inline constexpr char kQuotingAdvice[] =
    "; if quotes are just text in this file, give `quoting: false`";

// The rows and cells of CSV, by Arrow's parser. A plain value.
struct CsvSyntax {
  // As TextDialect::measure_row.
  absl::StatusOr<int64_t> MeasureRow(std::string_view text,
                                     bool ends_file) const;

  // Arrow would join text that follows a closing quote to its cell. That is how
  // two stray quotes make one row of many.
  absl::Status CheckQuotes(std::string_view row) const;

  // The cells of one row.
  absl::StatusOr<std::vector<std::string>> CellsOf(std::string_view row) const;

  // `text` has `rows` rows, each of which must have `column_count` cells. Parse
  // calls `visit` with each number of `wanted`, and that column's cells.
  using Cells = std::span<const MirrorfeedCsvCell>;
  using Visitor = absl::FunctionRef<absl::Status(size_t, Cells)>;
  absl::Status Parse(std::string_view text, int64_t rows, int64_t column_count,
                     std::span<const int32_t> wanted, Visitor visit) const;

  bool IsUtf8(std::string_view text) const {
    return api->is_utf8(text.data(), text.size());
  }

  const MirrorfeedArrowApi* api;
  char delimiter;
  bool quoting;
};

// Without the spaces around it.
std::string_view TrimCell(std::string_view cell);

// Whether a trimmed cell of a numeric column stands for no value.
bool IsMissingCell(std::string_view cell);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_FORMATS_SRC_CSV_CSV_SYNTAX_H_
