#include "formats/src/arrow/module/csv.h"

#include <arrow/csv/options.h>
#include <arrow/csv/parser.h>
#include <arrow/memory_pool.h>
#include <arrow/util/utf8.h>

#include <string_view>
#include <vector>

namespace mirrorfeed::arrow_module {
namespace {

arrow::csv::ParseOptions DialectOf(char delimiter, bool quoting) {
  arrow::csv::ParseOptions options;
  options.delimiter = delimiter;
  options.quoting = quoting;
  options.newlines_in_values = true;
  return options;
}

}  // namespace

bool ParseCsv(const MirrorfeedCsvRows* rows) {
  // Arrow's own allocator would keep memory for each thread.
  arrow::csv::BlockParser parser(
      arrow::system_memory_pool(), DialectOf(rows->delimiter, rows->quoting),
      rows->column_count, /*first_row=*/-1, rows->row_count);
  uint32_t used = 0;
  if (!parser.ParseFinal(std::string_view(rows->text, rows->size), &used)
           .ok() ||
      parser.num_rows() != rows->row_count || used != rows->size)
    return false;
  std::vector<MirrorfeedCsvCell> cells(rows->row_count);
  const size_t count =
      rows->wanted != nullptr ? rows->wanted_count : parser.num_cols();
  for (size_t i = 0; i < count; ++i) {
    MirrorfeedCsvCell* next = cells.data();
    const arrow::Status status = parser.VisitColumn(
        rows->wanted != nullptr ? rows->wanted[i] : static_cast<int32_t>(i),
        [&next](const uint8_t* data, uint32_t size, auto... /*flags*/) {
          *next++ = {reinterpret_cast<const char*>(data), size};
          return arrow::Status::OK();
        });
    if (!status.ok() || !rows->visit(rows->context, i, cells.data()))
      return false;
  }
  return true;
}

bool IsUtf8(const char* text, size_t size) {
  return arrow::util::ValidateUTF8(std::string_view(text, size));
}

}  // namespace mirrorfeed::arrow_module
