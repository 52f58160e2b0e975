#include "sharding/interface/steps.h"

#include <memory>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "base/interface/arithmetic.h"
#include "base/interface/errors.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/interface/graph/cursor.h"
#include "runtime/interface/graph/evaluate.h"
#include "runtime/interface/graph/evaluating_cursor.h"
#include "runtime/interface/tables/failed_table.h"
#include "sharding/src/balancing.h"
#include "sharding/src/rebatch.h"

namespace mirrorfeed::internal {
namespace {

// In a row, before an endless dataset is taken to have no full batch at all.
constexpr int64_t kMaxDropped = 10'000;

absl::Status AllAreShort() {
  return InvalidArgument(
      "every batch of this endless dataset is short, so no step would ever "
      "come; repeat before batching, or keep the remainder");
}

class DropShortCursor final : public ChainedCursor {
 public:
  DropShortCursor(const Node& node, RunContext& context)
      : ChainedCursor(
            node, context,
            std::make_unique<EvaluatingCursor>(
                node, context,
                EvaluatingCursor::Options{
                    .fields = DynamicFieldsOf(node.inputs()[0]->properties()),
                    .keeps_inputs = true})) {}

  AdvanceResult Advance(int64_t count, Block* out) override {
    const int64_t full = node().properties().batch_size.value_or(0);
    int64_t kept = 0;
    while (kept < count) {
      const int64_t asked = std::min(count - kept, StepsAtATime(full));
      Block batches;
      AdvanceResult taken = input().Advance(asked, &batches);
      const Block sized = ResolveShapes(batches);
      const Block inputs = static_cast<EvaluatingCursor&>(input()).TakeInputs();
      for (const Segment& segment : sized.segments()) {
        const Table& table = *segment.table;
        // An element that failed as it was measured has no true size.
        const bool is_unmeasured =
            inputs.is_dynamic() && !FailureOf(table).ok();
        if (table.layout().spec()[0].shape[0] < full && !is_unmeasured) {
          dropped_in_a_row_ += segment.size();
          continue;
        }
        kept += segment.size();
        dropped_in_a_row_ = 0;
        if (out != nullptr) out->Append(segment);
      }
      taken.status.Update(context().CheckStop());
      if (dropped_in_a_row_ > kMaxDropped && input_properties().may_be_endless)
        taken.status.Update(AllAreShort());
      if (taken.count < asked || !taken.status.ok()) {
        return {kept, std::move(taken.status)};
      }
    }
    return {kept};
  }

 private:
  // A long skip needs each batch's size, and so references to all its rows.
  int64_t StepsAtATime(int64_t full) const {
    return CeilDivide(context().block_size, full);
  }

  int64_t dropped_in_a_row_ = 0;
};

// It is known if just the last of the batches can be short: if they come from
// one pass over a known number of rows, and nothing since has changed them.
int64_t CountOfFullBatches(const Node& batches) {
  const Node* node = &batches;
  while (node->is(StageKind::kPrefetch) ||
         (node->stage()->map_steps() != nullptr && node->properties().largest))
    node = node->inputs()[0].get();
  const Properties& own = node->properties();
  if (node->inputs().size() != 1 || !own.batch_size) return kUnknownCardinality;
  const Properties& rows = node->inputs()[0]->properties();
  const bool makes_them =
      !rows.is_batch && !rows.batch_size && IsCount(rows.cardinality) &&
      own.cardinality == CeilDivide(rows.cardinality, *own.batch_size);
  return makes_them ? rows.cardinality / *own.batch_size : kUnknownCardinality;
}

class DropShortStage final : public Stage {
 public:
  std::string name() const override { return "DropShortSteps"; }
  std::string arguments() const override { return ""; }
  StageId id() const override { return {"DropShortSteps"}; }
  Keeps keeps() const override { return {.provenance = true}; }

  Traits traits(const Node& /*node*/) const override {
    return {.passes_fields = true,
            .is_per_element = true,
            .evaluates = Evaluates::kNothing};
  }

  absl::StatusOr<Properties> Infer(Inputs inputs) const override {
    Properties properties = inputs[0]->properties();
    if (properties.cardinality == kInfinite && properties.largest &&
        (*properties.largest)[0].shape[0] < properties.batch_size) {
      return AllAreShort();
    }
    if (properties.cardinality > 0 && !IsKnown(properties.spec)) {
      properties.cardinality = CountOfFullBatches(*inputs[0]);
    }
    properties.random_access = false;
    return properties;
  }

  std::unique_ptr<Cursor> MakeCursor(const Node& node,
                                     RunContext& context) const override {
    return std::make_unique<DropShortCursor>(node, context);
  }
};

}  // namespace

absl::StatusOr<Steps> SplitIntoSteps(const NodePtr& batches, int64_t replicas,
                                     Remainder remainder,
                                     AutoShardPolicy policy,
                                     const Worker& worker) {
  const Properties& properties = batches->properties();
  if (const auto rows = SharedFirstDim(properties.spec); !rows.ok()) {
    return InvalidArgument(
        "each element must be a batch to share among "
        "replicas, but after ",
        batches->label(), " ", rows.status().message(), "; add a batch stage");
  }
  if (remainder != Remainder::kKeep && !properties.batch_size) {
    return InvalidArgument("remainder ",
                           remainder == Remainder::kPad ? "pad" : "drop",
                           " needs a batch stage, to know the full size, and "
                           "no later stage that changes the number of rows");
  }
  ReplicaSplit split = {replicas};
  const bool is_shared = policy == AutoShardPolicy::kData;
  MF_ASSIGN_OR_RETURN(
      const NodePtr balanced,
      BalanceAcrossReplicas(batches,
                            is_shared ? replicas * worker.count : replicas,
                            is_shared ? 1 : worker.count));
  Dataset steps(balanced);
  if (remainder == Remainder::kPad)
    split.pad_to =
        CeilDivide(properties.batch_size.value_or(0), replicas * worker.count);
  if (remainder == Remainder::kDrop)
    steps = AppendStage(steps, std::make_shared<DropShortStage>());
  if (is_shared) {
    split.replicas *= worker.count;
    split.replicas_before = replicas * worker.index;
  } else if (worker.count > 1) {
    // So that a step still holds about one batch over all workers.
    steps = AppendStage(steps, MakeRebatchStage(worker.count));
  }
  MF_RETURN_IF_ERROR(steps.status());
  // AutoShardRewriter may have balanced them already.
  const bool is_rebatched = FindNode(*batches, [](const Node& node) {
                              return node.is(StageKind::kRebatch);
                            }) != nullptr;
  return Steps{*steps.node(), split,
               balanced != batches || (is_rebatched && !properties.batch_size)};
}

}  // namespace mirrorfeed::internal
