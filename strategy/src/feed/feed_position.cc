#include "strategy/src/feed/feed_position.h"

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "base/interface/errors.h"
#include "runtime/interface/stages/map.h"
#include "sharding/interface/names.h"
#include "strategy/src/plan/physical_plan.h"

namespace mirrorfeed::internal {
namespace {

// Over all nodes, those of inner pipelines too.
int64_t SumOverNodes(const Node& root, int64_t (*count)(const Node&)) {
  int64_t sum = 0;
  ForEachNode(root, [&](const Node& node) {
    sum += count(node);
    if (const NodePtr example = node.inner_example())
      sum += SumOverNodes(*example, count);
  });
  return sum;
}

// Of all rewrites, only field_pruning changes what cursors save: where it
// removes one of these two.
int64_t RandomMapsOf(const Node& node) {
  const std::vector<MapStep>* const steps = node.stage()->map_steps();
  return steps != nullptr
             ? static_cast<int64_t>(steps->front().function->key_count())
             : 0;
}

int64_t LookaheadsOf(const Node& node) {
  return node.traits().looks_ahead ? 1 : 0;
}

}  // namespace

void AddStepsPerEpoch(std::optional<int64_t> steps, Fingerprint& facts) {
  facts.Add("steps_per_epoch", steps ? Concat(*steps) : "not set");
}

FeedIdentity IdentityOf(const Node& original, const PhysicalPlan& plan) {
  const Plan::Sharding& sharding = plan.summary.sharding;
  const FeedOptions& options = plan.options;
  const bool is_shared =
      plan.has_one_order() && sharding.policy != AutoShardPolicy::kHint;
  FeedIdentity identity = {is_shared ? -1 : sharding.ranks.data.rank,
                           SeedsDrawnBy(original)};
  Fingerprint& facts = identity.fingerprint;
  facts.Add(std::string(kShardingFact),
            is_shared ? "DATA or none"
                      : Concat(AutoShardPolicyName(sharding.policy), " among ",
                               sharding.ranks.data.size));
  facts.Add("the worker", is_shared ? "any" : Concat(identity.worker));
  AddStepsPerEpoch(options.steps_per_epoch, facts);
  facts.Add("the remainder",
            options.remainder == Remainder::kDrop ? "dropped" : "kept");
  facts.AddDataset(original, *plan.files);
  identity.samples = SourceSamples::Of(original, *plan.files);
  facts.Add("the number of random maps left by field_pruning",
            Concat(SumOverNodes(*plan.steps, RandomMapsOf)));
  identity.lookaheads = SumOverNodes(*plan.steps, LookaheadsOf);
  return identity;
}

Position MakePosition(const PhysicalPlan& plan, Checkpoint checkpoint) {
  return Position(std::make_shared<const Position::Parts>(
      1, FeedPosition{plan.identity, std::move(checkpoint)}));
}

absl::StatusOr<Checkpoint> CheckpointFor(const Position& position,
                                         const PhysicalPlan& plan) {
  const FeedIdentity& own = *plan.identity;
  const FeedPosition& part = PartFor(position, own.worker);
  const std::optional<std::string> difference = own.fingerprint.Difference(
      part.identity->fingerprint, "here", "in the state");
  const std::optional<std::string> change =
      own.samples.Difference(part.identity->samples);
  if (!difference && part.identity->lookaheads &&
      part.identity->lookaheads != own.lookaheads) {
    return InvalidArgument(
        "the state was saved with the rewrite field_pruning set otherwise, "
        "which "
        "changes what an unbatch saves; set `optimize` as it was then");
  }
  if (!difference && !change) return part.checkpoint;
  // The state may well be good, so nobody should take it for a mistake.
  if (difference && !own.fingerprint.is_complete())
    return absl::UnavailableError("the state cannot be checked now: " +
                                  *difference);
  if (!difference)
    return InvalidArgument("the state is of other data: ", *change);
  std::string advice;
  if (change && (difference->starts_with("the size of the files") ||
                 difference->starts_with("the data of"))) {
    advice = "; " + *change;
  } else if (difference->starts_with(kShardingFact)) {
    advice =
        "; only under DATA may the number of workers change, since otherwise "
        "each has rows of its own";
  } else if (own.seeds != part.identity->seeds && !own.seeds.empty() &&
             !plan.options.start) {
    advice = "; FeedOptions::start takes over the seeds that were drawn";
  } else if (!plan.options.start &&
             (difference->find("Batch(") != std::string::npos ||
              difference->find("Blend(") != std::string::npos)) {
    advice = "; only FeedOptions::start may change a batch size or weights";
  }
  return InvalidArgument("the state is of another feed: ", *difference, advice);
}

}  // namespace mirrorfeed::internal
