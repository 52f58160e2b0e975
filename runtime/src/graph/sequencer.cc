#include "runtime/interface/graph/sequencer.h"

#include <algorithm>
#include <cassert>
#include <memory>
#include <optional>
#include <utility>

#include "absl/status/status.h"
#include "base/interface/arithmetic.h"
#include "base/interface/errors.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/interface/graph/evaluate.h"
#include "runtime/interface/graph/evaluating_cursor.h"
#include "runtime/src/graph/blend_positions.h"
#include "runtime/src/graph/snapshot.h"

namespace mirrorfeed::internal {

absl::StatusOr<std::unique_ptr<Sequencer>> Sequencer::Create(
    const NodePtr& root, std::optional<int64_t> steps_per_epoch,
    RunContext context) {
  const Dataset data(root);
  MF_ASSIGN_OR_RETURN(NodePtr node,
                      (steps_per_epoch ? data.Repeat() : data).node());
  return std::unique_ptr<Sequencer>(
      new Sequencer(std::move(node), steps_per_epoch, std::move(context)));
}

Sequencer::Sequencer(NodePtr root, std::optional<int64_t> steps_per_epoch,
                     RunContext context)
    : root_(std::move(root)),
      steps_per_epoch_(steps_per_epoch),
      has_blend_(Lineage(*root_)[0]->is(StageKind::kBlend)),
      counts_by_step_(has_blend_ ||
                      FindNodeOrInner(*root_,
                                      [](const Node& node) {
                                        return node.traits().drops_items;
                                      }) != nullptr),
      context_(std::move(context)) {
  const OpenSources::Scope scope(context_.sources, *root_, /*key=*/0);
  cursor_ = std::make_unique<EvaluatingCursor>(
      root_->label(), *root_, root_->MakeCursor(context_), context_,
      EvaluatingCursor::Options{DynamicFieldsOf(root_->properties())});
  unopened_ = TakeSnapshot(*cursor_);
}

void Sequencer::Next(int64_t max_steps, StepRange& range) {
  if (!std::exchange(is_open_, true)) {
    cursor_->Open();
    saved_ = nullptr;
  }
  range.start = {
      .epoch = epoch_,
      .step = step_,
      .cursors = saved_ != nullptr ? std::move(saved_) : SaveCursors(),
      .taken = BlendInputCounts()};
  range.end.reset();
  const int64_t left = steps_per_epoch_.value_or(kUnbounded) - step_;
  const int64_t asked = std::min(max_steps, left);
  range.elements.Clear();
  context_.skipped = {};
  const int64_t bytes_before = context_.bytes_made;
  AdvanceResult progress = Advance(asked, range);
  const auto open_sources = context_.sources.Snapshot();
  range.start.open_sources = open_sources;
  range.skipped = std::move(context_.skipped);
  if (range.elements.is_dynamic())
    range.elements = ResolveShapes(range.elements);
  assert(range.elements.size() == progress.count && progress.count <= asked);
  range.bytes_made = context_.bytes_made - bytes_before;
  step_ += progress.count;
  range.error = std::move(progress.status);
  range.ends_epoch =
      range.error.ok() && (progress.count < asked || asked == left);
  if (!range.error.ok()) return;
  saved_ = SaveCursors();
  if (progress.count == asked)
    range.end = {.epoch = epoch_,
                 .step = step_,
                 .cursors = saved_,
                 .open_sources = open_sources,
                 .taken = BlendInputCounts()};
  if (!range.ends_epoch) return;
  ++epoch_;
  step_ = 0;
  is_open_ = steps_per_epoch_.has_value();
  range.next_epoch = {.epoch = epoch_,
                      .cursors = saved_,
                      .opens_pass = !is_open_,
                      .open_sources = open_sources,
                      .taken = BlendInputCounts()};
}

AdvanceResult Sequencer::Advance(int64_t steps, StepRange& range) {
  range.counts.clear();
  if (!counts_by_step_) return cursor_->Advance(steps, &range.elements);
  for (int64_t done = 0; done < steps; ++done) {
    AdvanceResult step = cursor_->Advance(1, &range.elements);
    if (step.count == 0) return {done, std::move(step.status)};
    range.counts.push_back({BlendInputCounts(),
                            std::exchange(context_.skipped.tokens, 0),
                            std::exchange(context_.skipped.documents, 0)});
  }
  return {steps};
}

BlendInputCountsPtr Sequencer::BlendInputCounts() const {
  return has_blend_ ? std::make_shared<std::vector<int64_t>>(
                          cursor_->BlendInputCounts(0))
                    : nullptr;
}

absl::Status Sequencer::CheckReachable(const Checkpoint& checkpoint) const {
  if (checkpoint.cursors != nullptr) return checkpoint.cursors->complete();
  if (checkpoint.epoch < 0) {
    return InvalidArgument("the epoch must not be negative, got ",
                           checkpoint.epoch);
  }
  if (checkpoint.epoch > 0 && !steps_per_epoch_ &&
      root_->properties().cardinality == kInfinite) {
    return InvalidArgument("the dataset never ends, so it has no epoch ",
                           checkpoint.epoch, "; set steps_per_epoch");
  }
  return absl::OkStatus();
}

absl::Status Sequencer::Seek(const Checkpoint& checkpoint) {
  const bool is_saved = checkpoint.cursors != nullptr;
  is_open_ = is_saved && !checkpoint.opens_pass;
  epoch_ = checkpoint.epoch;
  step_ = checkpoint.step;
  saved_ = nullptr;
  context_.sources.Expect(checkpoint.open_sources);
  context_.speculation.reset();
  if (steps_per_epoch_ && step_ > *steps_per_epoch_)
    return DataLoss("the state is corrupt: its step is past steps_per_epoch");
  MF_RETURN_IF_ERROR(
      RestoreSnapshot(*cursor_, is_saved ? *checkpoint.cursors : unopened_));
  if (!is_saved) MF_RETURN_IF_ERROR(SkipEpochs(checkpoint.epoch));
  const int64_t steps = is_saved ? checkpoint.steps_since_saved : step_;
  if (steps == 0) return absl::OkStatus();
  if (!std::exchange(is_open_, true)) cursor_->Open();
  return cursor_->Advance(steps, nullptr).status;
}

Checkpoint Sequencer::Here() const {
  return {.epoch = epoch_,
          .step = step_,
          .cursors = SaveCursors(),
          .opens_pass = !is_open_,
          .taken = BlendInputCounts()};
}

int64_t Sequencer::GivenBy(const Stage& stage) {
  const auto& positions = context_.Shared<BlendPositions>()->by_stage;
  const auto blend = positions.find(&stage);
  return blend != positions.end() ? *blend->second : 0;
}

std::shared_ptr<const State> Sequencer::SaveCursors() const {
  return std::make_shared<State>(TakeSnapshot(*cursor_));
}

absl::Status Sequencer::SkipEpochs(int64_t count) {
  if (steps_per_epoch_) {
    cursor_->Open();
    is_open_ = true;
    return cursor_
        ->Advance(SaturatingMultiply(count, *steps_per_epoch_), nullptr)
        .status;
  }
  if (!root_->properties().remembers_passes) return absl::OkStatus();
  for (; count > 0; --count) {
    MF_RETURN_IF_ERROR(context_.CheckStop());
    cursor_->Open();
    MF_RETURN_IF_ERROR(cursor_->Drain());
  }
  return absl::OkStatus();
}

}  // namespace mirrorfeed::internal
