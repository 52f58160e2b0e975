// Gaussian noise, from Philox by the Box-Muller transform. It calls no library
// function but the square root, so every CPU gives the same bits.

#ifndef MIRRORFEED_KERNELS_NOISE_H_
#define MIRRORFEED_KERNELS_NOISE_H_

#include <cstddef>
#include <cstdint>
#include <span>

#include "mirrorfeed/dtype.h"

namespace mirrorfeed::internal {

struct Noise {
  // Of floats or complex numbers.
  DType dtype = DType::kFloat32;
  uint64_t seed = 0;
  // Those of the channels, which take turns. Each part of a complex number gets
  // half of the variance.
  std::span<const double> deviations;
  // The neighbouring values that have one channel.
  int64_t plane = 1;
  // Those of an element.
  int64_t values = 0;
};

// For an element of each key. A value's draw follows from the seed, its
// element's key and its position in that, and has the precision of a float32.
void ApplyNoise(const Noise& noise, std::span<const uint64_t> keys,
                const std::byte* in, std::byte* out);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_KERNELS_NOISE_H_
