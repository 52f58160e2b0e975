#ifndef MIRRORFEED_SHARDING_BALANCING_H_
#define MIRRORFEED_SHARDING_BALANCING_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "runtime/interface/graph/node.h"

namespace mirrorfeed::internal {

// `batches`, with any stage that makes them laid out as Stage::ForReplicas
// says. It is the same node if there is none, or if a later stage could tell
// that the rows have moved.
absl::StatusOr<NodePtr> BalanceAcrossReplicas(const NodePtr& batches,
                                              int64_t replicas, int64_t parts);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_SHARDING_BALANCING_H_
