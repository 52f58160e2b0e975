#include "sharding/interface/auto_shard.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/interface/errors.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/interface/rewrites/rewrite.h"
#include "runtime/interface/stages/shard.h"
#include "sharding/interface/names.h"
#include "sharding/src/balancing.h"
#include "sharding/src/file_sharding.h"
#include "sharding/src/rebatch.h"

namespace mirrorfeed {
namespace internal {
namespace {

const Node* FindHint(const Node& root) {
  return FindNode(
      root, [](const Node& node) { return node.is(StageKind::kShardHint); });
}

// A source that no hint follows, or null.
const Node* FindUnhinted(const Node& node) {
  if (node.is(StageKind::kShardHint)) return nullptr;
  for (const NodePtr& input : node.inputs()) {
    if (const Node* source = FindUnhinted(*input)) return source;
  }
  return node.inputs().empty() ? &node : nullptr;
}

const Node* FindNondeterministic(const Node& root) {
  return FindNodeOrInner(
      root, [](const Node& node) { return node.traits().is_nondeterministic; });
}

absl::StatusOr<NodePtr> ReplaceHints(const NodePtr& root,
                                     const Worker& worker) {
  if (FindHint(*root) == nullptr) {
    return InvalidArgument(
        "auto_shard HINT needs a hint, or every worker would get all the data; "
        "add `shard: hint` (Dataset::ShardHint), or use AUTO");
  }
  if (const Node* source = FindUnhinted(*root)) {
    return InvalidArgument(
        "under auto_shard HINT, every worker would get all of ",
        source->label(),
        ", which no hint follows; give each branch a hint, or put one after "
        "they join");
  }
  return BottomUp(root, [&](const NodePtr& node) -> absl::StatusOr<NodePtr> {
    if (!node->is(StageKind::kShardHint)) return node;
    if (node->properties().worker)
      return InvalidArgument(node->label(),
                             ": a second hint would shard the data twice, and "
                             "lose most of it; keep one");
    if (worker.count > 1) MF_RETURN_IF_ERROR(CheckSharedOrder(*node, worker));
    return Node::Make(MakeWorkerShard(worker.count, worker.index),
                      node->inputs(), node->number(), "a hint");
  });
}

absl::StatusOr<Sharded> ByData(const NodePtr& root, const Worker& worker,
                               std::string reason) {
  MF_RETURN_IF_ERROR(Annotate("the data is sharded by DATA, because " + reason,
                              CheckSharedOrder(*root, worker)));
  return Sharded{root, AutoShardPolicy::kData, std::move(reason)};
}

// Before any prefetch at its end, which should work ahead on the worker's part.
absl::StatusOr<NodePtr> AppendOwnRows(const NodePtr& node, const Worker& worker,
                                      int64_t replicas) {
  if (node->is(StageKind::kPrefetch)) {
    MF_ASSIGN_OR_RETURN(NodePtr input,
                        AppendOwnRows(node->inputs()[0], worker, replicas));
    return node->With(node->stage(), {std::move(input)});
  }
  // The stage refuses a number of replicas that is out of range.
  const int64_t all = worker.count * std::clamp<int64_t>(replicas, 1, 4096);
  return AppendStage(
             Dataset(BalanceAcrossReplicas(node, all, /*parts=*/1)),
             node->properties().is_batch
                 ? MakeOwnRowsStage(worker.count, worker.index, replicas)
                 : MakeWorkerShard(worker.count, worker.index))
      .node();
}

}  // namespace

absl::Status Worker::Validate() const {
  constexpr int64_t kMaxWorkers = 65536;
  if (count < 1 || count > kMaxWorkers)
    return InvalidArgument("workers must be from 1 to ", kMaxWorkers, ", got ",
                           count);
  if (index >= 0 && index < count) return absl::OkStatus();
  return InvalidArgument("the worker index must be from 0 to ", count - 1,
                         ", as there are ", count, " workers, got ", index);
}

absl::StatusOr<Sharded> AutoShard(const NodePtr& root, AutoShardPolicy policy,
                                  const Worker& worker) {
  constexpr char kAskedFor[] = "that was asked for";
  if (policy == AutoShardPolicy::kOff) return Sharded{root, policy, kAskedFor};
  MF_RETURN_IF_ERROR(worker.Validate());
  if (worker.count > 1 && root->properties().worker) {
    return InvalidArgument(
        "the dataset is one worker's part already, and sharding it again would "
        "lose rows; use DistributeFromFunction");
  }
  if (policy == AutoShardPolicy::kHint) {
    MF_ASSIGN_OR_RETURN(NodePtr hinted, ReplaceHints(root, worker));
    return Sharded{std::move(hinted), policy, kAskedFor};
  }
  if (worker.count == 1)
    return Sharded{root, AutoShardPolicy::kOff, "there is one worker"};
  if (policy == AutoShardPolicy::kData) return ByData(root, worker, kAskedFor);
  // Checked as a whole first, so that no branch is ever sharded twice.
  const absl::Status obstacle = CheckShardableByFile(
      *root, worker.count, /*is_automatic=*/policy == AutoShardPolicy::kAuto);
  if (!obstacle.ok() && policy == AutoShardPolicy::kAuto)
    return ByData(root, worker, std::string(obstacle.message()));
  if (!obstacle.ok())
    return InvalidArgument("auto_shard FILE cannot work, because ",
                           obstacle.message(), "; use DATA or AUTO");
  MF_ASSIGN_OR_RETURN(NodePtr own, ShardByFile(root, worker));
  return Sharded{std::move(own), AutoShardPolicy::kFile,
                 policy == AutoShardPolicy::kFile
                     ? kAskedFor
                     : "it reads streams, and every worker can have a file"};
}

absl::StatusOr<Sharded> AutoShardFeed(const NodePtr& root,
                                      AutoShardPolicy policy,
                                      std::optional<AutoShardPolicy> saved,
                                      const Worker& worker) {
  if (policy != AutoShardPolicy::kAuto) return AutoShard(root, policy, worker);
  if (saved) {
    MF_ASSIGN_OR_RETURN(Sharded sharded,
                        Annotate(Concat("the state was saved under ",
                                        AutoShardPolicyName(*saved)),
                                 AutoShard(root, *saved, worker)));
    if (worker.count > 1) sharded.reason = "the state was saved under it";
    return sharded;
  }
  if (worker.count == 1 || worker.is_in_cluster || root->properties().worker ||
      !CheckShardableByFile(*root, worker.count, /*is_automatic=*/true).ok())
    return AutoShard(root, policy, worker);
  return ByData(root, worker,
                "with no cluster, FILE could give the workers different "
                "numbers of steps");
}

absl::Status CheckSharedOrder(const Node& node, const Worker& worker) {
  if (const Node* drawn = FindNode(node, [&](const Node& each) {
        return !worker.shares_seeds && each.stage()->drawn_seed().has_value();
      })) {
    return InvalidArgument(
        "all workers must follow one order, but each would draw its own seed "
        "for ",
        drawn->label(),
        "; give that a seed, or make them a cluster, with mpirun, srun "
        "--mpi=pmix, torch.distributed or a mailbox");
  }
  if (const Node* loose = FindNondeterministic(node)) {
    return InvalidArgument("all workers must follow one order, but ",
                           loose->label(),
                           " has `deterministic: false`; leave that out");
  }
  return absl::OkStatus();
}

absl::Status CheckNoHint(const Node& root) {
  const Node* const hint = FindHint(root);
  return hint == nullptr
             ? absl::OkStatus()
             : InvalidArgument(hint->label(),
                               ": only auto_shard HINT uses a hint; set that, "
                               "or remove the stage");
}

std::vector<std::string> DescribeRedundantWork(const Node& root) {
  std::vector<std::string> sentences;
  for (const NodePtr& input : root.inputs())
    std::ranges::copy(DescribeRedundantWork(*input),
                      std::back_inserter(sentences));
  if (const NodePtr example = root.inner_example()) {
    for (const std::string& inner : DescribeRedundantWork(*example))
      sentences.push_back(Concat(inner, " (within ", root.label(), ")"));
  }
  if (const Traits traits = root.traits();
      traits.evaluates != Evaluates::kNothing)
    sentences.push_back(
        Concat(root.label(), " computes ", traits.evaluated_part));
  return sentences;
}

}  // namespace internal

absl::StatusOr<AutoShardRewriter> AutoShardRewriter::ForServicePolicy(
    int policy, int64_t workers, int64_t index) {
  using enum AutoShardPolicy;
  // The second is DYNAMIC, under which the service deals the data out.
  constexpr std::array kPolicies = {kOff, kOff, kFile, kData, kAuto, kHint};
  if (policy >= 0 && policy < std::ssize(kPolicies))
    return AutoShardRewriter(kPolicies[policy], workers, index);
  return absl::InternalError(internal::Concat(
      "a service's sharding policy is from 0 to 5, got ", policy));
}

absl::StatusOr<Dataset> AutoShardRewriter::Apply(const Dataset& data) const {
  MF_ASSIGN_OR_RETURN(const internal::NodePtr root, data.node());
  const internal::Worker worker = {workers_, index_};
  MF_ASSIGN_OR_RETURN(internal::Sharded sharded,
                      AutoShard(root, policy_, worker));
  if (sharded.policy == AutoShardPolicy::kData) {
    MF_ASSIGN_OR_RETURN(
        sharded.root, internal::AppendOwnRows(sharded.root, worker, replicas_));
  }
  return Dataset(sharded.root);
}

}  // namespace mirrorfeed
