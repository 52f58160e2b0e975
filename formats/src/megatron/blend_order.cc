#include "formats/src/megatron/blend_order.h"

#include <algorithm>
#include <cstddef>
#include <utility>

#include "base/interface/arithmetic.h"
#include "kernels/interface/simd.h"
#include "mirrorfeed/status_macros.h"

namespace mirrorfeed::internal {

absl::StatusOr<std::unique_ptr<const BlendOrder>> BlendOrder::Of(
    std::vector<double> weights, int64_t samples) {
  auto order = std::make_unique<BlendOrder>();
  const int64_t corpora = std::ssize(weights);
  order->weights_ = std::move(weights);
  order->samples_ = samples;
  // The counts then take at most half a byte for each sample.
  order->block_ = std::max<int64_t>(256, 16 * corpora);
  MF_ASSIGN_OR_RETURN(order->corpora_,
                      AllocateHost(SaturatingMultiply(samples, 2)));
  MF_ASSIGN_OR_RETURN(
      order->counts_,
      AllocateHost(CeilDivide(samples, order->block_) * corpora * 8));
  return order;
}

BlendOrder::Choice BlendOrder::operator[](int64_t sample) const {
  if (sample >= chosen_) ChooseUpTo(sample);
  const uint16_t* const corpora = corpora_.as<uint16_t>();
  const uint16_t corpus = corpora[sample];
  const int64_t block = sample / block_;
  int64_t taken = counts_.as<int64_t>()[block * std::ssize(weights_) + corpus];
  RunVectorized([=, first = block * block_, &taken] {
    int32_t since = 0;
    for (int64_t i = first; i < sample; ++i)
      since += corpora[i] == corpus ? 1 : 0;
    taken += since;
  });
  return {corpus, taken};
}

void BlendOrder::ChooseUpTo(int64_t sample) const {
  const MutexLock lock(mutex_);
  const size_t count = weights_.size();
  taken_.resize(count);
  while (chosen_ <= sample) {
    const int64_t first = chosen_;
    const int64_t end = std::min(first + block_, samples_);
    int64_t* const counts = counts_.as<int64_t>() + first / block_ * count;
    for (size_t i = 0; i < count; ++i)
      counts[i] = static_cast<int64_t>(taken_[i]);
    for (int64_t next = first; next < end; ++next) {
      const auto given = static_cast<double>(std::max<int64_t>(next, 1));
      size_t best = 0;
      double most_owed = weights_[0] * given - taken_[0];
      for (size_t i = 1; i < count; ++i) {
        const double owed = weights_[i] * given - taken_[i];
        best = owed > most_owed ? i : best;
        most_owed = std::max(most_owed, owed);
      }
      corpora_.as<uint16_t>()[next] = static_cast<uint16_t>(best);
      ++taken_[best];
    }
    chosen_ = end;
  }
}

}  // namespace mirrorfeed::internal
