// Putting a physical plan into words.

#ifndef MIRRORFEED_STRATEGY_PLAN_DESCRIBE_H_
#define MIRRORFEED_STRATEGY_PLAN_DESCRIBE_H_

#include <optional>
#include <string>
#include <vector>

#include "strategy/src/plan/physical_plan.h"

namespace mirrorfeed::internal {

std::vector<Plan::Stage> DescribeStages(const Node& last);

// Fills in the plan's replicas and routes.
void DescribeDelivery(const std::optional<StepShape>& largest,
                      PhysicalPlan& plan);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_STRATEGY_PLAN_DESCRIBE_H_
