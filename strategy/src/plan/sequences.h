// What a feed does for rows of tokens: it cuts them for context ranks, finds
// their cu_seqlens, and counts their loss tokens.

#ifndef MIRRORFEED_STRATEGY_PLAN_SEQUENCES_H_
#define MIRRORFEED_STRATEGY_PLAN_SEQUENCES_H_

#include <span>

#include "absl/status/status.h"
#include "mirrorfeed/feed.h"
#include "runtime/interface/graph/fingerprint.h"
#include "strategy/src/plan/physical_plan.h"

namespace mirrorfeed::internal {

// Checks those options, and marks the routes of their fields, before any has a
// path or a per-replica function.
absl::Status MarkSequenceFields(const Properties& steps,
                                const FeedOptions& options,
                                const ParallelRanks& ranks,
                                std::span<Route> routes);

// For a plan that has its routes and their tensors.
absl::Status PlanSequences(PhysicalPlan& plan);

// Adds the options that the workers of a cluster must have alike.
void AddSequenceFacts(const FeedOptions& options, Fingerprint& facts);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_STRATEGY_PLAN_SEQUENCES_H_
