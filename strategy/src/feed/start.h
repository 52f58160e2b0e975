#ifndef MIRRORFEED_STRATEGY_FEED_START_H_
#define MIRRORFEED_STRATEGY_FEED_START_H_

#include <memory>

#include "absl/status/statusor.h"
#include "mirrorfeed/feed.h"
#include "strategy/src/plan/physical_plan.h"

namespace mirrorfeed::internal {

// In a cluster, all workers call it: it agrees on seeds, and compares
// pipelines.
absl::StatusOr<Feed> StartFeed(
    const Dataset& data, const FeedOptions& options,
    const std::shared_ptr<const StrategyState>& strategy,
    PhysicalPlan::Input input);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_STRATEGY_FEED_START_H_
