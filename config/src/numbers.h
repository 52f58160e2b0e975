// Numbers as people write them: 0x10, 0o20, 1_000_000, 1e6 and 16.0.

#ifndef MIRRORFEED_CONFIG_NUMBERS_H_
#define MIRRORFEED_CONFIG_NUMBERS_H_

#include <cstdint>
#include <string_view>

namespace mirrorfeed::internal::config {

// Each returns false for text that is no such number. An integer never passes
// through a double, which would round a large one.
bool ParseNumber(std::string_view text, int64_t& out);
bool ParseNumber(std::string_view text, uint64_t& out);
bool ParseNumber(std::string_view text, double& out);

}  // namespace mirrorfeed::internal::config

#endif  // MIRRORFEED_CONFIG_NUMBERS_H_
