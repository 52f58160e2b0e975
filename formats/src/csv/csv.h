#ifndef MIRRORFEED_FORMATS_SRC_CSV_CSV_H_
#define MIRRORFEED_FORMATS_SRC_CSV_CSV_H_

#include <span>

#include "formats/src/common/record_parser.h"
#include "formats/src/common/record_table.h"
#include "mirrorfeed/tables.h"

namespace mirrorfeed::internal {

// It reads the start of the first file that has a row.
ParserOr MakeCsvParser(std::span<const RecordFile> files,
                       const Columns& columns, const CsvOptions& options);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_FORMATS_SRC_CSV_CSV_H_
