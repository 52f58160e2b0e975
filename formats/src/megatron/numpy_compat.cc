#include "formats/src/megatron/numpy_compat.h"

#include <algorithm>
#include <bit>
#include <numeric>
#include <utility>

#include "kernels/interface/prefetch.h"
#include "kernels/interface/simd.h"

namespace mirrorfeed::internal {
namespace {

double PairwiseSum(std::span<const double> values) {
  constexpr size_t kLanes = 8;
  constexpr size_t kLongestRun = 128;
  if (values.size() > kLongestRun) {
    const size_t half = values.size() / 2 / kLanes * kLanes;
    return PairwiseSum(values.first(half)) + PairwiseSum(values.subspan(half));
  }
  const size_t in_lanes = values.size() / kLanes * kLanes;
  std::array<double, kLanes> sums = {};
  for (size_t i = 0; i < in_lanes; ++i) sums[i % kLanes] += values[i];
  const double most = ((sums[0] + sums[1]) + (sums[2] + sums[3])) +
                      ((sums[4] + sums[5]) + (sums[6] + sums[7]));
  const std::span<const double> rest = values.subspan(in_lanes);
  return std::accumulate(rest.begin(), rest.end(), most);
}

}  // namespace

std::vector<double> Normalized(std::vector<double> values) {
  const double sum = PairwiseSum(values);
  for (double& value : values) value /= sum;
  return values;
}

LegacyShuffler::LegacyShuffler(uint32_t seed) {
  for (uint32_t i = 0; i < kWords; ++i) {
    state_[i] = seed;
    seed = 1812433253U * (seed ^ (seed >> 30)) + i + 1;
  }
}

// The constants are those of MT19937, as the C++ standard gives them.
void LegacyShuffler::MakeWords() {
  RunVectorized([this] {
    constexpr size_t kShift = 397;
    const auto twist = [this](size_t i, size_t other) {
      const uint32_t joined =
          (state_[i] & 0x80000000U) | (state_[i + 1] & 0x7FFFFFFFU);
      state_[i] =
          state_[other] ^ (joined >> 1) ^ ((0U - (joined & 1)) & 0x9908B0DFU);
    };
    for (size_t i = 0; i < kWords - kShift; ++i) twist(i, i + kShift);
    state_[kWords] = state_[0];
    for (size_t i = kWords - kShift; i < kWords; ++i)
      twist(i, i + kShift - kWords);
    for (size_t i = 0; i < kWords; ++i) {
      uint32_t word = state_[i];
      word ^= word >> 11;
      word ^= (word << 7) & 0x9D2C5680U;
      word ^= (word << 15) & 0xEFC60000U;
      words_[i] = word ^ (word >> 18);
    }
  });
  next_word_ = 0;
}

// The entries to swap with do not depend on the values. So a batch of them is
// drawn first, with no branch to mispredict, and fetched ahead of its swaps.
void LegacyShuffler::Shuffle(std::span<uint32_t> values) {
  if (values.empty()) return;
  constexpr uint32_t kAhead = 64;
  std::array<uint32_t, kWords> others = {};
  for (auto last = static_cast<uint32_t>(values.size() - 1); last > 0;) {
    if (next_word_ == kWords) MakeWords();
    const uint32_t mask = ~0U >> std::countl_zero(last);
    // Even if all are taken, the mask stays right for them.
    const size_t end =
        std::min<size_t>(kWords, next_word_ + (last - (mask >> 1)));
    uint32_t drawn = 0;
    for (size_t i = std::exchange(next_word_, end); i < end; ++i) {
      const uint32_t other = others[drawn] = words_[i] & mask;
      drawn += other <= last - drawn ? 1 : 0;
    }
    for (uint32_t i = 0; i < std::min(drawn, kAhead); ++i)
      PrefetchLine(&values[others[i]]);
    for (uint32_t i = 0; i < drawn; ++i) {
      if (i + kAhead < drawn) PrefetchLine(&values[others[i + kAhead]]);
      std::swap(values[last - i], values[others[i]]);
    }
    last -= drawn;
  }
}

}  // namespace mirrorfeed::internal
