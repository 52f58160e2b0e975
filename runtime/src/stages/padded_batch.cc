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
#include "runtime/interface/graph/evaluate.h"
#include "runtime/interface/graph/evaluating_cursor.h"
#include "runtime/src/stages/batching.h"
#include "runtime/src/stages/padding.h"

namespace mirrorfeed {
namespace internal {
namespace {

class PaddedBatchCursor final : public BatchingCursor {
 public:
  PaddedBatchCursor(const Node& node, RunContext& context,
                    const Batching& batching, const PaddedBatchOptions& options)
      : BatchingCursor(
            node, context, batching,
            EvaluatedInput(node, context,
                           DynamicFieldsOf(node.inputs()[0]->properties()))),
        padder_(*BatchPadder::Make(input_properties(), options)) {}

 private:
  absl::Status Group(const Block& members, Block& out) override {
    for (int64_t first = 0, count = 0; first < members.size(); first += count) {
      count = std::min(batch_size(), members.size() - first);
      padder_.AppendBatch(members, first, count, out);
    }
    return absl::OkStatus();
  }

  const BatchPadder padder_;
};

class PaddedBatchStage final : public Stage {
 public:
  PaddedBatchStage(int64_t size, PaddedBatchOptions options)
      : batching_{size, options.drop_remainder}, options_(std::move(options)) {}

  std::string name() const override { return "PaddedBatch"; }
  std::string arguments() const override {
    return Concat(batching_, BatchPadder::Describe(options_));
  }

  StageId id() const override {
    StageId id = batching_.Id("PaddedBatch");
    BatchPadder::AddArguments(options_, id);
    return id;
  }

  SavedStage AsSaved(const StageId& saved) const override {
    return batching_.AsSaved(saved, [this](const Batching& batching) {
      return std::make_shared<PaddedBatchStage>(batching.size, options_);
    });
  }

  Traits traits(const Node& node) const override {
    return {.pads = true,
            .evaluates = RowsIf(!node.inputs()[0]->properties().largest),
            .evaluated_part = "the fields whose shapes vary"};
  }
  std::string OriginOf(const Node& /*node*/,
                       const std::string& field) const override {
    return BatchPadder::OriginOf(options_, field);
  }

  absl::StatusOr<Properties> Infer(Inputs inputs) const override {
    Properties members = inputs[0]->properties();
    MF_ASSIGN_OR_RETURN(const BatchPadder padder,
                        BatchPadder::Make(members, options_));
    members.spec = padder.row_spec();
    members.largest = members.spec;  // Dropped unless it is known.
    padder.AddPaddingValues(members);
    MarkEvaluated(members);
    return batching_.Infer(std::move(members));
  }

  std::unique_ptr<Cursor> MakeCursor(const Node& node,
                                     RunContext& context) const override {
    return std::make_unique<PaddedBatchCursor>(node, context, batching_,
                                               options_);
  }

 private:
  Batching batching_;
  PaddedBatchOptions options_;
};

}  // namespace
}  // namespace internal

Dataset Dataset::PaddedBatch(int64_t batch_size,
                             PaddedBatchOptions options) const {
  return internal::AppendBatchStage(
      *this, batch_size,
      std::make_shared<internal::PaddedBatchStage>(batch_size,
                                                   std::move(options)));
}

}  // namespace mirrorfeed
