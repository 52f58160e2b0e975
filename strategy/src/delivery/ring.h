// The slots of a feed, as they go round: free, being filled by the producer,
// ready, held by the trainer, and free again. Thread-safe.

#ifndef MIRRORFEED_STRATEGY_DELIVERY_RING_H_
#define MIRRORFEED_STRATEGY_DELIVERY_RING_H_

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <stop_token>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/interface/mutex.h"
#include "strategy/src/delivery/ready_queue.h"
#include "strategy/src/delivery/slot.h"
#include "strategy/src/delivery/trainer_help.h"
#include "strategy/src/plan/physical_plan.h"
#include "strategy/src/profile/counters.h"

namespace mirrorfeed::internal {

class Ring : public std::enable_shared_from_this<Ring> {
 public:
  static absl::StatusOr<std::shared_ptr<Ring>> Create(PhysicalPlan plan);
  explicit Ring(PhysicalPlan plan);
  // Waits for the streams that still use a slot.
  ~Ring();

  const PhysicalPlan& plan() const { return plan_; }
  const StrategyState& strategy() const { return *plan_.strategy; }

  Clock::time_point start_time() const { return start_time_; }
  Counters Read() const;
  // Without those that stand in for slots which the trainer keeps.
  int64_t slot_count() const;
  int64_t ready_count() const { return ready_.size(); }

  // For the producer.

  absl::Status AddSlot();
  // Counts what a slot's last copies took. They must be done.
  absl::Status CountCopies(Slot& slot);
  // Null if no slot is free.
  Slot* TryTakeFree();
  // Null once stopped.
  Slot* TakeFree(const std::stop_token& stop);
  // Returns when the consumer has had everything, and asks for more.
  void AwaitDemand(const std::stop_token& stop);
  // Whether it does so now.
  bool is_starved() const;
  // See TrainerHelp.
  bool trainer_can_help() const { return help_.is_available(); }
  void OfferToTrainer(std::shared_ptr<Job> fill);
  void Publish(Slot& slot);
  // Follows Publish, with no lock held: the trainer may take this thread's CPU.
  void WakeTrainer() { consumer_wake_.NotifyOne(); }
  // Frees a slot that the trainer has not seen.
  void Recycle(Slot& slot);

  // For the consumer.

  // Waits for the next slot, and makes the replicas' streams wait for its
  // bytes. The caller holds it, and each of its steps. If the trainer keeps
  // slots, it first puts others in their place.
  absl::StatusOr<Slot*> TakeReady(Clock::time_point deadline);
  // Ends that many of those holds. The last may destroy the ring.
  void Release(Slot& slot, int64_t holds = 1);
  // Whether the trainer holds more slots than the plan has.
  bool should_copy_exports() const { return held_slots_ > plan_.summary.slots; }
  // Frees the slots that are ready. The producer must be at rest.
  void DiscardReady();

  // Makes TakeReady give `error`, now and from now on.
  void Fail(const absl::Status& error);
  absl::Status failure() const;

 private:
  // The slots to add while the trainer holds so many, and asks for another.
  int64_t ReplacementsFor(int64_t held) const;
  absl::Status ReplaceHeldSlots();
  absl::Status AddReplacement();
  // Takes a released slot out of use if the ring has too many.
  bool TrySetAside(Slot& slot);
  void FreeSpareSlots();
  absl::StatusOr<Slot*> MakeSlot();
  absl::Status AwaitReady(Clock::time_point deadline);
  absl::StatusOr<Slot*> PopReady(Clock::time_point deadline);
  absl::Status AwaitBytes(const Slot& slot) const;
  absl::Status Stall() const;
  Slot* PopFree() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const PhysicalPlan plan_;
  const Clock::time_point start_time_ = Clock::now();
  std::atomic<int64_t> held_slots_ = 0;
  // Only the consumer raises the first, and it falls only under the lock.
  std::atomic<int64_t> replacements_ = 0;
  std::atomic<bool> has_spares_ = false;
  std::atomic<bool> has_failed_ = false;
  // It grows only under the lock.
  ReadyQueue ready_;
  TrainerHelp help_{plan_};
  // See Counters.
  std::atomic<int64_t> slots_taken_ = 0;
  std::atomic<int64_t> slots_found_ = 0;

  mutable Mutex mutex_;
  CondVar producer_wake_;
  CondVar consumer_wake_;
  std::vector<std::unique_ptr<Slot>> slots_ ABSL_GUARDED_BY(mutex_);
  // Each has room for all slots, so that handing one over cannot fail.
  std::vector<Slot*> free_ ABSL_GUARDED_BY(mutex_);
  // Former replacements.
  std::vector<Slot*> spare_ ABSL_GUARDED_BY(mutex_);
  // The consumer has asked for a slot that is not ready, even if it gave up.
  bool demands_ ABSL_GUARDED_BY(mutex_) = false;
  bool producer_awaits_demand_ ABSL_GUARDED_BY(mutex_) = false;
  // Those that the feed context does not have.
  Counters counters_ ABSL_GUARDED_BY(mutex_);
  absl::Status failure_ ABSL_GUARDED_BY(mutex_);
  std::stop_callback<std::function<void()>> on_abort_;
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_STRATEGY_DELIVERY_RING_H_
