#include "strategy/src/delivery/ring.h"

#include <sys/resource.h>

#include <algorithm>
#include <bit>
#include <cassert>
#include <set>
#include <string>

#include "absl/strings/str_join.h"
#include "base/interface/errors.h"
#include "base/interface/mutex.h"
#include "base/interface/trace_scope.h"
#include "mirrorfeed/status_macros.h"

namespace mirrorfeed::internal {

absl::StatusOr<std::shared_ptr<Ring>> Ring::Create(PhysicalPlan plan) {
  auto ring = MakeSharedInProcess<Ring>(std::move(plan));
  for (int64_t i = 0; i < ring->plan_.summary.slots; ++i) {
    MF_RETURN_IF_ERROR(ring->AddSlot());
  }
  return ring;
}

Ring::Ring(PhysicalPlan plan)
    : plan_(std::move(plan)),
      on_abort_(strategy().abort_signal.token(),
                [this] { Fail(strategy().abort_signal.status()); }) {
  counters_.links.resize(strategy().groups.size());
  counters_.decodings.resize(strategy().groups.size());
}

Ring::~Ring() {
  for (const auto& slot : slots_) slot->AwaitIdle().IgnoreError();
  // After a failure, the events may not stand for all of the trainer's work.
  if (!has_failed_ || absl::IsCancelled(failure_)) return;
  for (const StrategyState::ReplicaCore& replica_core :
       strategy().replica_cores) {
    replica_core.stream->Synchronize().IgnoreError();
  }
}

Counters Ring::Read() const {
  rusage usage = {};
  getrusage(RUSAGE_SELF, &usage);
  const MutexLock lock(mutex_);
  Counters counters = counters_;
  counters.meters = plan_.feed_context->Tallies();
  counters.time = Clock::now() - start_time_;
  counters.shared_time = plan_.feed_context->shared_time();
  counters.storage = plan_.reads->bytes();
  counters.slots_taken = slots_taken_;
  counters.slots_found = slots_found_;
  counters.page_faults = usage.ru_majflt;
  return counters;
}

int64_t Ring::slot_count() const {
  const MutexLock lock(mutex_);
  return std::ssize(slots_) - std::ssize(spare_) - replacements_;
}

absl::Status Ring::AddSlot() {
  MF_ASSIGN_OR_RETURN(Slot* const slot, MakeSlot());
  Recycle(*slot);
  return absl::OkStatus();
}

absl::StatusOr<Slot*> Ring::MakeSlot() {
  MF_ASSIGN_OR_RETURN(auto slot, Slot::Create(plan_));
  const MutexLock lock(mutex_);
  for (std::vector<Slot*>* list : {&free_, &spare_})
    list->reserve(std::bit_ceil(slots_.size() + 1));
  return slots_.emplace_back(std::move(slot)).get();
}

int64_t Ring::ReplacementsFor(int64_t held) const {
  // A ring that sizes itself allows for one held slot, as a loop that keeps its
  // last step has. One of a given size grows only when it must.
  const int64_t slots = plan_.summary.slots;
  const int64_t allowed = plan_.options.slots == kAuto
                              ? std::min<int64_t>(slots - 1, 1)
                              : slots - 1;
  return std::max<int64_t>(held - allowed, 0);
}

absl::Status Ring::ReplaceHeldSlots() {
  if (has_spares_) FreeSpareSlots();
  for (const StrategyState::ReplicaCore& core : strategy().replica_cores)
    core.allocator->Trim();
  while (replacements_ < ReplacementsFor(held_slots_)) {
    const absl::Status status = AddReplacement();
    if (status.ok()) continue;
    // While one slot is left, the feed goes on with less prefetching.
    if (held_slots_ < slot_count() + replacements_) break;
    return Annotate(Concat("the trainer holds all ", held_slots_.load(),
                           " of the feed's slots, and there is no room for "
                           "another; release a step, or copy what you keep"),
                    status);
  }
  return absl::OkStatus();
}

absl::Status Ring::AddReplacement() {
  Slot* slot = nullptr;
  {
    const MutexLock lock(mutex_);
    if (!spare_.empty()) {
      slot = spare_.back();
      spare_.pop_back();
    }
  }
  if (slot == nullptr) {
    const ContextScope work(plan_.feed_context);
    MF_ASSIGN_OR_RETURN(slot, MakeSlot());
  }
  ++replacements_;
  Recycle(*slot);
  return absl::OkStatus();
}

bool Ring::TrySetAside(Slot& slot) {
  if (replacements_ == 0) return false;
  const MutexLock lock(mutex_);
  if (replacements_ <= ReplacementsFor(held_slots_ + 1)) return false;
  --replacements_;
  spare_.push_back(&slot);
  has_spares_ = true;
  return true;
}

// A GPU's stay, since a free there could deadlock the trainer's NCCL calls.
void Ring::FreeSpareSlots() {
  std::vector<std::unique_ptr<Slot>> unwanted;
  {
    const MutexLock lock(mutex_);
    has_spares_ = false;
    if (!strategy().DeviceOf(0).is_host()) return;
    const auto kept = std::min(std::ssize(spare_), plan_.summary.slots);
    const std::set<const Slot*> rest(spare_.begin() + kept, spare_.end());
    unwanted.reserve(rest.size());
    spare_.resize(kept);
    for (std::unique_ptr<Slot>& slot : slots_) {
      if (rest.contains(slot.get())) unwanted.push_back(std::move(slot));
    }
    std::erase(slots_, nullptr);
  }
  for (const auto& slot : unwanted) slot->AwaitIdle().IgnoreError();
}

absl::Status Ring::CountCopies(Slot& slot) {
  for (size_t group = 0; group < slot.groups.size(); ++group) {
    SlotMemory& memory = slot.groups[group];
    const auto sent = std::exchange(memory.sent, std::nullopt);
    if (!sent) continue;
    Tally link = {.bytes = sent->bytes};
    if (sent->weight > 0) {
      MF_ASSIGN_OR_RETURN(const auto time, memory.timer->Read());
      link.time =
          std::chrono::round<std::chrono::nanoseconds>(sent->weight * time);
    }
    Tally decoding;
    if (memory.decoding_timer != nullptr) {
      MF_ASSIGN_OR_RETURN(decoding.time, memory.decoding_timer->Read());
    }
    const MutexLock lock(mutex_);
    counters_.links[group].Add(link);
    counters_.decodings[group].Add(decoding);
  }
  return absl::OkStatus();
}

Slot* Ring::TryTakeFree() {
  const MutexLock lock(mutex_);
  return PopFree();
}

Slot* Ring::TakeFree(const std::stop_token& stop) {
  const TraceScope resting(Meter::kRingIsFull);
  const WakeOnStop wake(stop, mutex_, producer_wake_);
  const MutexLock lock(mutex_);
  while (free_.empty() && !stop.stop_requested()) producer_wake_.Wait(mutex_);
  return stop.stop_requested() ? nullptr : PopFree();
}

void Ring::AwaitDemand(const std::stop_token& stop) {
  const TraceScope resting(Meter::kAwaitingDemand);
  const WakeOnStop wake(stop, mutex_, producer_wake_);
  const MutexLock lock(mutex_);
  producer_awaits_demand_ = true;
  while (!demands_ && !stop.stop_requested()) producer_wake_.Wait(mutex_);
  producer_awaits_demand_ = false;
}

bool Ring::is_starved() const {
  const MutexLock lock(mutex_);
  return demands_;
}

void Ring::OfferToTrainer(std::shared_ptr<Job> fill) {
  {
    const MutexLock lock(mutex_);
    help_.Offer(std::move(fill));
  }
  WakeTrainer();
}

void Ring::Publish(Slot& slot) {
  const MutexLock lock(mutex_);
  ready_.Push(slot);
  demands_ = false;
}

void Ring::Recycle(Slot& slot) {
  // A slot that needs no wait goes first, while it is still in the cache. But
  // one with views must not lie unused, keeping old data alive.
  const bool is_idle =
      !plan_.has_views &&
      std::ranges::all_of(slot.released, &Event::is_known_done);
  {
    const MutexLock lock(mutex_);
    free_.insert(is_idle ? free_.begin() : free_.end(), &slot);
  }
  producer_wake_.NotifyOne();
}

absl::StatusOr<Slot*> Ring::PopReady(Clock::time_point deadline) {
  const Clock::time_point now = Clock::now();
  help_.Arrive(now, deadline);
  const int64_t found = ready_.size();
  const absl::Status waited =
      found > 0 ? absl::OkStatus()
                : CatchExceptions([&] { return AwaitReady(deadline); });
  help_.Leave(found > 0 ? now : Clock::now());
  MF_RETURN_IF_ERROR(waited);
  MF_RETURN_IF_ERROR(failure());
  ++slots_taken_;
  slots_found_ += found;
  return &ready_.Pop();
}

absl::StatusOr<Slot*> Ring::TakeReady(Clock::time_point deadline) {
  MF_RETURN_IF_ERROR(CatchExceptions([&] { return ReplaceHeldSlots(); }));
  MF_ASSIGN_OR_RETURN(Slot* const slot, PopReady(deadline));
  assert(slot->holders == 0);
  slot->holders = 1 + std::ssize(slot->steps);
  slot->ring = shared_from_this();
  ++held_slots_;
  if (absl::Status status = CatchExceptions([&] { return AwaitBytes(*slot); });
      !status.ok()) {
    Release(*slot, slot->holders);
    Fail(status);
    return status;
  }
  return slot;
}

absl::Status Ring::AwaitReady(Clock::time_point deadline) {
  const auto has_come = [this] { return !ready_.empty() || has_failed_; };
  const auto is_late = [deadline] {
    return deadline != Clock::time_point::max() && Clock::now() >= deadline;
  };
  {
    const MutexLock lock(mutex_);
    if (has_come()) return absl::OkStatus();
    demands_ = true;
    if (producer_awaits_demand_) producer_wake_.NotifyOne();
  }
  const ContextScope work(plan_.feed_context);
  const TraceScope waiting(Meter::kTrainerWaits);
  const bool helps = help_.is_available();
  while (true) {
    if (helps) help_.RunUntil([&] { return has_come() || is_late(); });
    const MutexLock lock(mutex_);
    if (has_come()) return absl::OkStatus();
    if (is_late()) return Stall();
    if (!helps || !help_.has_tasks())
      consumer_wake_.WaitUntil(mutex_, deadline);
  }
}

absl::Status Ring::AwaitBytes(const Slot& slot) const {
  for (const StrategyState::ReplicaCore& replica_core :
       strategy().replica_cores) {
    if (!slot.Sends(replica_core.group)) continue;
    const Event& ready = *slot.groups[replica_core.group].ready;
    if (!strategy().groups[replica_core.group].device->is_host()) {
      MF_RETURN_IF_ERROR(replica_core.stream->Wait(ready));
      continue;
    }
    // A trainer on the host reads at once, not through the stream.
    const ContextScope work(plan_.feed_context);
    const TraceScope waiting(Meter::kTrainerWaits);
    MF_RETURN_IF_ERROR(ready.Synchronize());
  }
  return absl::OkStatus();
}

void Ring::Release(Slot& slot, int64_t holds) {
  assert(slot.holders >= holds);
  if (slot.holders.fetch_sub(holds) > holds) return;
  const std::shared_ptr<Ring> self = std::move(slot.ring);
  if (strategy().is_forked()) return;
  for (size_t replica_core = 0; replica_core < slot.released.size();
       ++replica_core) {
    const absl::Status status =
        strategy().replica_cores[replica_core].stream->Record(
            *slot.released[replica_core]);
    // Without its event the slot can never safely be used again.
    if (!status.ok()) {
      Fail(status);
      return;
    }
  }
  --held_slots_;
  if (!TrySetAside(slot)) Recycle(slot);
}

void Ring::DiscardReady() {
  const MutexLock lock(mutex_);
  while (!ready_.empty()) free_.push_back(&ready_.Pop());
}

void Ring::Fail(const absl::Status& error) {
  if (strategy().is_forked()) return;
  const MutexLock lock(mutex_);
  if (failure_.ok() || absl::IsCancelled(failure_)) failure_ = error;
  has_failed_ = true;
  consumer_wake_.NotifyAll();
}

absl::Status Ring::failure() const {
  if (strategy().is_forked()) return strategy().abort_signal.status();
  if (!has_failed_) return absl::OkStatus();
  const MutexLock lock(mutex_);
  return failure_;
}

absl::Status Ring::Stall() const {
  const std::set<std::string> activities = plan_.feed_context->Activities();
  return absl::DeadlineExceededError(
      Concat("no step came by the deadline; the feed waits on ",
             activities.empty() ? "its own threads, which have no time to run"
                                : absl::StrJoin(activities, " and on ")));
}

Slot* Ring::PopFree() {
  if (free_.empty()) return nullptr;
  Slot* const slot = free_.front();
  free_.erase(free_.begin());
  return slot;
}

}  // namespace mirrorfeed::internal
