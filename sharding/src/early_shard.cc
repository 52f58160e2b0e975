#include "sharding/interface/early_shard.h"

#include <algorithm>
#include <cstdint>
#include <utility>

#include "mirrorfeed/dataset.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/interface/stages/shard.h"

namespace mirrorfeed::internal {

absl::StatusOr<NodePtr> ShardEarly(const NodePtr& node, const Worker& worker) {
  if (node->traits().is_per_element) {
    MF_ASSIGN_OR_RETURN(NodePtr input, ShardEarly(node->inputs()[0], worker));
    return node->With(node->stage(), {std::move(input)});
  }
  const int64_t count = node->properties().cardinality;
  if (!IsCount(count))
    return Dataset(node).Shard(worker.count, worker.index).node();
  // Each worker gets a contiguous range. That keeps the order, and it reads
  // only its own row groups.
  const int64_t least = count / worker.count;
  const int64_t extra = count % worker.count;
  // Dataset::Skip would refuse a shuffle, whose later passes differ.
  const Dataset rest(Node::Make(
      MakeSkipStage(least * worker.index + std::min(worker.index, extra)),
      {node}, node->number() + 1));
  return rest.Take(least + (worker.index < extra ? 1 : 0)).node();
}

}  // namespace mirrorfeed::internal
