#ifndef MIRRORFEED_STRATEGY_PLAN_RING_SIZE_H_
#define MIRRORFEED_STRATEGY_PLAN_RING_SIZE_H_

#include <cstdint>
#include <optional>

#include "absl/status/status.h"
#include "strategy/src/plan/physical_plan.h"

namespace mirrorfeed::internal {

inline constexpr int64_t kMaxSlots = 1024;
inline constexpr int64_t kMaxStepsPerSlot = 256;

// Chooses the number and size of the slots, within the budgets, and adds the
// memory to the plan.
absl::Status SizeRing(const std::optional<StepShape>& largest,
                      PhysicalPlan& plan);

// How many the ring may come to have, if steps come in bursts.
int64_t MaxSlots(const PhysicalPlan& plan);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_STRATEGY_PLAN_RING_SIZE_H_
