#include "runtime/src/graph/snapshot.h"

#include <algorithm>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "base/interface/errors.h"
#include "mirrorfeed/status_macros.h"

namespace mirrorfeed::internal {

State TakeSnapshot(const Cursor& cursor) {
  State snapshot;
  cursor.Save(snapshot);
  return snapshot;
}

absl::Status RestoreSnapshot(Cursor& cursor, const State& snapshot) {
  StateReader state(snapshot);
  const absl::Status status = cursor.Restore(state);
  // Bad data may be why the cursor has failed.
  return status.ok() || !state.status().ok() ? state.Finish() : status;
}

absl::Status RestoreSnapshot(Cursor& cursor, StateReader& state) {
  const State snapshot(state.ReadBytes(), state.format());
  MF_RETURN_IF_ERROR(state.status());
  return RestoreSnapshot(cursor, snapshot);
}

Events Events::Read(StateReader& state) {
  const int64_t count = state.ReadCount();
  return {count, state.ReadCount(count)};
}

void Events::Write(State& state) const {
  state.Write(count);
  state.Write(errors);
}

absl::Status KnownErrors::CheckAllMet() const {
  if (left_ == 0) return absl::OkStatus();
  return DataLoss(
      "an error that came before the position does not come again, so the same "
      "rows cannot follow it");
}

absl::Status Replay(Cursor& cursor, Events events, RunContext& context) {
  const absl::Cleanup keep_count = [&context, skipped = context.skipped] {
    context.skipped = skipped;
  };
  // A replay should not need more memory than the run did.
  constexpr int64_t kPlenty = int64_t{64} << 20;
  const int64_t max_at_once =
      context.memory->room() < kPlenty ? 256 : kUnbounded;
  KnownErrors known(events.errors);
  for (Events done; done.count < events.count;) {
    const int64_t asked = std::min(events.count - done.count, max_at_once);
    const AdvanceResult progress = cursor.Advance(asked, nullptr);
    MF_RETURN_IF_ERROR(known.Meet(progress.status));
    if (progress.status.ok() && progress.count < asked) {
      MF_RETURN_IF_ERROR(known.CheckAllMet());
      return DataLoss(
          "the data ends before the position, so it has changed or the state "
          "is corrupt");
    }
    done.Add(progress);
  }
  return known.CheckAllMet();
}

absl::Status Rewind(Cursor& cursor, const State& snapshot, int64_t elements,
                    RunContext& context) {
  const Skipped skipped = context.skipped;
  absl::Status status = RestoreSnapshot(cursor, snapshot);
  context.skipped = skipped;
  if (status.ok()) status = Replay(cursor, {elements}, context);
  // The cursor is now in no known place, so IgnoreErrors must not go on.
  return status.ok() || IsFatal(status) ? status
                                        : absl::AbortedError(status.message());
}

}  // namespace mirrorfeed::internal
