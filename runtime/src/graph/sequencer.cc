#include "runtime/interface/graph/sequencer.h"

#include <algorithm>
#include <memory>
#include <optional>
#include <utility>

#include "absl/status/status.h"
#include "base/interface/arithmetic.h"
#include "base/interface/errors.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/interface/graph/evaluate.h"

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
      context_(std::move(context)) {
  const OpenSources::Scope scope(context_.sources, *root_, /*key=*/0);
  cursor_ = root_->MakeCursor(context_);
  cursor_->Save(unopened_);
}

void Sequencer::Next(int64_t most_steps, Stretch& stretch) {
  if (!std::exchange(is_open_, true)) {
    cursor_->Open();
    saved_ = nullptr;
  }
  stretch.start = {
      .epoch = epoch_,
      .step = step_,
      .cursors = saved_ != nullptr ? std::move(saved_) : SaveCursors()};
  stretch.end.reset();
  const int64_t left = steps_per_epoch_.value_or(kUnbounded) - step_;
  const int64_t asked = std::min(most_steps, left);
  stretch.elements.Clear();
  context_.skipped = {};
  const int64_t bytes_before = context_.bytes_made;
  Progress progress = cursor_->Advance(asked, &stretch.elements);
  const auto open_sources = context_.sources.Snapshot();
  stretch.start.open_sources = open_sources;
  stretch.skipped = std::move(context_.skipped);
  if (stretch.elements.is_boxed()) {
    absl::StatusOr<Block> unboxed =
        Unbox(stretch.elements, root_->properties().workload, context_);
    if (!unboxed.ok()) progress = {0, unboxed.status()};
    stretch.elements = std::move(unboxed).value_or(Block());
  }
  stretch.bytes_made = context_.bytes_made - bytes_before;
  step_ += progress.count;
  stretch.error = std::move(progress.status);
  stretch.ends_epoch =
      stretch.error.ok() && (progress.count < asked || asked == left);
  if (!stretch.error.ok()) return;
  saved_ = SaveCursors();
  if (progress.count == asked)
    stretch.end = {.epoch = epoch_,
                   .step = step_,
                   .cursors = saved_,
                   .open_sources = open_sources};
  if (!stretch.ends_epoch) return;
  ++epoch_;
  step_ = 0;
  is_open_ = steps_per_epoch_.has_value();
  stretch.next_epoch = {.epoch = epoch_,
                        .cursors = saved_,
                        .opens_pass = !is_open_,
                        .open_sources = open_sources};
}

absl::Status Sequencer::CheckReachable(const Bookmark& bookmark) const {
  if (bookmark.cursors != nullptr) return bookmark.cursors->complete();
  if (bookmark.epoch < 0) {
    return InvalidArgument("the epoch must not be negative, got ",
                           bookmark.epoch);
  }
  if (bookmark.epoch > 0 && !steps_per_epoch_ &&
      root_->properties().cardinality == kInfinite) {
    return InvalidArgument("the dataset never ends, so it has no epoch ",
                           bookmark.epoch, "; set steps_per_epoch");
  }
  return absl::OkStatus();
}

absl::Status Sequencer::Seek(const Bookmark& bookmark) {
  const bool is_saved = bookmark.cursors != nullptr;
  is_open_ = is_saved && !bookmark.opens_pass;
  epoch_ = bookmark.epoch;
  step_ = bookmark.step;
  saved_ = nullptr;
  context_.sources.Expect(bookmark.open_sources);
  StateReader state(is_saved ? bookmark.cursors->bytes() : unopened_.bytes());
  MF_RETURN_IF_ERROR(cursor_->Restore(state));
  if (!is_saved) return SkipEpochs(bookmark.epoch);
  return is_open_ ? cursor_->Advance(bookmark.steps_since_saved, nullptr).status
                  : absl::OkStatus();
}

std::shared_ptr<const State> Sequencer::SaveCursors() const {
  auto state = std::make_shared<State>();
  cursor_->Save(*state);
  return state;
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
