#include "kernels/src/normalize_bytes.h"

#include <cmath>

#include "kernels/interface/simd.h"

namespace mirrorfeed::internal {
namespace {

// So that no step below overflows or underflows.
bool IsModerate(float value) { return value >= 0x1p-30F && value <= 0x1p30F; }

template <typename To>
void NormalizeTo(float mean, float deviation, const uint8_t* in, int64_t count,
                 To* out) {
  RunWidest([=, reciprocal = 1 / deviation] {
    const uint8_t* __restrict from = in;
    To* __restrict to = out;
    for (int64_t i = 0; i < count; ++i) {
      const float centred = static_cast<float>(from[i]) - mean;
      const float guess = centred * reciprocal;
      // One correction gives the very quotient: Brisebarre, Muller and Raina
      // (2004), on dividing by a number that is known in advance.
      const float quotient =
          std::fma(std::fma(-guess, deviation, centred), reciprocal, guess);
      if constexpr (kIsHalf<To>) {
        to[i] = Narrow<To>(quotient);
      } else {
        to[i] = quotient;
      }
    }
  });
}

}  // namespace

bool TryNormalizeBytes(const ValueOp& op, const std::byte* in, int64_t count,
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
      NormalizeTo(mean, deviation, reinterpret_cast<const uint8_t*>(in), count,
                  reinterpret_cast<To*>(out));
    }
  });
  return true;
}

}  // namespace mirrorfeed::internal
