#ifndef MIRRORFEED_STRATEGY_DELIVERY_SECOND_PASS_H_
#define MIRRORFEED_STRATEGY_DELIVERY_SECOND_PASS_H_

#include "absl/status/status.h"
#include "strategy/src/delivery/slot.h"
#include "strategy/src/plan/physical_plan.h"

namespace mirrorfeed::internal {

// Puts the late fields of a filled slot into their final form: flat, through
// the per-replica functions, and cut into the cores' tiles. If a function
// fails, the slot ends before that step.
absl::Status RunSecondPass(const PhysicalPlan& plan, Slot& slot);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_STRATEGY_DELIVERY_SECOND_PASS_H_
