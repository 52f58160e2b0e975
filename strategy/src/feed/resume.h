#ifndef MIRRORFEED_STRATEGY_SRC_FEED_RESUME_H_
#define MIRRORFEED_STRATEGY_SRC_FEED_RESUME_H_

#include <memory>
#include <optional>

#include "absl/status/statusor.h"
#include "runtime/interface/graph/sequencer.h"
#include "strategy/src/plan/physical_plan.h"

namespace mirrorfeed::internal {

struct Resumed {
  // With what it takes over from the state, such as a blend's earlier weights.
  Dataset data;
  // If the run has been changed: FeedOptions::start, as a place in `data`.
  std::optional<Checkpoint> start = std::nullopt;
};

// Lets `data` go on from FeedOptions::start with other batch sizes or weights.
// For that it restores the state once, with the arguments that it was saved
// with.
absl::StatusOr<Resumed> Resume(
    const Dataset& data, const FeedOptions& options,
    const std::shared_ptr<const StrategyState>& strategy,
    PhysicalPlan::Input input);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_STRATEGY_SRC_FEED_RESUME_H_
