// Counting the tokens that have a loss; see FeedOptions::loss_tokens.

#ifndef MIRRORFEED_STRATEGY_DELIVERY_LOSS_TOKENS_H_
#define MIRRORFEED_STRATEGY_DELIVERY_LOSS_TOKENS_H_

#include <cstdint>
#include <optional>

#include "runtime/interface/tables/block.h"
#include "strategy/src/delivery/slot.h"
#include "strategy/src/plan/physical_plan.h"

namespace mirrorfeed::internal {

// Has the fill write the counted field of the other workers' rows, for the step
// that is being packed: element `index` of `steps`. If that has been split, its
// rows start at `first_row` of the slot's.
void FillOthersTargets(const PhysicalPlan& plan, int64_t step,
                       const Segment& steps, int64_t index,
                       std::optional<int64_t> first_row, Slot& slot);

// Counts them in the slot's first `steps`, which have been filled.
void CountLossTokens(const PhysicalPlan& plan, int64_t steps, Slot& slot);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_STRATEGY_DELIVERY_LOSS_TOKENS_H_
