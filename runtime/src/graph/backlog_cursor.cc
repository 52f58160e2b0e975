#include "runtime/interface/graph/backlog_cursor.h"

#include <algorithm>
#include <utility>

#include "base/interface/errors.h"
#include "runtime/src/graph/snapshot.h"

namespace mirrorfeed::internal {

void BacklogCursor::Open() {
  Forget();
  input().Open();
}

AdvanceResult BacklogCursor::Advance(int64_t count, Block* out) {
  AdvanceResult progress;
  while (progress.count < count && progress.status.ok()) {
    const int64_t wanted = count - progress.count;
    if (served_ < backlog_.size()) {
      const auto [segment, offset] = backlog_.Locate(served_);
      const int64_t length = std::min(wanted, segment->size() - offset);
      AdvanceResult part =
          Serve(segment->With(segment->rows.Slice(offset, length)), out);
      served_ += part.positions();
      progress.Add(std::move(part));
    } else if (!error_after_backlog_.ok()) {
      progress.status = std::exchange(error_after_backlog_, absl::OkStatus());
    } else if (input_ended_) {
      break;
    } else {
      progress.status = Refill(std::min(
          InputsFor(wanted), context().MaxBlockSize(input_properties())));
    }
  }
  return progress;
}

void BacklogCursor::Save(State& state) const {
  SaveCounters(state);
  const bool is_behind =
      served_ < backlog_.size() || !error_after_backlog_.ok();
  state.Write(is_behind ? snapshot_ : TakeSnapshot(input()));
  state.Write(is_behind ? inputs_asked_ : 0);
  state.Write(is_behind ? served_ : 0);
}

absl::Status BacklogCursor::Restore(StateReader& state) {
  Forget();
  RestoreCounters(state);
  MF_RETURN_IF_ERROR(RestoreSnapshot(input(), state));
  if (const int64_t inputs = state.ReadCount(); inputs > 0) {
    MF_RETURN_IF_ERROR(Refill(inputs));
  }
  served_ = state.ReadCount();
  if (served_ <= backlog_.size()) return absl::OkStatus();
  // An error that cut the backlog short says more.
  MF_RETURN_IF_ERROR(error_after_backlog_);
  return DataLoss(node().label(),
                  ": its input ends before the position, so it has changed or "
                  "the state is corrupt");
}

absl::Status BacklogCursor::Refill(int64_t inputs) {
  Forget();
  MF_RETURN_IF_ERROR(context().CheckStop());
  snapshot_ = TakeSnapshot(input());
  inputs_asked_ = inputs;
  Block taken;
  const AdvanceResult progress = input().Advance(inputs, &taken);
  error_after_backlog_ = progress.status;
  input_ended_ = progress.status.ok() && (inputs == 0 || taken.size() < inputs);
  MF_ASSIGN_OR_RETURN(backlog_, Annotate(node().label(), Prepare(taken)));
  return absl::OkStatus();
}

void BacklogCursor::Forget() {
  backlog_.Clear();
  served_ = 0;
  error_after_backlog_ = absl::OkStatus();
  input_ended_ = false;
}

}  // namespace mirrorfeed::internal
