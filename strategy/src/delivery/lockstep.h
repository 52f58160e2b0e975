#ifndef MIRRORFEED_STRATEGY_DELIVERY_LOCKSTEP_H_
#define MIRRORFEED_STRATEGY_DELIVERY_LOCKSTEP_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <stop_token>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "runtime/interface/graph/sequencer.h"
#include "strategy/src/cluster/cluster.h"
#include "strategy/src/delivery/ring.h"
#include "strategy/src/delivery/step_queue.h"

namespace mirrorfeed::internal {

// Keeps a feed to as many steps as the other workers' feeds have, where each
// has data of its own. For each slot, all tell one another how many rows their
// steps have, while they fill it. One that runs dry gives empty batches.
//
// Workers that count loss tokens tell those too, once the slot is filled. For
// that they keep in lockstep even where they follow one order.
class Lockstep {
 public:
  // `ring` outlives it.
  Lockstep(const Ring& ring, std::unique_ptr<Channel> channel);

  // Whether the last round is agreed, as the next needs.
  bool IsReady();
  bool at_epoch_start() const { return at_epoch_start_; }

  // Begins a round: gives a cleared slot its range, padded to the most steps
  // that the round can have. `wish` is how many the next should have.
  absl::Status Begin(StepQueue& queue, int64_t wish, Slot& slot,
                     const std::stop_token& stop);
  // Whether the round that has begun waits for ReportLossTokens.
  bool awaits_loss_tokens() const { return unposted_.has_value(); }
  // For its slot, once that has been filled and counted.
  absl::Status ReportLossTokens(Slot& slot);
  // Waits for the slot's round, which cuts it to the agreed steps.
  absl::Status Settle(Slot& slot, const std::stop_token& stop);

  // With the feed's thread at rest: waits until all workers have stopped, each
  // after a different number of rounds. The next round is then a first one.
  absl::Status Restart();
  // The same as the feed ends, but it does not wait long.
  void Leave();

 private:
  // What a worker says of a round; the rows of each step follow, and then any
  // loss tokens of each.
  struct Report {
    int64_t steps = 0;
    int64_t ends_epoch = 0;
    int64_t wish = 1;
    int64_t has_stopped = 0;
  };

  // What it has yet to say.
  struct Unposted {
    Report report;
    std::vector<int64_t> rows;
  };

  absl::Status Post(const Report& report, std::vector<int64_t> rows,
                    std::vector<int64_t> loss_tokens = {});
  // Takes in the reports of a round that is done. Returns whether all had
  // stopped.
  bool Conclude();
  absl::Status Drain(absl::FunctionRef<absl::Status()> await);

  const Ring& ring_;
  const std::unique_ptr<Channel> channel_;
  const TablePtr empty_batch_;

  bool has_run_ = false;
  std::unique_ptr<Request> round_;
  std::optional<Unposted> unposted_;
  Slot* slot_of_round_ = nullptr;
  int64_t max_steps_ = 1;
  bool at_epoch_start_ = true;
  // Where it is, while it has run dry and the others have not.
  std::optional<Checkpoint> dry_at_;
  Checkpoint next_epoch_;
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_STRATEGY_DELIVERY_LOCKSTEP_H_
