#include "strategy/src/collectives/collectives.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "base/interface/errors.h"
#include "base/interface/mutex.h"
#include "mirrorfeed/status_macros.h"
#include "strategy/src/strategy_state.h"

namespace mirrorfeed::internal {

Collectives::Collectives(const StrategyState& strategy) : strategy_(strategy) {
  for (int core = 0; core < strategy.cores; ++core)
    groups_.push_back(std::make_unique<CollectiveGroup>(strategy, core));
}

absl::Status Collectives::Adopt(std::span<ncclComm* const> communicators) {
  const MutexLock lock(mutex_);
  size_t needed = 0;
  for (const auto& group : groups_) needed += group->device_count();
  if (communicators.size() != needed ||
      std::ranges::count(communicators, nullptr) > 0)
    return InvalidArgument(
        "there must be an NCCL communicator for each of the ", needed,
        " devices, got ",
        communicators.size() - std::ranges::count(communicators, nullptr));
  for (const auto& group : groups_) {
    MF_RETURN_IF_ERROR(
        group->Adopt(communicators.first(group->device_count())));
    communicators = communicators.subspan(group->device_count());
  }
  has_communicators_ = true;
  return absl::OkStatus();
}

absl::Status Collectives::Run(
    absl::FunctionRef<absl::Status(CollectiveGroup&, int)> call) {
  const MutexLock lock(mutex_);
  if (const ParallelRanks& ranks = strategy_.grid.ranks;
      ranks.tensor.size > 1 || ranks.pipeline.size > 1) {
    return FailedPrecondition(
        "a collective spans all workers, but tensor and pipeline ranks hold "
        "different parts of the model; use the trainer's own groups");
  }
  if (strategy_.worker.count > 1 && strategy_.cluster == nullptr &&
      !has_communicators_) {
    return FailedPrecondition("this worker cannot reach the other ",
                              strategy_.worker.count - 1,
                              " for a collective; start them with mpirun, or "
                              "give StrategyOptions::communicators");
  }
  MF_RETURN_IF_ERROR(strategy_.abort_signal.status());
  for (const auto& group : groups_)
    MF_RETURN_IF_ERROR(group->CheckNotCaptured());
  absl::Status status;
  for (int core = 0; core < strategy_.cores && status.ok(); ++core) {
    CollectiveGroup& group = *groups_[core];
    status = CatchExceptions([&] { return call(group, core); });
  }
  status.Update(strategy_.SettleOnHost());
  return strategy_.abort_signal.Raise(status);
}

}  // namespace mirrorfeed::internal
