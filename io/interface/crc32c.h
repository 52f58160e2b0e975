#ifndef MIRRORFEED_IO_CRC32C_H_
#define MIRRORFEED_IO_CRC32C_H_

#include <cstdint>
#include <string_view>

namespace mirrorfeed::internal {

// Adds `bytes` to the raw register of a CRC-32C, with no inversion before or
// after.
uint32_t UpdateCrc32c(uint32_t crc, std::string_view bytes);

inline uint32_t Crc32c(std::string_view bytes) {
  return ~UpdateCrc32c(~0U, bytes);
}

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_IO_CRC32C_H_
