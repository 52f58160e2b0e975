#include "kernels/interface/normalize_bytes.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "kernels/interface/prefetch.h"
#include "kernels/interface/simd.h"

namespace mirrorfeed::internal {
namespace {

// So that no step below overflows or underflows.
bool IsModerate(float value) { return value >= 0x1p-30F && value <= 0x1p30F; }

struct Normalizer {
  float operator()(int32_t value) const {
    const float centred = static_cast<float>(value) - mean;
    const float guess = centred * reciprocal;
    // One correction gives the very quotient: Brisebarre, Muller and Raina
    // (2004), on dividing by a number that is known in advance.
    return std::fma(std::fma(-guess, deviation, centred), reciprocal, guess);
  }

  template <typename Half>
  void Run(const uint8_t* __restrict in, int64_t count,
           Half* __restrict out) const {
    for (int64_t i = 0; i < count; ++i) out[i] = Narrow<Half>((*this)(in[i]));
  }

  void Run(const uint8_t* __restrict in, int64_t count,
           float* __restrict out) const {
    // These take one instruction to load. In a plain loop, GCC widens bytes in
    // two steps and shuffles them between lanes, which is a third slower.
    using Eight [[gnu::vector_size(32)]] = int32_t;
    for (; count >= 8; count -= 8, in += 8, out += 8) {
      const Eight wide = {in[0], in[1], in[2], in[3],
                          in[4], in[5], in[6], in[7]};
      const auto values = std::bit_cast<std::array<int32_t, 8>>(wide);
      // Unrolled, it would not be vectorised.
#pragma GCC unroll 1
      for (int i = 0; i < 8; ++i) out[i] = (*this)(values[i]);
    }
    for (int64_t i = 0; i < count; ++i) out[i] = (*this)(in[i]);
  }

  float mean;
  float deviation;
  float reciprocal = 1 / deviation;
};

template <typename To>
void NormalizeTo(Normalizer normalizer, std::span<const std::byte* const> rows,
                 int64_t count, To* out) {
  constexpr int64_t kBytesAhead = 2048;
  const size_t ahead = 1 + kBytesAhead / std::max(count, kCacheLine);
  RunWidest([=] {
    for (size_t row = 0; row < rows.size(); ++row) {
      const auto* const in = reinterpret_cast<const uint8_t*>(rows[row]);
      const std::byte* const later =
          rows[std::min(row + ahead, rows.size() - 1)];
      // A line at a time, which stalls less than asking for a whole row.
      const auto normalize = [=](int64_t first, int64_t length) {
        PrefetchLine<true>(later + first);
        normalizer.Run(in + first, length, out + row * count + first);
      };
      int64_t first = 0;
      for (; first + kCacheLine <= count; first += kCacheLine)
        normalize(first, kCacheLine);
      normalize(first, count - first);
      if (count > 0) PrefetchLine<true>(later + count - 1);
    }
  });
}

}  // namespace

bool TryNormalizeBytes(const ValueOp& op,
                       std::span<const std::byte* const> rows, int64_t count,
                       std::byte* out) {
  if (op.kind != ValueOp::Kind::kNormalize || op.from != DType::kUInt8 ||
      op.to == DType::kFloat64 || op.channels != 1 || !HasAvx2()) {
    return false;
  }
  const float mean = static_cast<const float*>(op.constants)[0];
  const float deviation = static_cast<const float*>(op.constants)[op.period];
  if ((mean != 0 && !IsModerate(std::abs(mean))) || !IsModerate(deviation)) {
    return false;
  }
  VisitNumeric(op.to, [&]<typename To>(To) {
    if constexpr (kIsHalf<To> || std::is_same_v<To, float>) {
      NormalizeTo({mean, deviation}, rows, count, reinterpret_cast<To*>(out));
    }
  });
  return true;
}

}  // namespace mirrorfeed::internal
