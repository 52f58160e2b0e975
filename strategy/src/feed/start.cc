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
#include "strategy/src/checkpoint/position.h"
#include "strategy/src/feed/feed_state.h"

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
absl::StatusOr<NodePtr> WithAgreedSeeds(const Dataset& data,
                                        const FeedOptions& options,
                                        Channel& channel) {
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
  if ((follows_state ? PolicyOf(*options.start) : options.auto_shard) ==
      AutoShardPolicy::kOff)
    return data.node();
  StateReader first(all[0]);
  return WithDrawnSeeds(*data.node(), ReadSeeds(first));
}

absl::StatusOr<Bookmark> StartOf(const Blueprint& blueprint) {
  const std::optional<Position>& start = blueprint.options.start;
  return start ? BookmarkFor(*start, blueprint) : Bookmark();
}

absl::StatusOr<Blueprint> DrawToRun(const Dataset& data,
                                    const FeedOptions& options,
                                    const std::shared_ptr<const Mirror>& mirror,
                                    Blueprint::Input input) {
  MF_ASSIGN_OR_RETURN(Blueprint blueprint,
                      Blueprint::Draw(data, options, mirror, input));
  MF_RETURN_IF_ERROR(CheckNoHint(*blueprint.steps));
  blueprint.identity = std::make_shared<const FeedIdentity>(
      FeedIdentity::Of(**data.node(), blueprint));
  MF_RETURN_IF_ERROR(StartOf(blueprint).status());
  return blueprint;
}

// What must be alike on all workers.
absl::StatusOr<Fingerprint> TermsOf(
    const Dataset& data, const absl::StatusOr<Blueprint>& blueprint) {
  MF_RETURN_IF_ERROR(blueprint.status());
  const FeedOptions& options = blueprint->options;
  const AutoShardPolicy policy = blueprint->plan.sharding.policy;
  // Under OFF each may have data of its own.
  Fingerprint terms;
  if (policy != AutoShardPolicy::kOff) {
    terms.AddDataset(**data.node(), *blueprint->files);
    State samples;
    blueprint->identity->samples.Write(samples);
    terms.Add("the checksum of some of the files' bytes",
              ChecksumText(Checksum(samples.bytes())));
  }
  terms.Add("the policy", std::string(AutoShardPolicyName(policy)));
  MF_ASSIGN_OR_RETURN(const Bookmark start, StartOf(*blueprint));
  terms.Add("the start", Concat("epoch ", start.epoch, ", step ", start.step));
  AddStepsPerEpoch(options.steps_per_epoch, terms);
  terms.Add("remainder", std::string(RemainderName(options.remainder)));
  for (const auto& [function, field] : options.per_replica)
    terms.Add("a per-replica function",
              Concat(function.def()->name, function.def()->constants, " on ",
                     field.value_or("all")));
  for (const auto& [field, sharding] : options.shardings)
    terms.Add("a sharding", Concat(field, ": ", sharding));
  return terms;
}

absl::StatusOr<Feed> Run(const Dataset& data, Blueprint blueprint,
                         Blueprint::Input input,
                         std::unique_ptr<Channel> channel) {
  const std::shared_ptr<const Mirror> mirror = blueprint.mirror;
  FeedOptions frugal = blueprint.options;
  frugal.resident_budget = 0;
  const bool can_fall_back =
      frugal.path == Path::kAuto && blueprint.has_resident_source();
  MF_ASSIGN_OR_RETURN(const Bookmark start, StartOf(blueprint));
  auto state = CatchExceptions(
      [&] { return FeedState::Start(std::move(blueprint), start, channel); });
  if (state.ok()) return Access::Make<Feed>(*std::move(state));
  if (!can_fall_back || !absl::IsResourceExhausted(state.status()))
    return mirror->FailCluster(state.status());
  MF_ASSIGN_OR_RETURN(Blueprint staged, DrawToRun(data, frugal, mirror, input));
  return Run(data, std::move(staged), input, std::move(channel));
}

}  // namespace

absl::StatusOr<Feed> StartFeed(const Dataset& data, const FeedOptions& options,
                               const std::shared_ptr<const Mirror>& mirror,
                               Blueprint::Input input) {
  MF_RETURN_IF_ERROR(mirror->alarm.status());
  const Dataset resumed = WithSavedSeeds(data, options, mirror->worker);
  Channel* const control =
      mirror->cluster != nullptr ? &mirror->cluster->control() : nullptr;
  MF_ASSIGN_OR_RETURN(NodePtr root,
                      control != nullptr
                          ? WithAgreedSeeds(resumed, options, *control)
                          : resumed.node());
  const Dataset agreed(std::move(root));
  absl::StatusOr<Blueprint> blueprint =
      DrawToRun(agreed, options, mirror, input);
  MF_RETURN_IF_ERROR(control != nullptr
                         ? control->Compare(TermsOf(agreed, blueprint), kFeeds)
                         : blueprint.status());
  std::unique_ptr<Channel> channel;
  if (control != nullptr && !blueprint->has_one_order()) {
    MF_ASSIGN_OR_RETURN(channel, control->Duplicate(kFeeds));
  }
  return Run(agreed, *std::move(blueprint), input, std::move(channel));
}

}  // namespace mirrorfeed::internal
