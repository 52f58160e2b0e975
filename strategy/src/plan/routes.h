// Chooses the delivery path of each field.

#ifndef MIRRORFEED_STRATEGY_PLAN_ROUTES_H_
#define MIRRORFEED_STRATEGY_PLAN_ROUTES_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "mirrorfeed/feed.h"
#include "mirrorfeed/placement.h"
#include "runtime/interface/graph/node.h"
#include "sharding/interface/context_part.h"
#include "sharding/interface/field_placement.h"
#include "strategy/src/paths/delivery_path.h"
#include "strategy/src/paths/replica_functions.h"
#include "strategy/src/strategy_state.h"

namespace mirrorfeed::internal {

// What the options ask for one field, and the path that was chosen for it.
struct Route {
  const PathTraits& traits() const { return path->traits(); }
  // Whether the first of `per_replica` takes a context rank's part.
  bool is_cut() const { return context_part.chunks > 1; }

  bool to_device = false;
  bool to_host = false;
  // Its rows differ in size, and arrive as their values and their offsets.
  // Strings that go to a device do too.
  bool is_ragged = false;
  ReplicaFunctions per_replica;
  OpSharding sharding;
  std::string sharding_source;
  // What the rows that fill up a share hold, unless that is zeros.
  std::optional<PaddingValue> padding;
  ContextPart context_part;
  // The host reads its rows after the fill, for cu_seqlens or loss tokens.
  bool is_counted = false;

  // For the field of loss tokens.
  int64_t ignore_index = 0;

  PathPtr path;
  // Why that path, for `explain`.
  std::string reason;
};

// One for each field of `steps`, each with its sharding.
absl::StatusOr<std::vector<Route>> ChooseRoutes(
    const Properties& steps, const FeedOptions& options,
    std::vector<FieldSharding> shardings, const StrategyState& strategy,
    int64_t resident_budget);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_STRATEGY_PLAN_ROUTES_H_
