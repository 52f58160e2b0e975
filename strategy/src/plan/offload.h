#ifndef MIRRORFEED_STRATEGY_PLAN_OFFLOAD_H_
#define MIRRORFEED_STRATEGY_PLAN_OFFLOAD_H_

#include <cstdint>
#include <optional>

#include "absl/status/status.h"
#include "strategy/src/plan/physical_plan.h"

namespace mirrorfeed::internal {

// Moves the functions that widen staged fields, and decoding that asks for it,
// from the steps to the routes. The plan says what has moved, and why any such
// decoding has not.
absl::Status OffloadFunctions(PhysicalPlan& plan);

// The steps that a slot needs for nvJPEG to do all of its work on the GPU; 1 if
// it has none.
int64_t StepsToDecodeTogether(const std::optional<StepShape>& largest,
                              const PhysicalPlan& plan);

// Adds a warning to the plan if its slots are too small for that.
void WarnOfSmallDecodes(const std::optional<StepShape>& largest,
                        PhysicalPlan& plan);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_STRATEGY_PLAN_OFFLOAD_H_
