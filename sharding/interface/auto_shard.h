#ifndef MIRRORFEED_SHARDING_AUTO_SHARD_H_
#define MIRRORFEED_SHARDING_AUTO_SHARD_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "mirrorfeed/workers.h"
#include "runtime/interface/graph/node.h"

namespace mirrorfeed::internal {

// One of several workers.
struct Worker {
  absl::Status Validate() const;

  int64_t count = 1;
  int64_t index = 0;
  bool is_in_cluster = false;
  // They all have the seeds that one has drawn, from it or from a saved state.
  bool shares_seeds = false;
};

struct Sharded {
  // Under kData it is unchanged: the worker's rows are taken as steps are
  // split.
  NodePtr root;
  AutoShardPolicy policy;  // Never kAuto.
  std::string reason;
};

// Refuses a policy that cannot work.
absl::StatusOr<Sharded> AutoShard(const NodePtr& root, AutoShardPolicy policy,
                                  const Worker& worker);

// As a feed does it. Only a cluster can give workers that have files of their
// own the same number of steps, so without one kAuto is kData. A feed that is
// restored keeps the `saved` policy.
absl::StatusOr<Sharded> AutoShardFeed(const NodePtr& root,
                                      AutoShardPolicy policy,
                                      std::optional<AutoShardPolicy> saved,
                                      const Worker& worker);

// Refuses what workers cannot be sure to see alike, in `node` or before it.
absl::Status CheckSharedOrder(const Node& node, const Worker& worker);

// Refuses a hint that has not been replaced.
absl::Status CheckNoHint(const Node& root);

// Under kData: a sentence for each stage that computes other workers' rows too.
std::vector<std::string> DescribeRedundantWork(const Node& root);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_SHARDING_AUTO_SHARD_H_
