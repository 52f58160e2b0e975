#ifndef MIRRORFEED_STRATEGY_DELIVERY_PRODUCER_H_
#define MIRRORFEED_STRATEGY_DELIVERY_PRODUCER_H_

#include <atomic>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <stop_token>
#include <thread>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "runtime/interface/graph/sequencer.h"
#include "strategy/src/delivery/lockstep.h"
#include "strategy/src/delivery/packer.h"
#include "strategy/src/delivery/ring.h"
#include "strategy/src/delivery/tuner.h"
#include "strategy/src/delivery/uploader.h"

namespace mirrorfeed::internal {

// A feed's thread. It runs the cursors, packs a slot and lets the workers fill
// it, and goes on to the next while they do. With nothing else to do it fills
// too. It sends and publishes the slots in order.
class Producer {
 public:
  // `ring` outlives it. If it succeeds it takes `channel`, unless that is null,
  // to keep in step with the other workers.
  static absl::StatusOr<std::unique_ptr<Producer>> Create(
      Ring& ring, std::unique_ptr<Channel>& channel);
  ~Producer();

  absl::Status CheckReachable(const Checkpoint& checkpoint) const {
    return sequencer_->CheckReachable(checkpoint);
  }

  // Drops what has been prepared, and produces from `checkpoint` on.
  absl::Status RestartAt(const Checkpoint& checkpoint);

  // See Tuner. Any thread may ask.
  int64_t threads_when_ahead() const { return threads_when_ahead_; }

 private:
  struct Filling {
    Slot* slot;
    Clock::time_point since;
  };

  Producer(Ring& ring, std::unique_ptr<Sequencer> sequencer,
           std::vector<Uploader> uploaders);

  void Run(const std::stop_token& stop, const Checkpoint& start);
  void Produce(const std::stop_token& stop, absl::Status error);
  Slot* NextFreeSlot(const std::stop_token& stop);
  // Whether so many more slots like the last would use up a budget.
  bool IsShortOfMemoryFor(int64_t slots) const;
  void ShrinkFreeSlots();
  void Begin(Slot& slot, const std::stop_token& stop, absl::Status error);
  absl::Status Prepare(Slot& slot, const std::stop_token& stop);
  void HelpFill();
  void Tune();
  // Returns whether the feed goes on after it.
  bool PublishOldest(const std::stop_token& stop);

  Ring& ring_;
  const PhysicalPlan& plan_;
  const std::unique_ptr<Sequencer> sequencer_;
  const std::vector<Uploader> uploaders_;
  Packer packer_;
  const size_t max_filling_;
  Tuner tuner_;
  Counters last_window_;
  std::atomic<int64_t> threads_when_ahead_;
  // Those that the last slot was given.
  int64_t threads_;
  std::optional<Lockstep> lockstep_;
  std::deque<Filling> filling_;
  int64_t steps_per_slot_ = 1;
  // What the last slot took, beyond what was set aside for it.
  int64_t slot_bytes_ = 0;
  bool has_measured_ = false;
  bool at_epoch_start_ = true;
  // Last, so that it stops before the rest goes.
  std::jthread thread_;
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_STRATEGY_DELIVERY_PRODUCER_H_
