// What the host has counted in a slot's rows, where the options ask for that.

#ifndef MIRRORFEED_STRATEGY_DELIVERY_TOKEN_COUNTS_H_
#define MIRRORFEED_STRATEGY_DELIVERY_TOKEN_COUNTS_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace mirrorfeed::internal {

// A value for each row of each share. Shares go by step, then replica.
template <typename T>
class PerRow {
 public:
  std::span<T> AddShare(int64_t rows) {
    const size_t start = values_.size();
    values_.resize(start + rows);
    ends_.push_back(values_.size());
    return std::span(values_).subspan(start);
  }

  std::span<const T> operator[](size_t share) const {
    const size_t start = share == 0 ? 0 : ends_[share - 1];
    return std::span(values_).subspan(start, ends_[share] - start);
  }

  void Clear() {
    values_.clear();
    ends_.clear();
  }

 private:
  std::vector<T> values_;
  std::vector<size_t> ends_;
};

struct RowSequences {
  // The first one's place in TokenCounts::lengths.
  size_t first = 0;
  int32_t count = 0;
  int32_t longest = 0;
};

struct TokenCounts {
  void Clear() {
    loss_tokens.Clear();
    step_loss_tokens.clear();
    others_targets.clear();
    sequences.Clear();
    lengths.clear();
  }

  // In this context rank's part of each row. Rows that pad a share have 0.
  PerRow<int64_t> loss_tokens;
  // By step, in whole rows: those of all workers once they are known, and until
  // then this worker's.
  std::vector<int64_t> step_loss_tokens;
  // By step, with PhysicalPlan::counts_others_rows: the field for all its rows,
  // of which this worker's may not be written.
  std::vector<const std::byte*> others_targets;

  PerRow<RowSequences> sequences;
  std::vector<int32_t> lengths;
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_STRATEGY_DELIVERY_TOKEN_COUNTS_H_
