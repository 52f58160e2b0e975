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

  // These are for one pixel and one group of channels.

  MF_HOST_DEVICE void WordsAt(int32_t y, int32_t x, int64_t group,
                              uint32_t* words) const {
    PhiloxBlock({key, static_cast<uint64_t>(group)},
                static_cast<uint64_t>(y) << 32 | static_cast<uint32_t>(x),
                words);
  }

  MF_HOST_DEVICE void ValuesAt(int32_t y, int32_t x, int64_t group,
                               float* out) const {
    for (int i = 0; i < kGroup; ++i) out[i] = constants[i];
    if (!is_noise) return;
    uint32_t words[kGroup];
    WordsAt(y, x, group, words);
    for (int i = 0; i < kGroup; i += 2)
      BoxMuller(words[i], words[i + 1], out + i);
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
