#ifndef MIRRORFEED_SHARDING_EARLY_SHARD_H_
#define MIRRORFEED_SHARDING_EARLY_SHARD_H_

#include "absl/status/statusor.h"
#include "runtime/interface/graph/node.h"
#include "sharding/interface/auto_shard.h"

namespace mirrorfeed::internal {

// One worker's elements of `node`, for a run that has no steps, such as saving
// a corpus. A feed shards last, since all workers need the same steps. Here the
// shard goes before all stages that treat each element alone, and those then
// run on this worker's elements only.
absl::StatusOr<NodePtr> ShardEarly(const NodePtr& node, const Worker& worker);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_SHARDING_EARLY_SHARD_H_
