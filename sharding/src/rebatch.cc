#include "sharding/src/rebatch.h"

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/interface/arithmetic.h"
#include "base/interface/errors.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/interface/graph/backlog_cursor.h"
#include "runtime/interface/graph/evaluate.h"
#include "runtime/interface/graph/evaluating_cursor.h"
#include "runtime/interface/tables/batch_table.h"
#include "runtime/interface/tables/failed_table.h"
#include "runtime/interface/tables/specs.h"
#include "sharding/interface/replica_split.h"

namespace mirrorfeed::internal {
namespace {

// Each batch's rows are dealt out to `split.replicas`. From the share `first`
// on, each `together` of them make a part.
struct BatchSlicing {
  Share PartOf(int64_t part, int64_t rows) const {
    const int64_t start = split.ShareOf(first + part * together, rows).first;
    return {start,
            split.ShareOf(first + (part + 1) * together, rows).first - start};
  }

  // The same for a batch with share_ends, which may divide each of those shares
  // further. Sets `own` to the part's ends.
  Share PartOf(int64_t part, std::span<const int64_t> ends,
               std::vector<int64_t>& own) const {
    const int64_t each = std::ssize(ends) / split.replicas;
    const int64_t before = (first + part * together) * each;
    const int64_t start = before == 0 ? 0 : ends[before - 1];
    for (const int64_t end : ends.subspan(before, together * each))
      own.push_back(end - start);
    return {start, own.back()};
  }

  ReplicaSplit split;
  int64_t first = 0;
  int64_t together = 1;
  int64_t parts = 1;
};

class RebatchCursor final : public BacklogCursor {
 public:
  RebatchCursor(const Node& node, RunContext& context,
                const BatchSlicing& slicing)
      : BacklogCursor(
            node, context,
            EvaluatedInput(node, context,
                           FieldsToSplitOf(node.inputs()[0]->properties()))),
        slicing_(slicing) {}

 private:
  int64_t InputsFor(int64_t count) override {
    return CeilDivide(count, slicing_.parts);
  }

  absl::StatusOr<Block> Prepare(const Block& inputs) override {
    MF_ASSIGN_OR_RETURN(
        const Block batches,
        MakeSplittable(inputs, input_properties().workload, context()));
    Block parts;
    for (const Segment& segment : batches.segments()) {
      const ElementSpec& spec = segment.table->layout().spec();
      const absl::StatusOr<int64_t> rows =
          Annotate(node().label(), SharedFirstDim(spec));
      absl::Status failure = FailureOf(*segment.table);
      failure.Update(rows.status());
      if (!failure.ok()) {
        parts.Append(FailedElements(spec, segment.size() * slicing_.parts,
                                    std::move(failure)));
        continue;
      }
      for (int64_t i = 0; i < segment.size(); ++i)
        AppendParts(segment.With(segment.rows.Slice(i, 1)), *rows, parts);
    }
    return parts;
  }

  AdvanceResult Serve(const Segment& entries, Block* out) override {
    if (out != nullptr) out->Append(entries);
    return {entries.size()};
  }

  void AppendParts(const Segment& batch, int64_t rows, Block& out) {
    Block all;
    batch.table->Split(batch.rows, all);
    ElementSpec spec = batch.table->layout().spec();
    const std::span<const int64_t> ends = batch.table->origin().share_ends();
    const bool is_balanced = !ends.empty() && ends.back() == rows &&
                             std::ssize(ends) % slicing_.split.replicas == 0;
    for (int64_t part = 0; part < slicing_.parts; ++part) {
      std::vector<int64_t> own_ends;
      const Share share = is_balanced ? slicing_.PartOf(part, ends, own_ends)
                                      : slicing_.PartOf(part, rows);
      for (FieldSpec& field : spec) field.shape[0] = share.count;
      if (layout_ == nullptr || layout_->spec() != spec)
        layout_ = Layout::Make(spec);
      Block own;
      own.Append(all, share.first, share.count);
      out.Append({MakeBatchTable(layout_, std::move(own), std::move(own_ends)),
                  RowOrder::Run(0, 1)});
    }
  }

  const BatchSlicing& slicing_;
  LayoutPtr layout_;
};

class RebatchStage final : public Stage {
 public:
  RebatchStage(std::string name, std::string arguments,
               const BatchSlicing& slicing, std::optional<int64_t> worker)
      : name_(std::move(name)),
        arguments_(std::move(arguments)),
        slicing_(slicing),
        worker_(worker) {}

  std::string name() const override { return name_; }
  std::string arguments() const override { return arguments_; }
  StageId id() const override {
    return {name_, {{"first", slicing_.first}, {"parts", slicing_.parts}}};
  }
  StageKind kind() const override { return StageKind::kRebatch; }
  Keeps keeps() const override { return {.provenance = true}; }

  Traits traits(const Node& /*node*/) const override {
    return {.passes_fields = true,
            .is_per_element = true,
            .evaluates = Evaluates::kNothing};
  }

  absl::StatusOr<Properties> Infer(Inputs inputs) const override {
    constexpr int64_t kMaxReplicasOfAWorker = 4096;
    if (slicing_.together < 1 || slicing_.together > kMaxReplicasOfAWorker)
      return InvalidArgument("replicas must be from 1 to ",
                             kMaxReplicasOfAWorker);
    Properties properties = inputs[0]->properties();
    MF_RETURN_IF_ERROR(SharedFirstDim(properties.spec).status());
    for (FieldSpec& field : properties.spec) field.shape[0] = kUnknownDim;
    if (properties.largest) {
      for (FieldSpec& field : *properties.largest)
        field.shape[0] = slicing_.PartOf(0, field.shape[0]).count;
    }
    if (std::optional<int64_t>& size = properties.batch_size)
      size = std::max<int64_t>(slicing_.PartOf(0, *size).count, 1);
    if (int64_t& count = properties.cardinality; IsCount(count)) {
      count = SaturatingMultiply(count, slicing_.parts);
      if (count == kUnbounded) count = kUnknownCardinality;
    }
    if (worker_) properties.worker = worker_;
    properties.random_access = false;
    return properties;
  }

  std::unique_ptr<Cursor> MakeCursor(const Node& node,
                                     RunContext& context) const override {
    return std::make_unique<RebatchCursor>(node, context, slicing_);
  }

 private:
  std::string name_;
  std::string arguments_;
  BatchSlicing slicing_;
  std::optional<int64_t> worker_;
};

}  // namespace

StagePtr MakeRebatchStage(int64_t parts) {
  return std::make_shared<RebatchStage>(
      "CutIntoSteps", Concat(parts),
      BatchSlicing{.split = {parts}, .parts = parts}, std::nullopt);
}

StagePtr MakeOwnRowsStage(int64_t workers, int64_t index, int64_t replicas) {
  const int64_t bounded = std::clamp<int64_t>(replicas, 0, int64_t{1} << 31);
  return std::make_shared<RebatchStage>(
      "OwnRows", Concat("worker ", index, " of ", workers),
      BatchSlicing{{workers * bounded}, index * bounded, bounded}, index);
}

}  // namespace mirrorfeed::internal
