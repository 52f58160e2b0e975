// Which part of the data a worker's feed reads, and with which seeds.

#ifndef MIRRORFEED_SHARDING_FEED_SHARDING_H_
#define MIRRORFEED_SHARDING_FEED_SHARDING_H_

#include <cstdint>
#include <optional>

#include "absl/status/statusor.h"
#include "mirrorfeed/parallel_ranks.h"
#include "mirrorfeed/workers.h"
#include "runtime/interface/graph/node.h"
#include "sharding/interface/auto_shard.h"

namespace mirrorfeed::internal {

struct ShardingRequest {
  // Its index and count are those of the data ranks.
  Worker worker;
  ParallelRanks ranks;
  AutoShardPolicy policy = AutoShardPolicy::kAuto;
  // The trainer has built the dataset for this worker alone.
  bool is_own_dataset = false;
  // Set if the feed is being restored.
  std::optional<AutoShardPolicy> saved_policy = std::nullopt;
};

struct FeedShard {
  Sharded sharded;
  // See RunContext.
  uint64_t salt = 0;
};

// Refuses a pipeline with which the workers would lose or repeat rows.
absl::StatusOr<FeedShard> ShardForFeed(const NodePtr& root,
                                       const ShardingRequest& request);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_SHARDING_FEED_SHARDING_H_
