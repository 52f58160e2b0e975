#ifndef MIRRORFEED_SHARDING_STEPS_H_
#define MIRRORFEED_SHARDING_STEPS_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "mirrorfeed/remainder.h"
#include "runtime/interface/graph/node.h"
#include "sharding/interface/auto_shard.h"
#include "sharding/interface/replica_split.h"

namespace mirrorfeed::internal {

// The global batches that are delivered, and how each is shared out.
struct Steps {
  NodePtr batches;
  ReplicaSplit split;
  // Whether a stage assigns the rows to the replicas; see Table::share_ends.
  bool has_share_ends = false;
};

// Refuses elements that cannot be split as asked. `replicas` are the worker's.
absl::StatusOr<Steps> SplitIntoSteps(const NodePtr& batches, int64_t replicas,
                                     Remainder remainder,
                                     AutoShardPolicy policy,
                                     const Worker& worker);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_SHARDING_STEPS_H_
