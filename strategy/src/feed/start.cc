#include "strategy/src/feed/start.h"

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "base/interface/access.h"
#include "base/interface/checksum.h"
#include "base/interface/errors.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/interface/graph/drawn_seeds.h"
#include "runtime/interface/graph/fingerprint.h"
#include "sharding/interface/names.h"
#include "strategy/src/feed/feed_position.h"
#include "strategy/src/feed/feed_state.h"
#include "strategy/src/feed/resume.h"
#include "strategy/src/plan/sequences.h"

namespace mirrorfeed::internal {
namespace {

constexpr std::string_view kFeeds = "the other workers' Distribute";

Dataset WithSavedSeeds(const Dataset& data, const FeedOptions& options,
                       const Worker& worker) {
  if (!options.start || !data.status().ok()) return data;
  return Dataset(WithDrawnSeeds(
      *data.node(), PartFor(*options.start, worker.index).identity->seeds));
}

// The first worker's, but under OFF, where equal seeds would give equal rows.
// There they are those of the `leader` of its replica.
absl::StatusOr<NodePtr> WithAgreedSeeds(const Dataset& data,
                                        const FeedOptions& options,
                                        int64_t leader, Channel& channel) {
  State own;
  if (data.status().ok()) WriteSeeds(SeedsDrawnBy(**data.node()), own);
  MF_ASSIGN_OR_RETURN(
      const std::vector<std::string> all,
      channel.Gather(data.status().ok()
                         ? absl::StatusOr<std::string>(own.bytes())
                         : data.status(),
                     kFeeds));
  const bool follows_state =
      options.auto_shard == AutoShardPolicy::kAuto && options.start;
  const bool is_off =
      (follows_state ? PolicyOf(*options.start) : options.auto_shard) ==
      AutoShardPolicy::kOff;
  if (is_off && leader == channel.rank()) return data.node();
  StateReader first(all[is_off ? leader : 0]);
  return WithDrawnSeeds(*data.node(), ReadSeeds(first));
}

// A plan that is ready to run, and where it begins.
struct PlannedFeed {
  PhysicalPlan plan;
  Checkpoint start;
};

absl::StatusOr<PlannedFeed> BuildToRun(
    const absl::StatusOr<Resumed>& resumed, const FeedOptions& options,
    const std::shared_ptr<const StrategyState>& strategy,
    PhysicalPlan::Input input) {
  MF_RETURN_IF_ERROR(resumed.status());
  const auto& [data, converted] = *resumed;
  MF_ASSIGN_OR_RETURN(PhysicalPlan plan,
                      PhysicalPlan::Build(data, options, strategy, input));
  MF_RETURN_IF_ERROR(CheckNoHint(*plan.steps));
  plan.identity =
      std::make_shared<const FeedIdentity>(IdentityOf(**data.node(), plan));
  MF_ASSIGN_OR_RETURN(Checkpoint start,
                      options.start && !converted
                          ? CheckpointFor(*options.start, plan)
                          : converted.value_or(Checkpoint()));
  return PlannedFeed{std::move(plan), std::move(start)};
}

// What must be alike on all workers.
absl::StatusOr<Fingerprint> FactsToCompare(
    const Dataset& data, const absl::StatusOr<PlannedFeed>& planned) {
  MF_RETURN_IF_ERROR(planned.status());
  const auto& [plan, start] = *planned;
  const FeedOptions& options = plan.options;
  const AutoShardPolicy policy = plan.summary.sharding.policy;
  // Under OFF each may have data of its own.
  Fingerprint facts;
  if (policy != AutoShardPolicy::kOff || plan.has_one_order()) {
    facts.AddDataset(**data.node(), *plan.files);
    State samples;
    plan.identity->samples.Write(samples);
    facts.Add("the checksum of some of the files' bytes",
              ChecksumText(Checksum(samples.bytes())));
  }
  facts.Add("the policy", std::string(AutoShardPolicyName(policy)));
  facts.Add("the start", Concat("epoch ", start.epoch, ", step ", start.step));
  AddStepsPerEpoch(options.steps_per_epoch, facts);
  facts.Add("remainder", std::string(RemainderName(options.remainder)));
  for (const auto& [function, field] : options.per_replica)
    facts.Add("a per-replica function",
              Concat(function.def()->name, function.def()->constants, " on ",
                     field.value_or("all")));
  for (const auto& [field, sharding] : options.shardings)
    facts.Add("a sharding", Concat(field, ": ", sharding));
  AddSequenceFacts(options, facts);
  return facts;
}

absl::StatusOr<Feed> Run(const Resumed& resumed, PlannedFeed planned,
                         PhysicalPlan::Input input,
                         std::unique_ptr<Channel> channel) {
  PhysicalPlan& plan = planned.plan;
  const std::shared_ptr<const StrategyState> strategy = plan.strategy;
  FeedOptions frugal = plan.options;
  frugal.resident_budget = 0;
  const bool can_fall_back =
      frugal.path == Path::kAuto && plan.has_resident_source();
  auto state = CatchExceptions([&] {
    return FeedState::Start(std::move(plan), planned.start, channel);
  });
  if (state.ok()) return Access::Make<Feed>(*std::move(state));
  if (!can_fall_back || !absl::IsResourceExhausted(state.status()))
    return strategy->FailCluster(state.status());
  MF_ASSIGN_OR_RETURN(PlannedFeed staged,
                      BuildToRun(resumed, frugal, strategy, input));
  return Run(resumed, std::move(staged), input, std::move(channel));
}

}  // namespace

absl::StatusOr<Feed> StartFeed(
    const Dataset& data, const FeedOptions& options,
    const std::shared_ptr<const StrategyState>& strategy,
    PhysicalPlan::Input input) {
  MF_RETURN_IF_ERROR(strategy->abort_signal.status());
  const Dataset seeded = WithSavedSeeds(data, options, strategy->data_worker());
  Channel* const control =
      strategy->cluster != nullptr ? &strategy->cluster->control() : nullptr;
  MF_ASSIGN_OR_RETURN(
      NodePtr root,
      control != nullptr
          ? WithAgreedSeeds(seeded, options, strategy->grid.leader, *control)
          : seeded.node());
  const Dataset agreed(std::move(root));
  const absl::StatusOr<Resumed> resumed =
      Resume(agreed, options, strategy, input);
  absl::StatusOr<PlannedFeed> planned =
      BuildToRun(resumed, options, strategy, input);
  MF_RETURN_IF_ERROR(
      control != nullptr
          ? control->Compare(FactsToCompare(agreed, planned), kFeeds)
          : planned.status());
  std::unique_ptr<Channel> channel;
  if (control != nullptr && planned->plan.summary.sharding.is_in_lockstep) {
    MF_ASSIGN_OR_RETURN(channel, control->Duplicate(kFeeds));
  }
  return Run(*resumed, *std::move(planned), input, std::move(channel));
}

}  // namespace mirrorfeed::internal
