#include "sharding/interface/feed_sharding.h"

#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/interface/errors.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/interface/stages/inner_pipeline.h"
#include "runtime/interface/stages/map.h"

namespace mirrorfeed::internal {
namespace {

bool HasRandomMap(const Node& last) {
  return FindNodeOrInner(last, [](const Node& node) {
           const std::vector<MapStep>* const steps = node.stage()->map_steps();
           return steps != nullptr && steps->front().function->seed.has_value();
         }) != nullptr;
}

// Whether a salt could change which elements come, or their order: through the
// seeds that inner stages derive, or a stage that looks at what has been drawn.
bool SaltMayReorder(const Node& last) {
  return FindNode(last, [](const Node& node) {
           const NodePtr inner = node.inner_example();
           return (inner != nullptr &&
                   (DrawsSeeds(*inner) || SaltMayReorder(*inner))) ||
                  (node.traits().evaluates != Evaluates::kNothing &&
                   HasRandomMap(node));
         }) != nullptr;
}

bool SelectsByPosition(const Node& node) {
  const NodePtr inner = node.inner_example();
  return node.traits().selects_by_position ||
         (inner != nullptr && FindNode(*inner, SelectsByPosition) != nullptr);
}

// Whether each worker may salt its seeds. Workers that divide the data with
// their own stages must all see one order up to there, or rows would be lost.
// AutoShardRewriter gives its parts different seeds itself.
bool MayUseOwnSeeds(const Node& root) {
  return !root.properties().worker && FindNode(root, [](const Node& node) {
                                        return SelectsByPosition(node) &&
                                               SaltMayReorder(node);
                                      }) == nullptr;
}

// For workers that each draw their own seeds.
absl::Status CheckOwnShards(const Node& root) {
  const Node* shuffle = nullptr;
  const Node* const shard = FindNode(root, [&](const Node& node) {
    const Traits traits = node.traits();
    if (!traits.shards || !traits.selects_by_position) return false;
    shuffle = FindNode(node, [](const Node& earlier) {
      return earlier.traits().shuffling && earlier.stage()->drawn_seed();
    });
    return shuffle != nullptr;
  });
  if (shard == nullptr) return absl::OkStatus();
  return InvalidArgument(
      shard->label(),
      " would lose and repeat rows, because each worker draws "
      "its own order for ",
      shuffle->label(), "; give that a seed, or shard before it");
}

}  // namespace

absl::StatusOr<FeedShard> ShardForFeed(const NodePtr& root,
                                       const ShardingRequest& request) {
  const auto& [worker, ranks, policy, is_own_dataset, saved_policy] = request;
  if (ranks.workers_per_replica() > 1) {
    MF_RETURN_IF_ERROR(Annotate("the ranks of a replica get the same rows",
                                CheckSharedOrder(*root, worker)));
  }
  FeedShard shard = {{root, AutoShardPolicy::kOff,
                      "the trainer builds each worker's dataset"}};
  if (!is_own_dataset) {
    MF_ASSIGN_OR_RETURN(shard.sharded,
                        AutoShardFeed(root, policy, saved_policy, worker));
    if (ranks.data.size == 1 && ranks.workers_per_replica() > 1)
      shard.sharded.reason = "all workers have one data rank";
  }
  if (shard.sharded.policy != AutoShardPolicy::kOff) return shard;
  if (MayUseOwnSeeds(*root)) shard.salt = worker.index;
  if (ranks.data.size > 1 && (!worker.is_in_cluster || !is_own_dataset ||
                              policy == AutoShardPolicy::kOff))
    MF_RETURN_IF_ERROR(CheckOwnShards(*root));
  return shard;
}

}  // namespace mirrorfeed::internal
