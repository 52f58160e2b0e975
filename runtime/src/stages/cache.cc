#include <algorithm>
#include <cstdint>
#include <iterator>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/interface/arithmetic.h"
#include "base/interface/errors.h"
#include "base/interface/units.h"
#include "mirrorfeed/dataset.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/interface/graph/cursor.h"
#include "runtime/interface/graph/evaluate.h"
#include "runtime/interface/graph/evaluating_cursor.h"
#include "runtime/interface/graph/node.h"
#include "runtime/interface/tables/failed_table.h"
#include "runtime/interface/tables/specs.h"
#include "runtime/src/graph/snapshot.h"

namespace mirrorfeed {
namespace internal {
namespace {

// Whether it matters which of the input's passes is kept.
bool PassesDiffer(const Properties& input) {
  return input.remembers_passes || input.has_side_effects;
}

// What it keeps follows from where its input was when the pass began. So that
// is all that it saves, and a restore fills it again if it has to. It keeps
// errors too, so that all passes are alike.
class CacheCursor final : public ChainedCursor {
 public:
  CacheCursor(const Node& node, RunContext& context)
      : ChainedCursor(node, context, EvaluatedInput(node, context, AllFields)),
        passes_differ_(PassesDiffer(input_properties())) {}

  // As in tf.data, a pass that was left before its end does not count.
  void Open() override {
    position_ = 0;
    if (snapshot_ && (has_seen_end_ || !passes_differ_)) return;
    Forget();
    snapshot_ = TakeSnapshot(input());
    input().Open();
  }

  AdvanceResult Advance(int64_t count, Block* out) override {
    AdvanceResult progress;
    while (progress.count < count) {
      const int64_t wanted = count - progress.count;
      if (position_ == kept_.size()) progress.status = KeepMore(wanted);
      if (!progress.status.ok()) break;
      if (position_ == kept_.size()) {
        has_seen_end_ = passes_differ_;
        break;
      }
      const auto error = errors_.lower_bound(position_);
      const int64_t length = std::min(
          wanted,
          (error != errors_.end() ? error->first : kept_.size()) - position_);
      if (length == 0) {
        ++position_;
        return {progress.count, error->second};
      }
      if (out != nullptr) out->Append(kept_, position_, length);
      position_ += length;
      progress.count += length;
    }
    return progress;
  }

  absl::Status Drain() override {
    has_seen_end_ = passes_differ_;
    return passes_differ_ ? KeepAtLeast(kUnbounded) : absl::OkStatus();
  }

  void Save(State& state) const override {
    state.Write(snapshot_ ? *snapshot_ : TakeSnapshot(input()));
    state.Write(snapshot_ ? 1 : 0);
    state.Write(has_seen_end_ ? 1 : 0);
    state.Write(position_);
    state.Write(ErrorsSoFar());
  }

  absl::Status Restore(StateReader& state) override {
    const State snapshot(state.ReadBytes(), state.format());
    const bool was_open = state.ReadBool();
    const bool saw_end = state.ReadBool();
    const int64_t position = state.ReadCount(was_open ? kMaxSavedCount : 0);
    KnownErrors known(state.ReadCount());
    MF_RETURN_IF_ERROR(state.status());
    const bool is_right =
        snapshot_ && is_sound_ &&
        (!passes_differ_ ||
         (saw_end && has_all_ && snapshot.bytes() == snapshot_->bytes()));
    if (!is_right) {
      Forget();
      MF_RETURN_IF_ERROR(RestoreSnapshot(input(), snapshot));
      if (was_open) Open();
    }
    has_seen_end_ = saw_end;
    position_ = position;
    MF_RETURN_IF_ERROR(KeepAtLeast(saw_end ? kUnbounded : position_));
    if (position_ > kept_.size())
      return DataLoss(node().label(),
                      ": its input ends before the position, so it has changed "
                      "or the state is corrupt");
    for (const auto& [place, error] : errors_) {
      if (has_seen_end_ || place < position_)
        MF_RETURN_IF_ERROR(known.Meet(error));
    }
    return known.CheckAllMet();
  }

 private:
  // A shuffle is fastest over few tables. These bound what is copied at once.
  static constexpr int64_t kMergeBytes = int64_t{64} << 20;
  static constexpr int64_t kMergeSegments = 4096;

  int64_t ErrorsSoFar() const {
    return std::distance(errors_.begin(), has_seen_end_
                                              ? errors_.end()
                                              : errors_.lower_bound(position_));
  }

  absl::Status KeepAtLeast(int64_t count) {
    while (kept_.size() < count && !has_all_)
      MF_RETURN_IF_ERROR(KeepMore(count - kept_.size()));
    return absl::OkStatus();
  }

  absl::Status KeepMore(int64_t count) {
    if (has_all_) return absl::OkStatus();
    const absl::Status status = TakeAndKeep(count);
    return absl::IsResourceExhausted(status) ? TooLarge(status) : status;
  }

  // Whatever allocation has failed, the cache is the one that keeps growing.
  absl::Status TooLarge(const absl::Status& cause) const {
    if (kept_bytes_ < context().memory->limit() / 4) return cause;
    const int64_t all = input_properties().cardinality;
    std::string message = Concat(
        node().label(), ": it has outgrown the memory_budget of ",
        FormatBytes(context().memory->limit()), ", with ",
        FormatBytes(kept_bytes_), " for its first ", kept_.size(), " elements");
    if (IsCount(all))
      message += Concat("; all ", all, " would take about ",
                        FormatBytes(SaturatingMultiply(
                            CeilDivide(kept_bytes_, kept_.size()), all)));
    return absl::ResourceExhaustedError(message +
                                        "; raise the budget, or cache the data "
                                        "in a smaller form or not at all");
  }

  absl::Status TakeAndKeep(int64_t count) {
    is_sound_ = false;
    const int64_t asked =
        std::min(count, context().MaxBlockSize({.holds_bytes = true}));
    Block stored;
    const int64_t bytes_before = context().bytes_made;
    const AdvanceResult progress = input().Advance(asked, &stored);
    if (IsFatal(progress.status)) return progress.status;
    MF_RETURN_IF_ERROR(context().CheckStop());
    const int64_t kept_before = kept_.size();
    MF_RETURN_IF_ERROR(Keep(stored));
    if (kept_.size() > kept_before)
      kept_bytes_ += context().bytes_made - bytes_before;
    if (!progress.status.ok()) {
      errors_.emplace(kept_.size(), progress.status);
      kept_.Append(
          FailedElements(node().properties().spec, 1, progress.status));
    }
    has_all_ = progress.status.ok() && progress.count < asked;
    MF_RETURN_IF_ERROR(MergeIfDue());
    is_sound_ = true;
    return absl::OkStatus();
  }

  absl::Status Keep(const Block& stored) {
    for (const Segment& segment : stored.segments()) {
      // An element that had no memory is not one that fails in every pass.
      if (absl::Status failure = FailureOf(*segment.table);
          absl::IsResourceExhausted(failure))
        return failure;
      const Layout& layout = segment.table->layout();
      // Strings may point into far more than they need, such as whole records.
      if (IsIndirect(layout.spec())) {
        MF_RETURN_IF_ERROR(
            segment.table->Compact(segment.rows, *context().memory, kept_));
      } else {
        kept_.Append(segment);
        loose_bytes_ += segment.size() * layout.total_bytes();
        ++loose_segments_;
      }
    }
    return absl::OkStatus();
  }

  absl::Status MergeIfDue() {
    if (loose_segments_ < 2 || (!has_all_ && loose_bytes_ < kMergeBytes &&
                                loose_segments_ < kMergeSegments))
      return absl::OkStatus();
    // It is only for speed, and takes as much again for a moment.
    if (context().memory->room() / 2 < loose_bytes_) return absl::OkStatus();
    Block loose;
    loose.Append(kept_, merged_, kept_.size() - merged_);
    MF_ASSIGN_OR_RETURN(const Block merged,
                        Evaluate(loose, AllFields, {}, context()));
    kept_.Truncate(merged_);
    kept_.Append(merged);
    merged_ = kept_.size();
    loose_bytes_ = loose_segments_ = 0;
    return absl::OkStatus();
  }

  void Forget() {
    snapshot_.reset();
    kept_.Clear();
    errors_.clear();
    kept_bytes_ = merged_ = loose_bytes_ = loose_segments_ = 0;
    has_all_ = has_seen_end_ = false;
    is_sound_ = true;
  }

  const bool passes_differ_;
  std::optional<State>
      snapshot_;  // The input's, before it was opened for `kept_`.
  int64_t position_ = 0;
  bool has_seen_end_ = false;

  Block kept_;  // With an entry for each of `errors_`.
  std::map<int64_t, absl::Status> errors_;
  bool has_all_ = false;
  bool is_sound_ = true;  // False if the input may be out of step with `kept_`.
  int64_t kept_bytes_ = 0;  // About, since it counts what was read for them.
  int64_t merged_ = 0;
  int64_t loose_bytes_ = 0;
  int64_t loose_segments_ = 0;
};

class CacheStage final : public Stage {
 public:
  std::string name() const override { return "Cache"; }
  std::string arguments() const override { return ""; }

  StageId id() const override { return {"Cache"}; }
  StageKind kind() const override { return StageKind::kCache; }
  Keeps keeps() const override { return {.random_access = true}; }

  Traits traits(const Node& node) const override {
    const Properties& kept = node.properties();
    const bool is_known =
        IsCount(kept.cardinality) && kept.largest && !IsIndirect(kept.spec);
    return {.passes_fields = true,
            .is_per_element = true,
            .evaluated_part = "all fields",
            .memory = is_known ? SaturatingMultiply(
                                     kept.cardinality,
                                     Layout::Make(*kept.largest)->total_bytes())
                               : -1};
  }

  absl::StatusOr<Properties> Infer(Inputs inputs) const override {
    Properties properties = inputs[0]->properties();
    properties.remembers_passes = PassesDiffer(properties);
    properties.holds_bytes = false;
    properties.workload = {};
    properties.provenance.reset();
    return properties;
  }

  std::unique_ptr<Cursor> MakeCursor(const Node& node,
                                     RunContext& context) const override {
    return std::make_unique<CacheCursor>(node, context);
  }
};

}  // namespace
}  // namespace internal

Dataset Dataset::Cache() const {
  return AppendStage(*this, std::make_shared<internal::CacheStage>());
}

}  // namespace mirrorfeed
