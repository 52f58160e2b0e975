#include "runtime/src/graph/sequencer.h"

#include <algorithm>
#include <memory>
#include <optional>
#include <utility>

#include "base/src/arithmetic.h"
#include "base/src/errors.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/src/graph/evaluate.h"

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
      context_(std::move(context)),
      cursor_(root_->MakeCursor(context_)) {
  cursor_->Save(unopened_);
}

void Sequencer::Next(int64_t most_steps, Stretch& stretch) {
  if (!std::exchange(is_open_, true)) cursor_->Open();
  auto saved = std::make_shared<State>();
  cursor_->Save(*saved);
  stretch.start = {.epoch = epoch_, .step = step_, .cursors = std::move(saved)};

  const int64_t left = steps_per_epoch_.value_or(kUnbounded) - step_;
  const int64_t asked = std::min(most_steps, left);
  stretch.elements.Clear();
  context_.skipped = {};
  Progress progress = cursor_->Advance(asked, &stretch.elements);
  stretch.skipped = std::move(context_.skipped);
  if (stretch.elements.is_boxed()) {
    absl::StatusOr<Block> unboxed =
        Unbox(stretch.elements, root_->properties().workload, context_);
    if (!unboxed.ok()) progress = {0, unboxed.status()};
    stretch.elements = std::move(unboxed).value_or(Block());
  }
  step_ += progress.count;
  stretch.error = std::move(progress.status);
  stretch.ends_epoch =
      stretch.error.ok() && (progress.count < asked || asked == left);
  if (stretch.ends_epoch) {
    ++epoch_;
    step_ = 0;
    is_open_ = steps_per_epoch_.has_value();
  }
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
  is_open_ = bookmark.cursors != nullptr;
  epoch_ = bookmark.epoch;
  step_ = bookmark.step;
  StateReader state(is_open_ ? bookmark.cursors->bytes() : unopened_.bytes());
  MF_RETURN_IF_ERROR(cursor_->Restore(state));
  if (!is_open_) return SkipEpochs(bookmark.epoch);
  return cursor_->Advance(bookmark.steps_since_saved, nullptr).status;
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
