#include <algorithm>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/interface/errors.h"
#include "mirrorfeed/dataset.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/interface/graph/cursor.h"
#include "runtime/interface/graph/evaluate.h"
#include "runtime/interface/graph/evaluating_cursor.h"
#include "runtime/interface/graph/node.h"
#include "runtime/interface/graph/skipped.h"
#include "runtime/interface/tables/failed_table.h"

namespace mirrorfeed {
namespace internal {
namespace {

// An input that may never end, and gives only errors, would be a hang.
constexpr int64_t kMaxFailuresInARow = int64_t{1} << 20;

class IgnoreErrorsCursor final : public ChainedCursor {
 public:
  IgnoreErrorsCursor(const Node& node, RunContext& context)
      : ChainedCursor(node, context,
                      EvaluatedInput(node, context,
                                     node.inputs()[0]->properties().may_fail
                                         ? AllFields
                                         : FieldSelector())) {
    Track({{&failures_in_a_row_}});
  }

  void Open() override {
    failures_in_a_row_ = 0;
    input().Open();
  }

  AdvanceResult Advance(int64_t count, Block* out) override {
    AdvanceResult progress;
    bool ended = false;
    while (progress.count < count && !ended && progress.status.ok()) {
      const int64_t asked = std::min(
          count - progress.count, context().MaxBlockSize(node().properties()));
      Block taken;
      const AdvanceResult part = input().Advance(asked, &taken);
      ended = part.status.ok() && part.count < asked;
      progress.status = KeepGood(taken, progress.count, out);
      if (progress.status.ok()) progress.status = Skip(1, part.status);
    }
    return progress;
  }

  absl::Status Drain() override {
    for (absl::Status error; !(error = input().Drain()).ok();)
      MF_RETURN_IF_ERROR(Skip(1, error));
    return absl::OkStatus();
  }

 private:
  absl::Status KeepGood(const Block& elements, int64_t& kept, Block* out) {
    for (const Segment& segment : elements.segments()) {
      if (const absl::Status failure = FailureOf(*segment.table);
          !failure.ok()) {
        MF_RETURN_IF_ERROR(Skip(segment.size(), failure));
        continue;
      }
      if (out != nullptr) out->Append(segment);
      kept += segment.size();
      failures_in_a_row_ = 0;
    }
    return absl::OkStatus();
  }

  // Records `count` times an error, if it is one. Returns what cannot be
  // ignored.
  absl::Status Skip(int64_t count, const absl::Status& error) {
    MF_RETURN_IF_ERROR(context().CheckStop());
    if (error.ok() || IsFatal(error)) return error;
    AddSkipped({count, {error}}, context().skipped);
    failures_in_a_row_ += count;
    const bool may_never_end =
        input_properties().may_be_endless || input_properties().may_block;
    if (!may_never_end || failures_in_a_row_ < kMaxFailuresInARow)
      return absl::OkStatus();
    return absl::ResourceExhaustedError(
        Concat(node().label(), ": gave up after ", kMaxFailuresInARow,
               " failures in a row; the last was ", error.message()));
  }

  int64_t failures_in_a_row_ = 0;
};

class IgnoreErrorsStage final : public Stage {
 public:
  std::string name() const override { return "IgnoreErrors"; }
  std::string arguments() const override { return ""; }

  StageId id() const override { return {"IgnoreErrors"}; }
  StageKind kind() const override { return StageKind::kIgnoreErrors; }
  Keeps keeps() const override { return {.provenance = true}; }

  Traits traits(const Node& node) const override {
    return {.is_per_element = true,
            .evaluates = RowsIf(node.inputs()[0]->properties().may_fail),
            .evaluated_part = "all fields"};
  }

  absl::StatusOr<Properties> Infer(Inputs inputs) const override {
    Properties properties = inputs[0]->properties();
    if (std::exchange(properties.may_fail, false)) {
      MarkEvaluated(properties);
      properties.workload = {};
    }
    if (properties.cardinality > 0)
      properties.cardinality = kUnknownCardinality;
    properties.random_access = false;
    return properties;
  }

  std::unique_ptr<Cursor> MakeCursor(const Node& node,
                                     RunContext& context) const override {
    return std::make_unique<IgnoreErrorsCursor>(node, context);
  }
};

}  // namespace
}  // namespace internal

Dataset Dataset::IgnoreErrors() const {
  return AppendStage(*this, std::make_shared<internal::IgnoreErrorsStage>());
}

}  // namespace mirrorfeed
