#include "strategy/src/collectives/collectives.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <span>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "base/interface/errors.h"
#include "mirrorfeed/status_macros.h"
#include "strategy/interface/strategy_state.h"

namespace mirrorfeed::internal {

Collectives::Collectives(const Mirror& mirror) : mirror_(mirror) {
  for (int core = 0; core < mirror.cores; ++core)
    teams_.push_back(std::make_unique<Team>(mirror, core));
}

absl::Status Collectives::Adopt(std::span<ncclComm* const> communicators) {
  size_t needed = 0;
  for (const auto& team : teams_) needed += team->device_count();
  if (communicators.size() != needed ||
      std::ranges::count(communicators, nullptr) > 0)
    return InvalidArgument(
        "there must be an NCCL communicator for each of the ", needed,
        " devices, got ",
        communicators.size() - std::ranges::count(communicators, nullptr));
  for (const auto& team : teams_) {
    MF_RETURN_IF_ERROR(team->Adopt(communicators.first(team->device_count())));
    communicators = communicators.subspan(team->device_count());
  }
  has_communicators_ = true;
  return absl::OkStatus();
}

absl::Status Collectives::Run(
    absl::FunctionRef<absl::Status(Team&, int)> call) {
  if (mirror_.worker.count > 1 && mirror_.cluster == nullptr &&
      !has_communicators_) {
    return FailedPrecondition("this worker cannot reach the other ",
                              mirror_.worker.count - 1,
                              " for a collective; start them with mpirun, or "
                              "give StrategyOptions::communicators");
  }
  const std::lock_guard lock(mutex_);
  MF_RETURN_IF_ERROR(mirror_.alarm.status());
  for (const auto& team : teams_) MF_RETURN_IF_ERROR(team->CheckNotCaptured());
  absl::Status status;
  for (int core = 0; core < mirror_.cores && status.ok(); ++core)
    status = CatchExceptions([&] { return call(*teams_[core], core); });
  status.Update(mirror_.SettleOnHost());
  return mirror_.alarm.Raise(status);
}

}  // namespace mirrorfeed::internal
