#ifndef MIRRORFEED_FORMATS_SRC_JSONL_JSONL_H_
#define MIRRORFEED_FORMATS_SRC_JSONL_JSONL_H_

#include <span>

#include "formats/src/common/record_parser.h"
#include "formats/src/common/record_table.h"
#include "mirrorfeed/tables.h"

namespace mirrorfeed::internal {

// It reads the start of the first file that has a row.
ParserOr MakeJsonLinesParser(std::span<const RecordFile> files,
                             const Columns& columns);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_FORMATS_SRC_JSONL_JSONL_H_
