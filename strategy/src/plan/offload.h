#ifndef MIRRORFEED_STRATEGY_PLAN_OFFLOAD_H_
#define MIRRORFEED_STRATEGY_PLAN_OFFLOAD_H_

#include <cstdint>
#include <optional>

#include "absl/status/status.h"
#include "strategy/src/plan/physical_plan.h"

namespace mirrorfeed::internal {

// Moves work from the steps of staged fields to their paths: functions that
// widen the values, and those that ask for a device operator. The plan says
// what has moved, and warns of any such request that it could not meet.
absl::Status OffloadFunctions(PhysicalPlan& plan);

// The steps that a slot needs to give each device operator its preferred batch;
// 1 if there is none.
int64_t StepsForOperators(const std::optional<StepShape>& largest,
                          const PhysicalPlan& plan);

// Adds the operators' warnings to the plan, if its slots are too small for
// them.
void WarnOfSmallOperatorBatches(const std::optional<StepShape>& largest,
                                PhysicalPlan& plan);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_STRATEGY_PLAN_OFFLOAD_H_
