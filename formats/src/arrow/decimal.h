#ifndef MIRRORFEED_FORMATS_SRC_ARROW_DECIMAL_H_
#define MIRRORFEED_FORMATS_SRC_ARROW_DECIMAL_H_

#include <cstddef>
#include <cstdint>
#include <span>

namespace mirrorfeed::internal {

// The double that is nearest to an integer of 4 to 32 bytes, little-endian and
// in two's complement, divided by 10 to the power of `scale`.
double DecimalToDouble(std::span<const std::byte> integer, int64_t scale);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_FORMATS_SRC_ARROW_DECIMAL_H_
