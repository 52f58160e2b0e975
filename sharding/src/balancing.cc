#include "sharding/src/balancing.h"

#include <cstdint>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "mirrorfeed/status_macros.h"

namespace mirrorfeed::internal {

absl::StatusOr<NodePtr> BalanceAcrossReplicas(const NodePtr& batches,
                                              int64_t replicas, int64_t parts) {
  const Node& node = *batches;
  if (replicas * parts == 1 || !node.properties().is_batch ||
      node.properties().batch_size)
    return batches;
  if (StagePtr stage = node.stage()->ForReplicas(replicas, parts))
    return node.With(std::move(stage), node.inputs());
  // These stages depend on the order of the rows, or drop share_ends, so
  // balancing cannot pass through them.
  if (node.traits().evaluates != Evaluates::kNothing ||
      node.is(StageKind::kZip) || node.is(StageKind::kRebatch))
    return batches;
  std::vector<NodePtr> inputs = node.inputs();
  for (NodePtr& input : inputs) {
    MF_ASSIGN_OR_RETURN(input, BalanceAcrossReplicas(input, replicas, parts));
  }
  if (inputs == node.inputs()) return batches;
  return node.With(node.stage(), std::move(inputs));
}

}  // namespace mirrorfeed::internal
