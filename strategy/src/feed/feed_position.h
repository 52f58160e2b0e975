// Between the checkpoints of a running feed and the positions that users keep.

#ifndef MIRRORFEED_STRATEGY_FEED_FEED_POSITION_H_
#define MIRRORFEED_STRATEGY_FEED_FEED_POSITION_H_

#include <cstdint>
#include <optional>

#include "absl/status/statusor.h"
#include "strategy/src/checkpoint/position.h"
#include "strategy/src/plan/physical_plan.h"

namespace mirrorfeed::internal {

FeedIdentity IdentityOf(const Node& original, const PhysicalPlan& plan);

// As a fact that workers, or a feed and a state, must have alike.
void AddStepsPerEpoch(std::optional<int64_t> steps, Fingerprint& facts);

Position MakePosition(const PhysicalPlan& plan, Checkpoint checkpoint);

// Refuses a position that is not one of this feed, and names the difference.
absl::StatusOr<Checkpoint> CheckpointFor(const Position& position,
                                         const PhysicalPlan& plan);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_STRATEGY_FEED_FEED_POSITION_H_
