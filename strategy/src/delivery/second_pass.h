#ifndef MIRRORFEED_STRATEGY_DELIVERY_SECOND_PASS_H_
#define MIRRORFEED_STRATEGY_DELIVERY_SECOND_PASS_H_

#include "absl/status/status.h"
#include "strategy/src/delivery/slot.h"
#include "strategy/src/plan/physical_plan.h"

namespace mirrorfeed::internal {

// Makes the tensors of a filled slot's fields that take a TwoPassPath, and any
// cu_seqlens. If a per-replica function fails, the slot ends before that step.
absl::Status RunSecondPass(const PhysicalPlan& plan, Slot& slot);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_STRATEGY_DELIVERY_SECOND_PASS_H_
