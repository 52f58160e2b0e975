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
#include "mirrorfeed/dataset.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/interface/graph/cursor.h"
#include "runtime/interface/graph/evaluate.h"
#include "runtime/interface/graph/node.h"
#include "runtime/interface/tables/failed_table.h"
#include "runtime/interface/tables/specs.h"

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
      : ChainedCursor(node, context),
        passes_differ_(PassesDiffer(input_properties())) {}

  // As in tf.data, a pass that was left before its end does not count.
  void Open() override {
    position_ = 0;
    if (snapshot_ && (has_seen_end_ || !passes_differ_)) return;
    Forget();
    snapshot_ = SnapshotInput();
    input().Open();
  }

  Progress Advance(int64_t count, Block* out) override {
    Progress progress;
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
    state.Write(snapshot_ ? *snapshot_ : SnapshotInput());
    state.Write(snapshot_ ? 1 : 0);
    state.Write(has_seen_end_ ? 1 : 0);
    state.Write(position_);
    state.Write(ErrorsSoFar());
  }

  absl::Status Restore(StateReader& state) override {
    const std::string_view snapshot = state.ReadBytes();
    const bool was_open = state.ReadInt() != 0;
    const bool saw_end = state.ReadInt() != 0;
    const bool is_right = snapshot_ && is_sound_ &&
                          (!passes_differ_ || (saw_end && has_all_ &&
                                               snapshot == snapshot_->bytes()));
    if (!is_right) {
      Forget();
      StateReader reader(snapshot);
      MF_RETURN_IF_ERROR(input().Restore(reader));
      if (was_open) Open();
    }
    has_seen_end_ = saw_end;
    position_ = state.ReadInt();
    KnownErrors known(state.ReadInt());
    MF_RETURN_IF_ERROR(KeepAtLeast(saw_end ? kUnbounded : position_));
    for (const auto& [position, error] : errors_) {
      if (has_seen_end_ || position < position_)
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
    is_sound_ = false;
    const int64_t asked =
        std::min(count, context().MaxBlockSize({.holds_bytes = true}));
    Block taken;
    const Progress progress = input().Advance(asked, &taken);
    if (IsFatal(progress.status)) return progress.status;
    MF_ASSIGN_OR_RETURN(
        const Block stored,
        Materialize(taken, input_properties().workload, context()));
    MF_RETURN_IF_ERROR(Keep(stored));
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
    MF_ASSIGN_OR_RETURN(const Block merged, Materialize(loose, {}, context()));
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
    merged_ = loose_bytes_ = loose_segments_ = 0;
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
  int64_t merged_ = 0;
  int64_t loose_bytes_ = 0;
  int64_t loose_segments_ = 0;
};

class CacheStage final : public Stage {
 public:
  std::string name() const override { return "Cache"; }
  std::string arguments() const override { return ""; }

  Traits traits(const Node& node) const override {
    const Properties& kept = node.properties();
    const bool is_known =
        IsCount(kept.cardinality) && kept.largest && !IsIndirect(kept.spec);
    return {.passes_fields = true,
            .stores = true,
            .evaluates = "all fields",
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
  return Extend(*this, std::make_shared<internal::CacheStage>());
}

}  // namespace mirrorfeed
