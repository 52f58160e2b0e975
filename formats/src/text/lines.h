#ifndef MIRRORFEED_FORMATS_TEXT_LINES_H_
#define MIRRORFEED_FORMATS_TEXT_LINES_H_

#include <cstdint>
#include <optional>
#include <string_view>

#include "absl/status/status.h"
#include "formats/src/common/record_parser.h"

namespace mirrorfeed::internal {

inline constexpr int64_t kLongestLine = int64_t{64} << 20;
inline constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";

// For the first line of a file.
absl::Status RefuseUtf16(std::string_view line);

// See TextLines.
ParserOr MakeLinesParser(std::optional<int64_t> offset = std::nullopt);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_FORMATS_TEXT_LINES_H_
