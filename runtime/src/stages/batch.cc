#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/interface/arithmetic.h"
#include "base/interface/errors.h"
#include "mirrorfeed/dataset.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/interface/graph/cursor.h"
#include "runtime/interface/graph/evaluate.h"
#include "runtime/interface/graph/evaluating_cursor.h"
#include "runtime/interface/tables/batch_table.h"
#include "runtime/interface/tables/failed_table.h"
#include "runtime/interface/tables/specs.h"
#include "runtime/src/stages/batching.h"

namespace mirrorfeed {
namespace internal {
namespace {

// How many elements from `first` on have the layout of that one.
int64_t CountAlike(const Block& block, int64_t first) {
  auto [segment, offset] = block.Locate(first);
  const Layout& layout = segment->table->layout();
  int64_t count = -offset;
  for (; first + count < block.size() && segment->table->layout() == layout;
       ++segment) {
    count += segment->size();
  }
  return count;
}

class BatchCursor final : public BatchingCursor {
 public:
  BatchCursor(const Node& node, RunContext& context, const Batching& batching)
      : BatchingCursor(
            node, context, batching,
            std::make_unique<EvaluatingCursor>(
                node, context,
                EvaluatingCursor::Options{
                    .fields = DynamicFieldsOf(node.inputs()[0]->properties()),
                    .keeps_inputs = true})) {}

 private:
  absl::Status Group(const Block& members, Block& out) override {
    Block resolved;
    if (members.is_dynamic()) resolved = ResolveShapes(members);
    const Block originals =
        static_cast<EvaluatingCursor&>(input()).TakeInputs();
    for (int64_t first = 0; first < members.size();)
      first +=
          GroupAlike(resolved.size() > 0 ? resolved : members,
                     originals.size() > 0 ? originals : members, first, out);
    return absl::OkStatus();
  }

  // Appends as many batches as can share a table; returns the members used.
  // `originals` are the same before evaluation, which know their files.
  int64_t GroupAlike(const Block& members, const Block& originals,
                     int64_t first, Block& out) {
    const int64_t size = std::min(batch_size(), members.size() - first);
    const int64_t alike = CountAlike(members, first);
    const Table& leader = *members.Locate(first).segment->table;
    if (alike < size) {
      out.Append(
          FailedElements(StackedSpec(leader.layout().spec(), size), 1,
                         Mismatch(members, originals, first, first + alike)));
      return size;
    }
    const int64_t batches = alike / size;
    Block used;
    used.Append(members, first, batches * size);
    out.Append(
        {MakeBatchTable(Stacked(leader.shared_layout(), size), std::move(used)),
         RowOrder::Run(0, batches)});
    return batches * size;
  }

  absl::Status Mismatch(const Block& members, const Block& originals,
                        int64_t first, int64_t second) const {
    std::string both;
    for (const int64_t member : {first, second}) {
      const Table& table = *members.Locate(member).segment->table;
      // The shape of an element that has failed means nothing.
      MF_RETURN_IF_ERROR(FailureOf(table));
      const auto [original, offset] = originals.Locate(member);
      const std::string place =
          original->table->SourceLocation(original->rows[offset]);
      both += Concat(member == first ? "" : " and ", table.layout().spec(),
                     place.empty() ? "" : " from ", place);
    }
    const bool has_images = FindField(node().properties().spec, "image").ok();
    return InvalidArgument(node().label(),
                           ": the elements of a batch differ in shape (", both,
                           "); ", has_images ? "resize or crop them, or " : "",
                           "use padded_batch or ragged_batch");
  }

  const LayoutPtr& Stacked(const LayoutPtr& member, int64_t size) {
    if (member != last_member_ || size != last_stacked_->spec()[0].shape[0]) {
      last_member_ = member;
      last_stacked_ = Layout::Make(StackedSpec(member->spec(), size));
    }
    return last_stacked_;
  }

  LayoutPtr last_member_;
  LayoutPtr last_stacked_;
};

class BatchStage final : public Stage {
 public:
  explicit BatchStage(Batching batching) : batching_(std::move(batching)) {}

  std::string name() const override { return "Batch"; }
  std::string arguments() const override { return Concat(batching_); }

  StageId id() const override { return batching_.Id("Batch"); }
  SavedStage AsSaved(const StageId& saved) const override {
    return batching_.AsSaved(saved, [](Batching batching) {
      return std::make_shared<BatchStage>(std::move(batching));
    });
  }
  Keeps keeps() const override {
    return {.random_access = true, .provenance = true};
  }

  Traits traits(const Node& node) const override {
    return {.passes_fields = true,
            .evaluates = RowsIf(!node.inputs()[0]->properties().largest),
            .evaluated_part = "the fields whose shapes vary"};
  }

  std::optional<int64_t> CountBefore(const Node& /*node*/, size_t /*input*/,
                                     int64_t position) const override {
    if (!batching_.schedule.empty()) return std::nullopt;
    return position / batching_.size;
  }

  absl::StatusOr<Properties> Infer(Inputs inputs) const override {
    Properties members = inputs[0]->properties();
    members.may_fail |= !IsKnown(members.spec);
    if (!members.largest) MarkEvaluated(members);
    return batching_.Infer(std::move(members));
  }

  std::unique_ptr<Cursor> MakeCursor(const Node& node,
                                     RunContext& context) const override {
    return std::make_unique<BatchCursor>(node, context, batching_);
  }

 private:
  Batching batching_;
};

}  // namespace
}  // namespace internal

Dataset Dataset::Batch(int64_t batch_size, BatchOptions options) const {
  const internal::Batching batching = {batch_size, options.drop_remainder,
                                       std::move(options.schedule)};
  return internal::AppendBatchStage(
      *this, batching.final_size(),
      std::make_shared<internal::BatchStage>(batching));
}

}  // namespace mirrorfeed
