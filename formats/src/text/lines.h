#ifndef MIRRORFEED_FORMATS_TEXT_LINES_H_
#define MIRRORFEED_FORMATS_TEXT_LINES_H_

#include <cstdint>
#include <optional>

#include "formats/src/common/record_parser.h"

namespace mirrorfeed::internal {

// See TextLines.
ParserOr MakeLinesParser(std::optional<int64_t> offset = std::nullopt);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_FORMATS_TEXT_LINES_H_
