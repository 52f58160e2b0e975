#ifndef MIRRORFEED_FORMATS_SRC_COLUMNS_TEXT_ROWS_H_
#define MIRRORFEED_FORMATS_SRC_COLUMNS_TEXT_ROWS_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "formats/src/columns/column_field.h"
#include "formats/src/common/record_parser.h"
#include "formats/src/common/record_table.h"

namespace mirrorfeed::internal {

// How a text format's files are cut into rows.
struct TextDialect {
  // Such as "CSV".
  std::string name;
  // See RecordParser.
  std::string state_id;
  // The bytes of the first row of `text`, with its line end. -1 if more text
  // may belong to it, which none does if it `ends_file`.
  std::function<absl::StatusOr<int64_t>(std::string_view text, bool ends_file)>
      measure_row;
  // Rows of nothing else are passed over.
  std::string blanks = " \t\r\n";
  // Those with just spaces are rows all the same, once any header is past.
  bool keeps_spaces = false;
  // Ends the message for a row that is too long.
  std::string long_row_advice = {};
  // What comes before a file's rows.
  int64_t skip_lines = 0;
  bool has_header = false;
};

using DecoderFactory =
    std::function<std::shared_ptr<const RecordDecoder>(const RecordFile&)>;

// Its records have those fields. `options_id` is as in RecordParser.
std::shared_ptr<const RecordParser> MakeTextTableParser(
    TextDialect dialect, const std::vector<ColumnField>& fields,
    const std::string& options_id, DecoderFactory make_decoder);

// Without its line end.
struct TextRow {
  std::string text;
  int64_t line;
};

// Up to `count` of a file's first rows, within about 1 MiB. Damage after the
// first is left for its reader to find.
absl::StatusOr<std::vector<TextRow>> FirstRows(const RecordFile& file,
                                               const TextDialect& dialect,
                                               int64_t count);

// The rows from which types are guessed.
inline constexpr int64_t kRowsToGuessFrom = 10000;

// Such as ".csv" for "A.CSV.gz".
std::string ExtensionOfText(std::string_view path);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_FORMATS_SRC_COLUMNS_TEXT_ROWS_H_
