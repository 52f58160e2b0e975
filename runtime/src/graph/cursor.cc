#include "runtime/interface/graph/cursor.h"

#include "runtime/src/executor/call_limit.h"

namespace mirrorfeed::internal {

absl::Status RunContext::CheckStop() {
  if (speculation && std::chrono::steady_clock::now() > speculation->deadline)
    speculation->was_cut_short = true;
  if (stop.stop_requested() || (speculation && speculation->was_cut_short))
    return absl::CancelledError("cancelled");
  return files->PollMapped();
}

std::shared_ptr<CallLimit> RunContext::LimitFor(const std::string& label,
                                                int64_t calls) {
  std::shared_ptr<CallLimit>& limit = call_limits[label];
  if (limit == nullptr) limit = std::make_shared<CallLimit>(calls);
  return limit;
}

AdvanceResult AdvanceInParts(
    int64_t count, absl::FunctionRef<int64_t()> max_part,
    absl::FunctionRef<AdvanceResult(int64_t)> advance) {
  AdvanceResult progress;
  // An error may come with a whole part, as when a stop is noticed after it.
  while (progress.count < count && progress.status.ok()) {
    const int64_t end =
        progress.count + std::min(count - progress.count, max_part());
    progress.Add(advance(end - progress.count));
    if (progress.count < end) break;
  }
  return progress;
}

ChainedCursor::ChainedCursor(const Node& node, RunContext& context)
    : ChainedCursor(node, context, node.inputs()[0]->MakeCursor(context)) {}

void ChainedCursor::Open() { input_->Open(); }

AdvanceResult ChainedCursor::Advance(int64_t count, Block* out) {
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

std::vector<int64_t> ChainedCursor::BlendInputCounts(int64_t unread) const {
  // Rows that are unbatched say nothing of the batches that they came in.
  return input_->BlendInputCounts(
      input_properties().is_batch == node_.properties().is_batch ? unread : 0);
}

void ChainedCursor::SaveCounters(State& state) const {
  for (const Counter& counter : counters_) state.Write(*counter.value);
}

void ChainedCursor::RestoreCounters(StateReader& state) {
  for (const Counter& counter : counters_)
    *counter.value = state.ReadCount(counter.max);
}

}  // namespace mirrorfeed::internal
