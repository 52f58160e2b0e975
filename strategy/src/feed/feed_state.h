#ifndef MIRRORFEED_STRATEGY_FEED_FEED_STATE_H_
#define MIRRORFEED_STRATEGY_FEED_FEED_STATE_H_

#include <cstdint>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "runtime/interface/graph/sequencer.h"
#include "strategy/src/delivery/producer.h"
#include "strategy/src/delivery/ring.h"
#include "strategy/src/plan/physical_plan.h"

namespace mirrorfeed::internal {

// The consumer's side of a feed.
struct FeedState {
  // See Producer::Create.
  static absl::StatusOr<std::unique_ptr<FeedState>> Start(
      PhysicalPlan plan, const Checkpoint& start,
      std::unique_ptr<Channel>& channel);
  ~FeedState();

  // Makes `slot` one that has a step left. False at the end of an epoch.
  absl::StatusOr<bool> FindStep(Clock::time_point deadline);
  // Lets go of `slot`, and records what follows it.
  void LeaveSlot();
  // Only lets go of it, with the steps that it has not handed out.
  void ReleaseSlot();
  void StartNextEpoch();
  // The place after the steps that have been given.
  Checkpoint Here() const;
  absl::Status GoTo(const Checkpoint& checkpoint);

  // If a range loop has been left at its epoch's last step, ends that epoch, as
  // the loop would have. To know, it may have to wait for the next step.
  void FinishLeftLoop(Clock::time_point deadline);
  // The same, but it waits only briefly for a generator, which may wait for the
  // trainer.
  void FinishLeftLoopForQuery();

  std::shared_ptr<Ring> ring;
  std::unique_ptr<Producer> producer;

  // The slot whose steps are being handed out, or null.
  Slot* slot = nullptr;
  int64_t next_in_slot = 0;

  int64_t epoch = 0;
  int64_t next_index = 0;
  bool epoch_has_ended = false;
  // Where it is while it has no slot, and where it goes at the epoch's end.
  Checkpoint place;
  Checkpoint next_epoch;
  // What follows the last good step.
  absl::Status error;
  absl::Status last_status;
  Skipped skipped;
  // The tokens after the last step, which count once the epoch has ended.
  Skipped dropped_at_end;

  // A range loop has had a step, and has not come to the end. Its iterator
  // holds `loop`.
  bool is_in_loop = false;
  std::weak_ptr<const void> loop;
  // What ended a range loop, until the trainer has been told.
  absl::Status unseen_error;

  // As of the last profile, and the steps since then.
  Counters counters;
  int64_t steps_given = 0;
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_STRATEGY_FEED_FEED_STATE_H_
