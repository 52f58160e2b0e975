// What Megatron's order takes from NumPy, to the bit.

#ifndef MIRRORFEED_FORMATS_MEGATRON_NUMPY_COMPAT_H_
#define MIRRORFEED_FORMATS_MEGATRON_NUMPY_COMPAT_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace mirrorfeed::internal {

// Each divided by what numpy.sum gives for them.
std::vector<double> Normalized(std::vector<double> values);

// The shuffles of numpy.random.RandomState(seed). Its words are those of
// std::mt19937, which is several times slower, as it makes them one by one.
class LegacyShuffler {
 public:
  explicit LegacyShuffler(uint32_t seed);

  // There are at most 2^32 values.
  void Shuffle(std::span<uint32_t> values);

 private:
  static constexpr size_t kWords = 624;

  void MakeWords();

  // The last entry repeats the first.
  std::array<uint32_t, kWords + 1> state_ = {};
  std::array<uint32_t, kWords> words_ = {};
  size_t next_word_ = kWords;
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_FORMATS_MEGATRON_NUMPY_COMPAT_H_
