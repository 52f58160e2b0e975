#ifndef MIRRORFEED_FORMATS_SRC_CSV_CSV_DECODER_H_
#define MIRRORFEED_FORMATS_SRC_CSV_CSV_DECODER_H_

#include <memory>
#include <string>
#include <vector>

#include "formats/src/columns/column_field.h"
#include "formats/src/columns/text_rows.h"
#include "formats/src/csv/csv_syntax.h"

namespace mirrorfeed::internal {

// What all files of a CSV source share.
struct CsvFormatOptions {
  CsvSyntax syntax;
  // It gives a header as a file's first row.
  TextDialect all_rows;
  // The column names of the first file, or of all if they have no header.
  std::vector<std::string> names;
  bool has_header;
  char list_delimiter;
  std::vector<ColumnField> fields;
};

// It reads the file's header when it is first used.
std::shared_ptr<const RecordDecoder> MakeCsvDecoder(
    std::shared_ptr<const CsvFormatOptions> options, RecordFile file);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_FORMATS_SRC_CSV_CSV_DECODER_H_
