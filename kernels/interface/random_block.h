// A few random values at a time, with the same bits on the CPU and the GPU.

#ifndef MIRRORFEED_KERNELS_INTERFACE_RANDOM_BLOCK_H_
#define MIRRORFEED_KERNELS_INTERFACE_RANDOM_BLOCK_H_

#include <cmath>
#include <cstdint>
#include <numbers>

#include "kernels/interface/convert.h"
#include "kernels/interface/host_device.h"
#include "kernels/interface/philox.h"

namespace mirrorfeed::internal {

inline constexpr uint32_t kPhiloxRounds = 10;
inline constexpr uint64_t kPhiloxFirstFactor = 0xD2511F53U;
inline constexpr uint64_t kPhiloxSecondFactor = 0xCD9E8D57U;
// What each round adds to the halves of the key.
inline constexpr uint32_t kPhiloxLowStep = 0x9E3779B9U;
inline constexpr uint32_t kPhiloxHighStep = 0xBB67AE85U;

// Writes the four words of one block.
MF_HOST_DEVICE inline void PhiloxBlock(PhiloxStream philox, uint64_t block,
                                       uint32_t* words) {
  const auto low = [](uint64_t value) { return static_cast<uint32_t>(value); };
  uint32_t a = low(block);
  uint32_t b = low(block >> 32);
  uint32_t c = low(philox.stream);
  uint32_t d = low(philox.stream >> 32);
#ifndef __CUDACC__
#pragma GCC unroll 10
#endif
  for (uint32_t round = 0; round < kPhiloxRounds; ++round) {
    const uint64_t first = kPhiloxFirstFactor * a;
    const uint64_t second = kPhiloxSecondFactor * c;
    a = low(second >> 32) ^ b ^ (low(philox.key) + round * kPhiloxLowStep);
    b = low(second);
    c = low(first >> 32) ^ d ^
        (low(philox.key >> 32) + round * kPhiloxHighStep);
    d = low(first);
  }
  words[0] = a;
  words[1] = b;
  words[2] = c;
  words[3] = d;
}

// For x in (0, 1]. With x = m × 2^e and m near 1, log m is the series of
// 2 atanh((m - 1) / (m + 1)).
MF_HOST_DEVICE inline float LogOfUniform(float x) {
  constexpr int32_t kBitsOfRootHalf = 0x3F3504F3;
  const int32_t exponent = (BitCast<int32_t>(x) - kBitsOfRootHalf) >> 23;
  const auto m = BitCast<float>(BitCast<int32_t>(x) - exponent * (1 << 23));
  const float s = (m - 1) / (m + 1);
  const float q = s * s;
  const float series =
      2 + q * (2.0F / 3 + q * (2.0F / 5 + q * (2.0F / 7 + q * (2.0F / 9))));
  return s * series + static_cast<float>(exponent) * std::numbers::ln2_v<float>;
}

// Two independent normal draws, which are within 6.7 deviations.
MF_HOST_DEVICE inline void BoxMuller(uint32_t first, uint32_t second,
                                     float* draws) {
  const float uniform =
      (static_cast<float>(static_cast<int32_t>(first >> 1)) + 0.5F) * 0x1p-31F;
  const float radius = std::sqrt(-2 * LogOfUniform(uniform));
  // An angle within 45 degrees of the x axis, where Taylor's series are short.
  // Two more bits mirror it into the other three quarters of the circle.
  const float angle =
      (static_cast<float>(static_cast<int32_t>(second) >> 9) + 0.5F) *
      (std::numbers::pi_v<float> * 0x1p-24F);
  const float q = angle * angle;
  const float sine =
      angle *
      (1 + q * (-1.0F / 6 +
                q * (1.0F / 120 + q * (-1.0F / 5040 + q * (1.0F / 362880)))));
  const float cosine =
      1 +
      q * (-0.5F + q * (1.0F / 24 + q * (-1.0F / 720 + q * (1.0F / 40320))));
  const float length = (second & 1) != 0 ? -radius : radius;
  const bool swaps = (second & 2) != 0;
  draws[0] = length * (swaps ? sine : cosine);
  draws[1] = length * (swaps ? cosine : sine);
}

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_KERNELS_INTERFACE_RANDOM_BLOCK_H_
