// Sizes and times, as people write them.

#ifndef MIRRORFEED_BASE_UNITS_H_
#define MIRRORFEED_BASE_UNITS_H_

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace mirrorfeed::internal {

// Such as "4GiB", "1.5MB" or "512".
std::optional<int64_t> ParseBytes(std::string_view text);
// Such as "1.5 MiB".
std::string FormatBytes(int64_t bytes);

// Such as "30s", "1.5ms" or "1h30m"; more than zero.
std::optional<std::chrono::nanoseconds> ParseTime(std::string_view text);
std::string FormatTime(std::chrono::nanoseconds time);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_BASE_UNITS_H_
