#include "cli/src/job.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "base/src/arithmetic.h"
#include "mirrorfeed/status_macros.h"

namespace mirrorfeed::cli {

using internal::kUnbounded;

absl::StatusOr<PipelineFile> LoadWithFlags(const Flags& flags) {
  MF_ASSIGN_OR_RETURN(PipelineFile file, LoadPipelineFile(flags.file));
  if (flags.threads) file.strategy.threads = *flags.threads;
  if (!flags.devices.empty()) file.strategy.devices = flags.devices;
  if (flags.path) file.feed.path = *flags.path;
  if (flags.time_limit) file.strategy.time_limit = *flags.time_limit;
  file.strategy.workers = flags.workers.value_or(kAuto);
  file.strategy.worker_index = flags.worker_index.value_or(0);
  if (flags.replicas) file.strategy.replicas = *flags.replicas;
  file.has_strategy |= flags.replicas || flags.workers || !flags.sweep.empty();
  if (!file.has_strategy) file.strategy.replicas = 1;
  return file;
}

FeedOptions FeedOptionsFor(const PipelineFile& file,
                           const MirroredStrategy& strategy) {
  FeedOptions options = file.feed;
  options.whole_elements = !file.has_strategy && strategy.workers() == 1;
  return options;
}

std::vector<std::pair<std::string, int64_t>> DrawnSeeds(
    const std::vector<Plan::Stage>& stages) {
  std::vector<std::pair<std::string, int64_t>> seeds;
  for (const Plan::Stage& stage : stages) {
    for (const auto& branch : stage.branches)
      std::ranges::copy(DrawnSeeds(branch), std::back_inserter(seeds));
    if (stage.drawn_seed) seeds.emplace_back(stage.name, *stage.drawn_seed);
  }
  return seeds;
}

absl::StatusOr<Job> Job::Start(const PipelineFile& file, const Flags& flags) {
  MF_ASSIGN_OR_RETURN(MirroredStrategy strategy,
                      MirroredStrategy::Create(file.strategy));
  MF_ASSIGN_OR_RETURN(StandIn model, StandIn::Create(strategy, flags));
  MF_ASSIGN_OR_RETURN(
      Feed feed,
      strategy.Distribute(file.data, FeedOptionsFor(file, strategy)));
  return Job(std::move(strategy), std::move(model), std::move(feed), file,
             flags);
}

Job::Job(MirroredStrategy strategy, StandIn model, Feed feed,
         const PipelineFile& file, const Flags& flags)
    : strategy_(std::move(strategy)),
      model_(std::move(model)),
      feed_(std::move(feed)),
      epochs_(flags.epochs),
      most_steps_(flags.steps.value_or(kUnbounded)) {
  const int64_t per_epoch =
      file.feed.steps_per_epoch.value_or(feed_.plan().steps_per_pass);
  const int64_t total = std::min(
      most_steps_, per_epoch < 0
                       ? kUnbounded
                       : internal::SaturatingMultiply(per_epoch, epochs_));
  if (total != kUnbounded) total_steps_ = total;
}

absl::Status Job::ForEachStep(
    const std::stop_token& stop,
    absl::FunctionRef<absl::Status(const Step&)> visit) {
  const std::stop_callback cancel(stop, [this] { feed_.Cancel(); });
  for (int64_t steps = 0; steps < most_steps_ && feed_.epoch() < epochs_;) {
    const Stopwatch wait;
    const absl::StatusOr<std::optional<Step>> next = feed_.Next();
    wait_seconds_ += wait.seconds();
    if (stop.stop_requested()) break;
    MF_RETURN_IF_ERROR(next.status());
    if (!next->has_value()) continue;
    MF_RETURN_IF_ERROR(visit(**next));
    MF_RETURN_IF_ERROR(model_.Step());
    ++steps;
  }
  return strategy_.Synchronize();
}

}  // namespace mirrorfeed::cli
