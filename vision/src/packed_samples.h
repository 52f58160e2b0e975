#ifndef MIRRORFEED_VISION_PACKED_SAMPLES_H_
#define MIRRORFEED_VISION_PACKED_SAMPLES_H_

#include <cstdint>
#include <cstring>

namespace mirrorfeed::internal {

// Sample `i` of a row whose samples have 1 to 16 bits. Those of 16 are in the
// host's byte order, and the others start at a byte's highest bit.
inline uint16_t PackedSample(const uint8_t* row, int bits, int64_t i) {
  if (bits == 8) return row[i];
  if (bits == 16) {
    uint16_t sample = 0;
    std::memcpy(&sample, row + 2 * i, sizeof(sample));
    return sample;
  }
  const int64_t end = (i + 1) * bits;
  uint32_t window = 0;
  for (int64_t byte = i * bits / 8; 8 * byte < end; ++byte)
    window = window << 8 | row[byte];
  return static_cast<uint16_t>(window >> (-end & 7) & ((1U << bits) - 1));
}

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_VISION_PACKED_SAMPLES_H_
