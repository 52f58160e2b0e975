#include "strategy/src/delivery/uploader.h"

#include <algorithm>
#include <cassert>
#include <span>
#include <utility>

#include "base/interface/errors.h"
#include "base/interface/trace_scope.h"
#include "mirrorfeed/status_macros.h"

namespace mirrorfeed::internal {

absl::StatusOr<std::vector<Uploader>> Uploader::CreateAll(
    const PhysicalPlan& plan) {
  const StrategyState& strategy = *plan.strategy;
  // By device group, then field.
  std::vector<std::vector<std::unique_ptr<Launcher>>> launchers(
      strategy.groups.size());
  std::vector<FeedDevice> devices;
  for (size_t group = 0; group < strategy.groups.size(); ++group) {
    MF_ASSIGN_OR_RETURN(auto stream,
                        strategy.groups[group].device->CreateStream());
    devices.emplace_back(strategy, group,
                         plan.budgets.AllocatorFor(strategy, group),
                         std::move(stream));
    launchers[group].resize(plan.routes.size());
  }
  for (size_t field = 0; field < plan.routes.size(); ++field) {
    MF_ASSIGN_OR_RETURN(
        DeliveryPath::Launchers started,
        plan.routes[field].path->Start(plan.properties(), devices));
    assert(started.empty() || started.size() == devices.size());
    for (size_t group = 0; group < started.size(); ++group)
      launchers[group][field] = std::move(started[group]);
  }
  std::vector<Uploader> uploaders;
  for (size_t group = 0; group < devices.size(); ++group)
    uploaders.push_back(
        Uploader(plan, std::move(launchers[group]), std::move(devices[group])));
  return uploaders;
}

Uploader::Uploader(const PhysicalPlan& plan,
                   std::vector<std::unique_ptr<Launcher>> launchers,
                   FeedDevice device)
    : launchers_(std::move(launchers)), device_(std::move(device)) {
  for (size_t field = 0; field < launchers_.size(); ++field) {
    if (!HasLauncher(field)) continue;
    const bool is_operator =
        plan.routes[field].traits().device_operator != nullptr;
    (is_operator ? operator_fields_ : kernel_fields_).push_back(field);
  }
}

absl::Status Uploader::Send(Slot& slot) {
  if (!slot.Sends(device_.group())) return absl::OkStatus();
  const TraceScope sending(Meter::kSending);
  absl::Status status = CatchExceptions([&] { return Enqueue(slot); });
  // With no event to guard what was queued, it has to finish now.
  if (!status.ok()) device_.stream().Synchronize().IgnoreError();
  return status;
}

absl::Status Uploader::Enqueue(Slot& slot) {
  SlotMemory& memory = slot.groups[device_.group()];
  Stream& stream = device_.stream();
  MF_RETURN_IF_ERROR(RunLaunchers(&Launcher::Prepare, kernel_fields_, slot));
  MF_RETURN_IF_ERROR(RunLaunchers(&Launcher::Prepare, operator_fields_, slot));
  for (const int replica_core : device_.replica_cores()) {
    MF_RETURN_IF_ERROR(stream.Wait(*slot.released[replica_core]));
  }
  const double weight = TimerWeight(std::ssize(slot.steps));
  if (weight > 0) MF_RETURN_IF_ERROR(memory.timer->Start(stream));
  MF_RETURN_IF_ERROR(memory.buffers.CopyToDevice(stream));
  MF_RETURN_IF_ERROR(memory.second_pass_buffers.CopyToDevice(stream));
  MF_RETURN_IF_ERROR(RunLaunchers(&Launcher::Enqueue, kernel_fields_, slot));
  if (weight > 0) MF_RETURN_IF_ERROR(memory.timer->Stop(stream));
  if (!operator_fields_.empty()) MF_RETURN_IF_ERROR(EnqueueOperators(slot));
  MF_RETURN_IF_ERROR(stream.Record(*memory.ready));
  memory.sent = {
      memory.buffers.used().staged + memory.second_pass_buffers.used().staged,
      weight};
  return absl::OkStatus();
}

// Timing takes three calls, and drains the stream twice. So of slots that come
// quickly, only a sample is timed.
double Uploader::TimerWeight(int64_t steps) {
  constexpr int64_t kSlotsPerSample = 8;
  constexpr std::chrono::milliseconds kSlowSlot{2};
  const Clock::time_point now = Clock::now();
  const bool is_slow = now - std::exchange(last_send_, now) > kSlowSlot;
  steps = std::max<int64_t>(steps, 1);
  untimed_steps_ += steps;
  if (++untimed_slots_ < kSlotsPerSample && !is_slow) return 0;
  untimed_slots_ = 0;
  return static_cast<double>(std::exchange(untimed_steps_, 0)) / steps;
}

// They are timed apart from the copies, because an operator may also work on
// the host while the stream stands idle.
absl::Status Uploader::EnqueueOperators(Slot& slot) const {
  std::unique_ptr<Timer>& timer = slot.groups[device_.group()].decoding_timer;
  if (timer == nullptr) {
    MF_ASSIGN_OR_RETURN(timer, device_.allocator().device().CreateTimer());
  }
  MF_RETURN_IF_ERROR(timer->Start(device_.stream()));
  MF_RETURN_IF_ERROR(RunLaunchers(&Launcher::Enqueue, operator_fields_, slot));
  return timer->Stop(device_.stream());
}

absl::Status Uploader::RunLaunchers(Phase phase,
                                    const std::vector<size_t>& fields,
                                    Slot& slot) const {
  const size_t group = device_.group();
  SlotMemory& memory = slot.groups[group];
  for (const size_t field : fields) {
    // Steps from a failure on have not been written.
    const std::vector<PlacedShare>& shares = memory.shares[field];
    const auto end = std::ranges::lower_bound(shares, slot.StepsFor(group), {},
                                              &PlacedShare::step);
    FieldWork work = {
        {shares.begin(), end}, memory.buffers, slot.rows, memory.source_rows};
    MF_RETURN_IF_ERROR((*launchers_[field].*phase)(work));
    if (work.failure)
      slot.FailOn(group, work.failure->step, std::move(work.failure->error));
  }
  return absl::OkStatus();
}

}  // namespace mirrorfeed::internal
