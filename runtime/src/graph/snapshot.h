// Snapshot and replay. A saved state holds no data, so a stage that holds
// elements saves a snapshot of its input from before it took them, and how far
// it has gone since. A restore goes back there and takes them again.

#ifndef MIRRORFEED_RUNTIME_GRAPH_SNAPSHOT_H_
#define MIRRORFEED_RUNTIME_GRAPH_SNAPSHOT_H_

#include <cstdint>

#include "absl/status/status.h"
#include "runtime/interface/graph/cursor.h"
#include "runtime/interface/graph/state.h"

namespace mirrorfeed::internal {

// Where the cursor is. `State::Write(snapshot)` saves it.
State TakeSnapshot(const Cursor& cursor);

absl::Status RestoreSnapshot(Cursor& cursor, const State& snapshot);
// The same for the snapshot that comes next in a saved state.
absl::Status RestoreSnapshot(Cursor& cursor, StateReader& state);

// How far a cursor has gone. An event is an element or an error.
struct Events {
  static Events Read(StateReader& state);
  void Write(State& state) const;

  void Add(const AdvanceResult& progress) {
    const int64_t error = progress.status.ok() ? 0 : 1;
    count += progress.count + error;
    errors += error;
  }
  Events Since(const Events& earlier) const {
    return {count - earlier.count, errors - earlier.errors};
  }

  int64_t count = 0;
  int64_t errors = 0;
};

// Counts off the errors that a replay must meet again. Any other, such as a
// read that fails just now, would lose rows if it were passed over.
class KnownErrors {
 public:
  explicit KnownErrors(int64_t count) : left_(count) {}

  // Returns the error unless it may be one of them.
  absl::Status Meet(const absl::Status& error) {
    return error.ok() || IsFatal(error) || left_-- == 0 ? error
                                                        : absl::OkStatus();
  }
  absl::Status CheckAllMet() const;

 private:
  int64_t left_;
};

// Moves the cursor past events that have happened before. What IgnoreErrors
// skips on the way is not counted again.
absl::Status Replay(Cursor& cursor, Events events, RunContext& context);

// Puts a cursor that has been read ahead back to `elements` elements after
// `snapshot`.
absl::Status Rewind(Cursor& cursor, const State& snapshot, int64_t elements,
                    RunContext& context);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_RUNTIME_GRAPH_SNAPSHOT_H_
