#include "runtime/interface/graph/evaluating_cursor.h"

#include <algorithm>
#include <cassert>
#include <chrono>
#include <utility>
#include <vector>

#include "base/interface/arithmetic.h"
#include "base/interface/errors.h"
#include "base/interface/trace_scope.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/interface/graph/skipped.h"
#include "runtime/src/graph/snapshot.h"

namespace mirrorfeed::internal {
namespace {

// Each thread should find a call to make while the stage takes the last ones.
constexpr int64_t kElementsAheadPerThread = 4;
constexpr int64_t kMaxBytesAhead = int64_t{32} << 20;
// With less, a few elements that are larger than expected could use it up.
constexpr int64_t kMinRoom = int64_t{256} << 20;
// A filter further up may never find another element, and nobody may need one.
constexpr std::chrono::seconds kMaxSpeculationTime{1};

bool LeavesSomeOut(const Node& node) {
  return node.is(StageKind::kIgnoreErrors) || node.traits().drops_items;
}

bool HidesBlend(const Node& last) {
  const std::vector<const Node*> nodes = Lineage(last);
  return nodes[0]->is(StageKind::kBlend) &&
         std::ranges::any_of(nodes, [](const Node* node) {
           return node->is(StageKind::kPack) ||
                  (node->properties().is_batch &&
                   !node->properties().batch_size);
         });
}

}  // namespace

EvaluatingCursor::EvaluatingCursor(const std::string& label,
                                   const Node& input_node,
                                   std::unique_ptr<Cursor> input,
                                   RunContext& context, Options options)
    : label_(label),
      properties_(input_node.properties()),
      input_(std::move(input)),
      context_(context),
      options_(std::move(options)),
      workload_(options_.workload.value_or(properties_.workload)),
      can_run_ahead_(options_.fields != nullptr && workload_.costly &&
                     !workload_.in_order && !properties_.has_side_effects &&
                     context.executor->threads() > 1 &&
                     !context.reads_on_demand),
      hides_blend_(can_run_ahead_ && HidesBlend(input_node)),
      reads_singly_(hides_blend_ ||
                    (can_run_ahead_ &&
                     FindNodeOrInner(input_node, LeavesSomeOut) != nullptr)),
      peers_(context.open_streams) {}

void EvaluatingCursor::Open() {
  const bool must_rewind = properties_.remembers_passes ||
                           (!chunks_.empty() && chunks_.back().is_abandoned);
  absl::Status status = must_rewind ? RewindInput() : absl::OkStatus();
  Forget();
  open_error_ = std::move(status);
  input_->Open();
}

AdvanceResult EvaluatingCursor::Advance(int64_t count, Block* out) {
  inputs_.Clear();
  if (!open_error_.ok())
    return {0, std::exchange(open_error_, absl::OkStatus())};
  if (can_run_ahead_) return AdvanceThroughChunks(count, out);
  if (out == nullptr || options_.fields == nullptr)
    return input_->Advance(count, out);
  return EvaluateNow(count, *out);
}

absl::Status EvaluatingCursor::Drain() {
  MF_RETURN_IF_ERROR(std::exchange(open_error_, absl::OkStatus()));
  MF_RETURN_IF_ERROR(RewindInput());
  return input_->Drain();
}

void EvaluatingCursor::Save(State& state) const {
  if (chunks_.empty()) {
    input_->Save(state);
    state.Write(0);
  } else {
    state.Append(chunks_.front().snapshot);
    state.Write(chunks_.front().served);
  }
}

absl::Status EvaluatingCursor::Restore(StateReader& state) {
  Forget();
  MF_RETURN_IF_ERROR(input_->Restore(state));
  // Format 1 never ran ahead, and has only the input.
  if (state.format() == 1) return absl::OkStatus();
  return Replay(*input_, {state.ReadCount()}, context_);
}

std::vector<int64_t> EvaluatingCursor::BlendInputCounts(int64_t unread) const {
  if (hides_blend_ && !chunks_.empty() && chunks_.front().served == 0)
    return chunks_.front().taken;
  for (const Chunk& chunk : chunks_) unread += chunk.left();
  return input_->BlendInputCounts(unread);
}

AdvanceResult EvaluatingCursor::EvaluateNow(int64_t count, Block& out) {
  Block inputs;
  AdvanceResult progress = input_->Advance(count, &inputs);
  const absl::StatusOr<Block> results =
      options_.derive != nullptr
          ? Evaluate(options_.derive(inputs), options_.fields, workload_,
                     context_)
          : Evaluate(inputs, options_.fields, workload_, context_);
  if (!results.ok()) return {0, Annotate(label_, results.status())};
  out.Append(*results);
  if (options_.keeps_inputs) inputs_.Append(inputs);
  return progress;
}

AdvanceResult EvaluatingCursor::AdvanceThroughChunks(int64_t count,
                                                     Block* out) {
  if (out != nullptr)
    largest_request_ =
        std::max(largest_request_, std::min(count, context_.block_size));
  int64_t done = 0;
  while (done < count) {
    if (!chunks_.empty() && chunks_.front().is_abandoned) {
      if (absl::Status status = RewindInput(); !status.ok())
        return {done, std::move(status)};
    }
    if (out != nullptr) {
      KeepAhead(count - done);
    } else if (chunks_.empty()) {
      AdvanceResult skipped = input_->Advance(count - done, nullptr);
      return {done + skipped.count, std::move(skipped.status)};
    }

    Chunk& chunk = chunks_.front();
    const int64_t length = std::min(count - done, chunk.left());
    if (out != nullptr && length > 0) {
      if (absl::Status status = FinishFront(); !status.ok())
        return {done, Annotate(label_, status)};
      if (chunk.is_abandoned) continue;
      out->Append(*chunk.results, chunk.served, length);
      if (options_.keeps_inputs)
        inputs_.Append(chunk.inputs, chunk.served, length);
      context_.bytes_made += chunk.bytes / chunk.inputs.size() * length;
    }
    AddSkipped(std::exchange(chunk.skipped, {}), context_.skipped);
    chunk.served += length;
    done += length;
    // An error or the end shows only to a request that reaches it.
    if (chunk.left() > 0 || (chunk.is_last() && done == count)) break;
    AdvanceResult progress = {done, std::move(chunk.error)};
    const bool stops = chunk.ends_pass || !progress.status.ok();
    chunks_.pop_front();
    if (stops) return progress;
  }
  return {done};
}

// What the read has skipped and made is counted when its elements are served.
EvaluatingCursor::Chunk& EvaluatingCursor::Read(int64_t count) {
  assert(chunks_.empty() || !chunks_.back().is_last());
  Chunk chunk = {TakeSnapshot(*input_)};
  if (hides_blend_) chunk.taken = input_->BlendInputCounts(0);
  std::swap(chunk.skipped, context_.skipped);
  const int64_t bytes_before = context_.bytes_made;
  chunk.error = input_->Advance(count, &chunk.inputs).status;
  chunk.ends_pass = chunk.error.ok() && chunk.inputs.size() < count;
  chunk.bytes = std::exchange(context_.bytes_made, bytes_before) - bytes_before;
  std::swap(chunk.skipped, context_.skipped);
  return chunks_.emplace_back(std::move(chunk));
}

void EvaluatingCursor::KeepAhead(int64_t needed) {
  const auto can_read = [this] {
    return chunks_.empty() || !chunks_.back().is_last();
  };
  int64_t ahead = -needed;
  for (const Chunk& chunk : chunks_) ahead += chunk.left();
  if (ahead < 0 && can_read()) {
    // An error here comes again when the chunk is finished.
    Start(Read(-ahead), Priority::kNormal).IgnoreError();
    ahead = 0;
  }
  // In two chunks or more, so that one is under way while the next is read.
  const int64_t wanted = ElementsToKeepAhead();
  const int64_t chunk_size =
      reads_singly_ ? 1 : std::min(CeilDivide(wanted, 2), context_.block_size);
  for (; ahead < wanted && can_read() &&
         std::chrono::steady_clock::now() >= context_.speculation_resumes;
       ahead += chunk_size)
    ReadSpeculatively(chunk_size);
}

void EvaluatingCursor::ReadSpeculatively(int64_t count) {
  const bool is_outermost = !context_.speculation;
  if (is_outermost)
    context_.speculation = {std::chrono::steady_clock::now() +
                            kMaxSpeculationTime};
  Chunk& chunk = Read(count);
  // A stage may be keeping its own "cancelled" for later, so ask the context.
  const bool was_cut_short =
      context_.speculation->was_cut_short || context_.stop.stop_requested();
  if (is_outermost) context_.speculation.reset();
  chunk.is_speculative = true;
  if (was_cut_short || IsFatal(chunk.error)) {
    chunk = {.snapshot = std::move(chunk.snapshot),
             .is_abandoned = true,
             .taken = std::move(chunk.taken)};
    PauseSpeculation();
  } else if (!Start(chunk, Priority::kSpeculative).ok()) {
    PauseSpeculation();
  }
}

void EvaluatingCursor::PauseSpeculation() {
  const auto now = std::chrono::steady_clock::now();
  if (context_.stop.stop_requested() || now < context_.speculation_resumes)
    return;
  context_.speculation_resumes = now + context_.next_speculation_pause;
  context_.next_speculation_pause *= 2;
}

int64_t EvaluatingCursor::ElementsToKeepAhead() const {
  if (bytes_per_element_ == 0 || context_.memory->room() < kMinRoom) return 0;
  const int64_t threads = context_.executor->threads();
  const int64_t useful = std::max(reads_singly_ ? 0 : largest_request_,
                                  kElementsAheadPerThread * threads);
  const int64_t modest =
      std::max(kMaxBytesAhead / bytes_per_element_, 2 * threads);
  // What is needed now must not run out of memory for what may be needed.
  const int64_t affordable =
      context_.memory->room() / 8 / peers_ / bytes_per_element_;
  return std::min({useful, modest, affordable});
}

absl::Status EvaluatingCursor::Start(Chunk& chunk, Priority priority) {
  MF_ASSIGN_OR_RETURN(
      chunk.evaluation,
      Evaluation::Start(options_.derive != nullptr
                            ? options_.derive(chunk.inputs)
                            : chunk.inputs,
                        options_.fields, workload_, context_, priority));
  return absl::OkStatus();
}

absl::Status EvaluatingCursor::FinishFront() {
  Chunk& chunk = chunks_.front();
  if (chunk.results) return absl::OkStatus();
  if (chunk.evaluation != nullptr) {
    HelpUntilFrontIsDone();
    MF_ASSIGN_OR_RETURN(chunk.results, chunk.evaluation->Finish());
  }
  // Work that ran ahead may have used up the memory, or have been cancelled
  // along with an earlier run. So it is tried again with nothing beside it.
  if (!chunk.results || !chunk.evaluation->fatal_failure().ok()) {
    PauseSpeculation();
    for (Chunk& each : chunks_) each.evaluation = nullptr;
    chunk.results.reset();
    // It may have more elements than are needed, and than fit.
    chunk.is_abandoned = chunk.is_speculative;
    if (chunk.is_abandoned) return absl::OkStatus();
    MF_RETURN_IF_ERROR(Start(chunk, Priority::kNormal));
    MF_ASSIGN_OR_RETURN(chunk.results, chunk.evaluation->Finish());
  }
  chunk.bytes += std::exchange(chunk.evaluation, nullptr)->bytes();
  bytes_per_element_ = chunk.bytes / chunk.inputs.size() + 1;
  return absl::OkStatus();
}

// While others make the front's last calls, this thread makes later ones.
void EvaluatingCursor::HelpUntilFrontIsDone() {
  const Job& front = chunks_.front().evaluation->job();
  if (front.done()) return;
  const SharedWorkTimer helping;
  for (Chunk& chunk : chunks_) {
    while (chunk.evaluation != nullptr && !front.done() &&
           chunk.evaluation->job().RunOne()) {
    }
  }
}

absl::Status EvaluatingCursor::RewindInput() {
  if (chunks_.empty()) return absl::OkStatus();
  const State snapshot = std::move(chunks_.front().snapshot);
  const int64_t served = chunks_.front().served;
  chunks_.clear();
  return Rewind(*input_, snapshot, served, context_);
}

void EvaluatingCursor::Forget() {
  chunks_.clear();
  inputs_.Clear();
  open_error_ = absl::OkStatus();

  largest_request_ = 0;
}

}  // namespace mirrorfeed::internal
