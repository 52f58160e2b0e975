#include "runtime/src/graph/cursor.h"

namespace mirrorfeed::internal {

absl::Status SkipEvents(Cursor& cursor, int64_t count) {
  while (count > 0) {
    Progress progress = cursor.Advance(count, nullptr);
    if (progress.status.ok() || IsFatal(progress.status))
      return std::move(progress.status);
    count -= progress.count + 1;
  }
  return absl::OkStatus();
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

State ChainedCursor::NoteInput() const {
  State note;
  input_->Save(note);
  return note;
}

}  // namespace mirrorfeed::internal
