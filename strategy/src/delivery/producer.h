#ifndef MIRRORFEED_STRATEGY_DELIVERY_PRODUCER_H_
#define MIRRORFEED_STRATEGY_DELIVERY_PRODUCER_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <stop_token>
#include <thread>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/interface/trace_scope.h"
#include "runtime/interface/graph/sequencer.h"
#include "strategy/src/delivery/lockstep.h"
#include "strategy/src/delivery/packer.h"
#include "strategy/src/delivery/publisher.h"
#include "strategy/src/delivery/step_queue.h"
#include "strategy/src/delivery/tuner.h"
#include "strategy/src/delivery/uploader.h"

namespace mirrorfeed::internal {

// A feed's ordering thread. It runs the cursors, packs a slot and starts its
// fill, and goes on to the next while the workers fill. With nothing else to do
// it fills too. The Publisher takes each slot from there.
class Producer {
 public:
  // `ring` outlives it. If it succeeds it takes `channel`, unless that is null,
  // to keep in step with the other workers.
  static absl::StatusOr<std::unique_ptr<Producer>> Create(
      Ring& ring, std::unique_ptr<Channel>& channel);
  ~Producer();

  absl::Status CheckReachable(const Checkpoint& checkpoint) const {
    return steps_.CheckReachable(checkpoint);
  }

  // Drops what has been prepared, and produces from `checkpoint` on.
  absl::Status RestartAt(const Checkpoint& checkpoint);

  // See Tuner. Any thread may ask.
  int64_t threads_when_ahead() const { return threads_when_ahead_; }

 private:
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
  absl::Status StartFill(Slot& slot, const std::stop_token& stop);
  void AwaitOtherWorkers(const std::stop_token& stop);
  absl::Status ReportLossTokens(Slot& slot, const std::stop_token& stop);
  // Whether they neither compute much, nor wait for storage.
  bool HasQuickTasks() const;
  // Runs a task of the oldest fill that has one, or returns false.
  bool HelpFill();
  void HelpOrAwaitFill();
  void FinishAll();
  void AdaptToLastSlot();
  void Tune();

  Ring& ring_;
  const PhysicalPlan& plan_;
  StepQueue steps_;
  std::vector<Uploader> uploaders_;
  Packer packer_;
  Publisher publisher_;
  const size_t max_filling_;
  Tuner tuner_;
  Counters last_window_;
  std::atomic<int64_t> threads_when_ahead_;
  // Those that the last slot was given.
  int64_t threads_;
  // Whether the trainer was one of them.
  bool trainer_helps_ = false;
  std::optional<Lockstep> lockstep_;
  // The slot that waits for the other workers to agree on its steps, or null.
  Slot* unagreed_ = nullptr;
  // The fills that may not be done, oldest first.
  std::vector<std::shared_ptr<Job>> fills_;
  // Runs from the first task that this thread takes to its next slot.
  std::optional<SharedWorkTimer> helping_;
  // The last slot is known to end in an error.
  bool has_ended_ = false;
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
