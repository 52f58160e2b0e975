#ifndef MIRRORFEED_FORMATS_SRC_CSV_CSV_HEADER_H_
#define MIRRORFEED_FORMATS_SRC_CSV_CSV_HEADER_H_

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "formats/src/columns/text_rows.h"
#include "formats/src/csv/csv_syntax.h"

namespace mirrorfeed::internal {

// Trimmed. A column with no name is called after its place, as in "f0".
absl::StatusOr<std::vector<std::string>> NamesInHeader(const CsvSyntax& syntax,
                                                       std::string_view header);
std::string NameOfCsvColumn(size_t place);

// The usual delimiter that a header has most of, or 0.
char LikelyDelimiter(std::string_view header);

// The error for a header that lacks `name`. It shows the header, which is the
// first of a file's `rows`, and names the likely cause.
absl::Status HeaderLacks(const CsvSyntax& syntax, std::span<const TextRow> rows,
                         const std::string& name);

// For a header that no `columns` confirm: an error if it seems to be none, or
// to have another delimiter than was assumed.
absl::Status CheckLooksLikeHeader(const CsvSyntax& syntax,
                                  std::span<const TextRow> rows,
                                  bool is_delimiter_given);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_FORMATS_SRC_CSV_CSV_HEADER_H_
