#include "strategy/src/delivery/publisher.h"

#include <algorithm>
#include <cassert>
#include <functional>
#include <utility>

#include "base/interface/errors.h"
#include "base/interface/thread_name.h"
#include "base/interface/trace_scope.h"
#include "mirrorfeed/status_macros.h"
#include "strategy/src/delivery/loss_tokens.h"
#include "strategy/src/delivery/second_pass.h"

namespace mirrorfeed::internal {

Publisher::Publisher(Ring& ring, std::span<Uploader> uploaders)
    : ring_(ring), plan_(ring.plan()), uploaders_(uploaders) {
  for (size_t group = 0; group < uploaders.size() && plan_.sends_to_devices();
       ++group) {
    submit_threads_.push_back(std::make_unique<SlotThread>(
        kSubmitThread, ring, *ring.strategy().groups[group].device,
        std::bind_front(&Publisher::Submit, this, group)));
  }
  if (plan_.has_second_pass())
    finish_thread_.emplace(kFinishThread, ring, ring.strategy().DeviceOf(0),
                           std::bind_front(&Publisher::Finish, this));
}

void Publisher::Restart(std::stop_token stop) {
  const MutexLock lock(mutex_);
  assert(entries_.empty());
  stop_ = std::move(stop);
  has_failed_ = false;
}

void Publisher::Add(Slot& slot, int conditions, Clock::time_point start) {
  const MutexLock lock(mutex_);
  entries_.push_back({&slot, conditions, start, submit_threads_.size()});
}

void Publisher::MarkReady(Slot& slot) {
  {
    const MutexLock lock(mutex_);
    const auto entry = std::ranges::find(entries_, &slot, &Entry::slot);
    assert(entry != entries_.end() && entry->conditions > 0);
    --entry->conditions;
    if (std::exchange(is_starting_, true)) return;
  }
  Resume();
}

bool Publisher::TryPause() {
  const MutexLock lock(mutex_);
  return !std::exchange(is_starting_, true);
}

void Publisher::Resume() {
  while (Slot* const next = NextToFinish()) {
    if (finish_thread_) {
      finish_thread_->Push(*next);
    } else {
      Finish(*next);
    }
  }
}

void Publisher::AwaitAll() {
  const TraceScope waiting(Meter::kAwaitingThreads);
  const MutexLock lock(mutex_);
  while (!entries_.empty() || is_starting_) is_idle_.Wait(mutex_);
}

int64_t Publisher::pending() const {
  const MutexLock lock(mutex_);
  return std::ssize(entries_);
}

std::optional<Publisher::Measurement> Publisher::TakeMeasurement() {
  const MutexLock lock(mutex_);
  return std::exchange(measurement_, std::nullopt);
}

Slot* Publisher::NextToFinish() {
  const MutexLock lock(mutex_);
  if (started_ < entries_.size() && entries_[started_].conditions == 0)
    return entries_[started_++].slot;
  is_starting_ = false;
  if (entries_.empty()) is_idle_.NotifyAll();
  return nullptr;
}

void Publisher::Finish(Slot& slot) {
  absl::Status status = CatchExceptions([&] {
    if (const auto failures = slot.fill.Finish(); !failures.empty())
      slot.EndAt(failures[0].label, failures[0].error);
    // After all reads. A change may also be the cause of any failure.
    MF_RETURN_IF_ERROR(plan_.files->CheckMapped(
        std::bind_front(&Executor::Run, ring_.strategy().executor.get())));
    if (is_stopped()) return absl::OkStatus();
    slot.MoveSharesApart();
    if (plan_.loss_field && !plan_.exchanges_loss_tokens())
      CountLossTokens(plan_, std::ssize(slot.steps), slot);
    return RunSecondPass(plan_, slot);
  });
  if (!status.ok()) slot.EndAt(0, std::move(status));
  if (submit_threads_.empty()) return Publish(slot);
  for (const auto& thread : submit_threads_) thread->Push(slot);
}

// Each device takes the slots in order, so the last to finish one does too.
void Publisher::Submit(size_t group, Slot& slot) {
  if (!is_stopped()) {
    if (absl::Status status = uploaders_[group].Send(slot); !status.ok())
      slot.FailOn(group, 0, std::move(status));
  }
  {
    const MutexLock lock(mutex_);
    const auto entry = std::ranges::find(entries_, &slot, &Entry::slot);
    if (--entry->devices > 0) return;
  }
  Publish(slot);
}

void Publisher::Publish(Slot& slot) {
  slot.EndAtDeviceFailures();
  Measurement measurement = {.steps = std::ssize(slot.steps),
                             .bytes = slot.VaryingBytes(plan_)};
  if (!plan_.has_views) slot.DropSources();
  if (!slot.range.error.ok()) has_failed_ = true;

  {
    // Under the lock, so that AwaitAll cannot return before the ring has it.
    const MutexLock lock(mutex_);
    assert(entries_.front().slot == &slot && started_ > 0);
    measurement.time = Clock::now() - entries_.front().start;
    // A slot that only ends an epoch says nothing of the next one's cost.
    if (measurement.steps > 0) measurement_ = measurement;
    entries_.pop_front();
    --started_;
    if (stop_.stop_requested()) {
      ring_.Recycle(slot);
    } else {
      ring_.Publish(slot);
    }
    if (entries_.empty()) is_idle_.NotifyAll();
  }
  ring_.WakeTrainer();
}

bool Publisher::is_stopped() const {
  const MutexLock lock(mutex_);
  return stop_.stop_requested();
}

}  // namespace mirrorfeed::internal
