#ifndef MIRRORFEED_KERNELS_INTERFACE_ERASURE_H_
#define MIRRORFEED_KERNELS_INTERFACE_ERASURE_H_

#include <cstddef>
#include <cstdint>

#include "kernels/interface/host_device.h"
#include "kernels/interface/pixels.h"
#include "kernels/interface/random_block.h"
#include "mirrorfeed/dtype.h"

namespace mirrorfeed::internal {

// A part of an image that is written over, with constants or with noise.
struct Erasure {
  static constexpr int kGroup = 4;

  // Writes a pixel's values for one group of channels.
  MF_HOST_DEVICE void ValuesAt(int32_t y, int32_t x, int64_t group,
                               float* out) const {
    if (is_noise) return NoiseAt(y, x, group, out);
    for (int i = 0; i < kGroup; ++i) out[i] = constants[i];
  }

  MF_HOST_DEVICE void NoiseAt(int32_t y, int32_t x, int64_t group,
                              float* out) const {
    uint32_t words[kGroup];
    PhiloxBlock({key, static_cast<uint64_t>(group)},
                static_cast<uint64_t>(y) << 32 | static_cast<uint32_t>(x),
                words);
    BoxMuller(words[0], words[1], out);
    BoxMuller(words[2], words[3], out + 2);
  }

  Rectangle part = {};
  // Those of each group.
  float constants[kGroup] = {};
  bool is_noise = false;
  uint64_t key = 0;
};

// On the CPU, for real numbers.
void Erase(const Erasure& erasure, const PixelGrid& grid, DType dtype,
           std::byte* image);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_KERNELS_INTERFACE_ERASURE_H_
