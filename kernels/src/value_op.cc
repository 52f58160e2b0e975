#include "kernels/interface/value_op.h"

#include <algorithm>

#include "kernels/interface/normalize_bytes.h"
#include "kernels/interface/simd.h"

namespace mirrorfeed::internal {

void ApplyOp(const ValueOp& op, const std::byte* in, int64_t count,
             std::byte* out) {
  if (TryNormalizeBytes(op, {&in, 1}, count, out)) return;
  const int64_t period = op.period > 0 ? op.period : count;
  VisitOp(op, [=]<typename From>(From zero, auto function) {
    using To = decltype(function(zero, 0));
    RunVectorized([=] {
      for (int64_t start = 0; start < count; start += period) {
        const From* __restrict from = reinterpret_cast<const From*>(in) + start;
        To* __restrict to = reinterpret_cast<To*>(out) + start;
        const int64_t length = std::min(period, count - start);
        for (int64_t i = 0; i < length; ++i) to[i] = function(from[i], i);
      }
    });
  });
}

}  // namespace mirrorfeed::internal
