#ifndef MIRRORFEED_SHARDING_FILE_SHARDING_H_
#define MIRRORFEED_SHARDING_FILE_SHARDING_H_

#include <cstdint>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "sharding/interface/auto_shard.h"

namespace mirrorfeed::internal {

// Says why not, unless every source of `root` leads through files, enough for
// each worker. If `is_automatic`, that must be known before it runs, and no
// stage may pair elements.
absl::Status CheckShardableByFile(const Node& root, int64_t workers,
                                  bool is_automatic);

// Gives the worker its files, in each branch. The check above must pass.
absl::StatusOr<NodePtr> ShardByFile(const NodePtr& root, const Worker& worker);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_SHARDING_FILE_SHARDING_H_
