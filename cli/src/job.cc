#include "cli/src/job.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <iostream>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "base/interface/arithmetic.h"
#include "base/interface/errors.h"
#include "base/interface/whole_file.h"
#include "cli/src/load.h"
#include "cli/src/worker_files.h"
#include "mirrorfeed/status_macros.h"

namespace mirrorfeed::cli {

using internal::kUnbounded;

namespace {

absl::Status GoToStep(std::optional<int64_t> epoch, int64_t step, Feed& feed) {
  const Position start = feed.position();
  if (epoch.value_or(start.epoch()) == start.epoch() && step >= start.step())
    return feed.Skip(step - start.step());
  // The run may have had other batch sizes or weights before its state.
  if (start.epoch() > 0 || start.step() > 0)
    return internal::InvalidArgument(
        "the state is at step ", start.step(), " of epoch ", start.epoch(),
        ", so only a later step of that epoch can follow from it");
  MF_RETURN_IF_ERROR(feed.Reset(epoch.value_or(0)));
  return feed.Skip(step);
}

}  // namespace

absl::StatusOr<Job> Job::Start(PipelineFile& file, const Flags& flags) {
  for (const std::string& path : {flags.save_state, flags.trace}) {
    if (path.empty()) continue;
    MF_RETURN_IF_ERROR(internal::Annotate(path, internal::CheckWritable(path)));
  }
  MF_ASSIGN_OR_RETURN(MirroredStrategy strategy,
                      MirroredStrategy::Create(file.strategy));
  if (!flags.restore_state.empty() && !file.feed.start) {
    MF_ASSIGN_OR_RETURN(file.feed.start,
                        LoadStateOfWorker(flags.restore_state, file, strategy));
  }
  MF_ASSIGN_OR_RETURN(StandIn model, StandIn::Create(strategy, flags));
  MF_ASSIGN_OR_RETURN(
      Feed feed,
      strategy.Distribute(file.data, FeedOptionsFor(file, strategy)));
  if (flags.step)
    MF_RETURN_IF_ERROR(GoToStep(flags.in_epoch, *flags.step, feed));
  // Scripts get them from `explain --json`.
  if (isatty(STDERR_FILENO) != 0 && strategy.worker_index() == 0) {
    for (const std::string& warning : feed.plan().warnings)
      std::cerr << "warning: " << warning << '\n';
  }
  return Job(std::move(strategy), std::move(model), std::move(feed), file,
             flags);
}

Job::Job(MirroredStrategy strategy, StandIn model, Feed feed,
         const PipelineFile& file, const Flags& flags)
    : strategy_(std::move(strategy)),
      model_(std::move(model)),
      feed_(std::move(feed)),
      save_state_(flags.save_state),
      save_every_(flags.save_every.value_or(kUnbounded)),
      epochs_(flags.step ? std::max(flags.epochs, feed_.epoch() + 1)
                         : flags.epochs),
      max_steps_(flags.steps.value_or(flags.step ? 1 : kUnbounded)),
      missing_step_(flags.step) {
  const int64_t per_epoch =
      file.feed.steps_per_epoch.value_or(feed_.plan().steps_per_pass);
  const Position start = feed_.position();
  const int64_t left =
      per_epoch < 0
          ? kUnbounded
          : internal::SaturatingMultiply(
                per_epoch, std::max<int64_t>(epochs_ - start.epoch(), 0));
  const int64_t total = std::min(
      max_steps_,
      left == kUnbounded ? left : std::max<int64_t>(left - start.step(), 0));
  if (total != kUnbounded) total_steps_ = total;
}

absl::Status Job::ForEachStep(
    Interrupt& interrupt, absl::FunctionRef<absl::Status(const Step&)> visit) {
  // The others of a cluster may be a step ahead, so its workers go on until all
  // have agreed.
  const std::stop_token stop = interrupt.token();
  const bool is_cluster = strategy_.in_cluster();
  const std::stop_callback cancel(is_cluster ? std::stop_token() : stop,
                                  [this] { feed_.Cancel(); });
  for (int64_t steps = 0; steps < max_steps_ && feed_.epoch() < epochs_;) {
    const Stopwatch wait;
    const absl::StatusOr<std::optional<Step>> next = feed_.Next();
    wait_seconds_ += wait.seconds();
    if (!next.ok()) {
      if (is_cluster) return next.status();
      absl::Status status =
          stop.stop_requested() ? strategy_.Synchronize() : next.status();
      status.Update(SaveState());
      return status;
    }
    if (!next->has_value() && missing_step_) break;
    if (!next->has_value()) continue;
    missing_step_.reset();
    MF_RETURN_IF_ERROR(visit(**next));
    MF_RETURN_IF_ERROR(model_.Step());
    if (++steps % save_every_ == 0) MF_RETURN_IF_ERROR(SaveState());
    if (!is_cluster || steps == max_steps_) continue;
    MF_ASSIGN_OR_RETURN(const bool stops,
                        strategy_.AgreeToStop(stop.stop_requested()));
    if (!stops) continue;
    interrupt.StopWithOthers();
    break;
  }
  MF_RETURN_IF_ERROR(strategy_.Synchronize());
  return SaveState();
}

absl::Status Job::CheckFoundStep() const {
  return missing_step_ && max_steps_ > 0
             ? internal::InvalidArgument("there is no step ", *missing_step_,
                                         "; the epoch ends before it")
             : absl::OkStatus();
}

absl::Status Job::SaveState() {
  if (save_state_.empty()) return absl::OkStatus();
  // A step counts as delivered only once what was printed of it is out.
  if (!std::cout.flush())
    return absl::ErrnoToStatus(errno, "cannot write the output");
  if (!std::exchange(has_saved_, true))
    MF_RETURN_IF_ERROR(RemoveStaleStates(save_state_, plan().sharding));
  if (!strategy_.in_cluster())
    return SaveStateOfWorker(feed_.position(), save_state_, plan().sharding);
  // All have delivered the step before it is saved. And none ends before that,
  // since the launcher would then end the rest.
  MF_RETURN_IF_ERROR(strategy_.Barrier());
  MF_ASSIGN_OR_RETURN(const Position position,
                      strategy_.GatherPosition(feed_.position()));
  if (strategy_.worker_index() == 0)
    MF_RETURN_IF_ERROR(position.Save(save_state_));
  return strategy_.Barrier();
}

}  // namespace mirrorfeed::cli
