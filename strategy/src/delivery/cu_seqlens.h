// Finding and writing the bounds of a share's sequences; see
// FeedOptions::cu_seqlens.
//
// A share's values are its cu_seqlens. With a micro_batch_size, those of each
// micro-batch follow, each from 0.

#ifndef MIRRORFEED_STRATEGY_DELIVERY_CU_SEQLENS_H_
#define MIRRORFEED_STRATEGY_DELIVERY_CU_SEQLENS_H_

#include <cstdint>
#include <optional>
#include <span>

#include "strategy/src/delivery/slot.h"
#include "strategy/src/delivery/token_counts.h"
#include "strategy/src/plan/physical_plan.h"

namespace mirrorfeed::internal {

// Adds those of a filled slot's steps to its TokenCounts. A share with more
// tokens than int32 can count ends the slot.
void FindSequences(const PhysicalPlan& plan, Slot& slot);

// One share's values.
class CuSeqlens {
 public:
  CuSeqlens(const PhysicalPlan& plan, const Slot& slot, int64_t step,
            int replica);

  // These two are of `count` rows from `first` on.
  int64_t Sequences(int64_t first, int64_t count) const;
  int64_t Longest(int64_t first, int64_t count) const;
  // Where the cu_seqlens of those rows start among the values, if they have
  // any.
  std::optional<int64_t> Find(int64_t first, int64_t count) const;

  int64_t sequences() const { return Sequences(0, std::ssize(rows_)); }
  int64_t value_count() const;
  void Write(int32_t* out) const;

 private:
  int32_t* WriteRows(std::span<const RowSequences> rows, int32_t* out) const;

  std::span<const RowSequences> rows_;
  std::span<const int32_t> lengths_;
  // 0 if there is none.
  int64_t micro_batch_;
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_STRATEGY_DELIVERY_CU_SEQLENS_H_
