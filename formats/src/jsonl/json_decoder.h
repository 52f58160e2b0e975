#ifndef MIRRORFEED_FORMATS_SRC_JSONL_JSON_DECODER_H_
#define MIRRORFEED_FORMATS_SRC_JSONL_JSON_DECODER_H_

#include <memory>
#include <vector>

#include "formats/src/columns/column_field.h"
#include "formats/src/common/record_parser.h"

namespace mirrorfeed::internal {

// One serves all files.
std::shared_ptr<const RecordDecoder> MakeJsonDecoder(
    std::vector<ColumnField> fields);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_FORMATS_SRC_JSONL_JSON_DECODER_H_
