// Runs a graph epoch after epoch, and knows where it is.

#ifndef MIRRORFEED_RUNTIME_GRAPH_SEQUENCER_H_
#define MIRRORFEED_RUNTIME_GRAPH_SEQUENCER_H_

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <memory>
#include <optional>
#include <stop_token>
#include <vector>

#include "absl/status/statusor.h"
#include "runtime/interface/graph/cursor.h"
#include "runtime/interface/graph/node.h"
#include "runtime/interface/graph/state.h"

namespace mirrorfeed::internal {

// See Cursor::BlendInputCounts. Null if there is no blend, or if it is not
// known.
using BlendInputCountsPtr = std::shared_ptr<const std::vector<int64_t>>;

// A place between two steps. Cursors are saved once for many steps, so it is a
// saved state and a number of steps to skip from there.
struct Checkpoint {
  int64_t epoch = 0;
  // The steps of this epoch that lie before it.
  int64_t step = 0;
  // May be null at the start of an epoch, which follows from its number.
  std::shared_ptr<const State> cursors = nullptr;
  int64_t steps_since_saved = 0;
  // The cursors are as the epoch before left them.
  bool opens_pass = false;
  // May be null.
  std::shared_ptr<const SourceChecksums> open_sources = nullptr;
  BlendInputCountsPtr taken = nullptr;

  // For steps of this epoch.
  Checkpoint After(int64_t steps) const {
    Checkpoint later = *this;
    later.step += steps;
    later.steps_since_saved += steps;
    return later;
  }
};

// What is counted as each step is given.
struct StepCounts {
  BlendInputCountsPtr taken;  // After it.
  // As in Skipped, which then has only those after the epoch's last step.
  int64_t dropped_tokens = 0;
  int64_t dropped_documents = 0;
};

// Consecutive steps of one epoch, and what comes after them.
struct StepRange {
  Checkpoint After(int64_t steps) const {
    if (end && end->step == start.step + steps) return *end;
    Checkpoint place = start.After(steps);
    if (const int64_t known = std::min(steps, std::ssize(counts)); known > 0)
      place.taken = counts[known - 1].taken;
    return place;
  }

  Checkpoint start;
  // After its last step, if the cursors have gone no further. It needs no
  // replay.
  std::optional<Checkpoint> end;
  Checkpoint next_epoch;  // If it ends one.
  Block elements;         // None is dynamic.
  Skipped skipped;
  // By step; empty if there is nothing to count.
  std::vector<StepCounts> counts;
  // About how many were read or computed for it.
  int64_t bytes_made = 0;
  bool ends_epoch = false;
  absl::Status error;
  // The reads of its rows, if somebody has started them.
  PrefetchPtr prefetch;
};

// For one thread at a time.
class Sequencer {
 public:
  // With `steps_per_epoch`, every epoch has that many steps, and the data
  // starts again whenever it ends.
  static absl::StatusOr<std::unique_ptr<Sequencer>> Create(
      const NodePtr& root, std::optional<int64_t> steps_per_epoch,
      RunContext context);

  // Up to `max_steps`; fewer only at an error or at the end of the epoch.
  void Next(int64_t max_steps, StepRange& range);

  // Whether Seek can go there. Any thread may ask.
  absl::Status CheckReachable(const Checkpoint& checkpoint) const;
  absl::Status Seek(const Checkpoint& checkpoint);

  // Where it is, with no step to skip.
  Checkpoint Here() const;
  // How many elements a blend has given; 0 for any other stage.
  int64_t GivenBy(const Stage& stage);

  void set_stop(std::stop_token stop) { context_.stop = std::move(stop); }

 private:
  Sequencer(NodePtr root, std::optional<int64_t> steps_per_epoch,
            RunContext context);

  AdvanceResult Advance(int64_t steps, StepRange& range);
  BlendInputCountsPtr BlendInputCounts() const;
  std::shared_ptr<const State> SaveCursors() const;
  absl::Status SkipEpochs(int64_t count);

  const NodePtr root_;
  const std::optional<int64_t> steps_per_epoch_;
  const bool has_blend_;
  const bool counts_by_step_;
  RunContext context_;
  std::unique_ptr<Cursor> cursor_;
  State unopened_;
  // The cursors as they are, or null.
  std::shared_ptr<const State> saved_;
  bool is_open_ = false;
  int64_t epoch_ = 0;
  int64_t step_ = 0;
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_RUNTIME_GRAPH_SEQUENCER_H_
