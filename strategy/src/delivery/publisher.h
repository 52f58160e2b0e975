#ifndef MIRRORFEED_STRATEGY_DELIVERY_PUBLISHER_H_
#define MIRRORFEED_STRATEGY_DELIVERY_PUBLISHER_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <span>
#include <stop_token>
#include <vector>

#include "base/interface/mutex.h"
#include "strategy/src/delivery/ring.h"
#include "strategy/src/delivery/slot_thread.h"
#include "strategy/src/delivery/uploader.h"

namespace mirrorfeed::internal {

// Takes each slot from the end of its fill to the trainer, in order, so that a
// finished step never waits while a later one is ordered.
//
// The thread that ends a fill checks the slot, and publishes it if the trainer
// reads it in place. While the ordering thread runs one cheap task of a fill,
// it does that instead; see TryPause. Work that may block has threads of its
// own: one for the second pass, and one for each device's copies and launches.
// Thread-safe.
class Publisher {
 public:
  // What the last slot with steps to be published took.
  struct Measurement {
    Clock::duration time;
    int64_t steps;
    // Beyond what was set aside for it.
    int64_t bytes;
  };

  // Both outlive it. No slot may be left when it is destroyed.
  Publisher(Ring& ring, std::span<Uploader> uploaders);

  // Starts a run, with no slot left of the last. Once `stop` is requested,
  // slots are recycled instead.
  void Restart(std::stop_token stop);

  // Gives the slot the next turn, which comes after so many calls of MarkReady.
  void Add(Slot& slot, int conditions, Clock::time_point start);
  void MarkReady(Slot& slot);
  // If this returns true, slots that become ready wait for the caller's Resume.
  bool TryPause();
  void Resume();

  // Returns when every slot has been published or recycled, and no other thread
  // is in a call.
  void AwaitAll();

  // The slots that have been added, and are not yet published or recycled.
  int64_t pending() const;
  // Whether a slot has ended in an error.
  bool has_failed() const { return has_failed_; }
  // None if no step has been published since the last call.
  std::optional<Measurement> TakeMeasurement();

 private:
  struct Entry {
    Slot* slot;
    int conditions;
    Clock::time_point start;
    // Those that have yet to queue its work.
    size_t devices = 0;
  };

  // The next slot whose turn has come. Null ends this thread's turn at that.
  Slot* NextToFinish();
  void Finish(Slot& slot);
  void Submit(size_t group, Slot& slot);
  void Publish(Slot& slot);
  bool is_stopped() const;

  Ring& ring_;
  const PhysicalPlan& plan_;
  const std::span<Uploader> uploaders_;
  std::atomic<bool> has_failed_ = false;

  mutable Mutex mutex_;
  CondVar is_idle_;
  std::stop_token stop_ ABSL_GUARDED_BY(mutex_);
  // Oldest first. The first `started_` have had their turn.
  std::deque<Entry> entries_ ABSL_GUARDED_BY(mutex_);
  size_t started_ ABSL_GUARDED_BY(mutex_) = 0;
  // One thread at a time starts them, which keeps them in order.
  bool is_starting_ ABSL_GUARDED_BY(mutex_) = false;
  std::optional<Measurement> measurement_ ABSL_GUARDED_BY(mutex_);

  // Last, so that they end before the rest goes.
  std::vector<std::unique_ptr<SlotThread>> submit_threads_;
  std::optional<SlotThread> finish_thread_;
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_STRATEGY_DELIVERY_PUBLISHER_H_
