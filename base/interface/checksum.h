#ifndef MIRRORFEED_BASE_CHECKSUM_H_
#define MIRRORFEED_BASE_CHECKSUM_H_

#include <cstdint>
#include <string>
#include <string_view>

namespace mirrorfeed::internal {

// CRC-32, going on from that of the bytes `before`.
uint32_t Checksum(std::string_view bytes, uint32_t before = 0);

// As "#0a1b2c3d".
std::string ChecksumText(uint32_t checksum);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_BASE_CHECKSUM_H_
