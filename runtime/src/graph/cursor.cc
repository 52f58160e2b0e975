#include "runtime/interface/graph/cursor.h"

#include "base/interface/errors.h"
#include "mirrorfeed/status_macros.h"

namespace mirrorfeed::internal {

absl::Status KnownErrors::CheckAllMet() const {
  return left_ == 0 ? absl::OkStatus()
                    : DataLoss(
                          "an error that came before the position does not "
                          "come again, so the same rows cannot follow it");
}

absl::Status SkipEvents(Cursor& cursor, int64_t count, int64_t errors,
                        const MemoryPool& pool) {
  // A replay should not need more memory than the run did.
  constexpr int64_t kPlenty = int64_t{64} << 20;
  const int64_t most = pool.room() < kPlenty ? 256 : kUnbounded;
  KnownErrors known(errors);
  while (count > 0) {
    const int64_t asked = std::min(count, most);
    const Progress progress = cursor.Advance(asked, nullptr);
    MF_RETURN_IF_ERROR(known.Meet(progress.status));
    if (progress.status.ok() && progress.count < asked) break;
    count -= progress.count + (progress.status.ok() ? 0 : 1);
  }
  return known.CheckAllMet();
}

ChainedCursor::ChainedCursor(const Node& node, RunContext& context)
    : ChainedCursor(node, context, node.inputs()[0]->MakeCursor(context)) {}

void ChainedCursor::Open() { input_->Open(); }

Progress ChainedCursor::Advance(int64_t count, Block* out) {
  return input_->Advance(count, out);
}

absl::Status ChainedCursor::Drain() { return input_->Drain(); }

void ChainedCursor::Save(State& state) const {
  SaveCounters(state);
  input_->Save(state);
}

absl::Status ChainedCursor::Restore(StateReader& state) {
  RestoreCounters(state);
  return input_->Restore(state);
}

void ChainedCursor::SaveCounters(State& state) const {
  for (const int64_t* counter : counters_) state.Write(*counter);
}

void ChainedCursor::RestoreCounters(StateReader& state) {
  for (int64_t* counter : counters_) *counter = state.ReadInt();
}

State ChainedCursor::SnapshotInput() const {
  State snapshot;
  input_->Save(snapshot);
  return snapshot;
}

}  // namespace mirrorfeed::internal
