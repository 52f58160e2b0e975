#include <cstdint>
#include <memory>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "mirrorfeed/dataset.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/interface/tables/batch_table.h"
#include "runtime/src/stages/batching.h"
#include "runtime/src/stages/ragged_rows.h"

namespace mirrorfeed {
namespace internal {
namespace {

// The size of a ragged batch in a table is known, so it evaluates nothing.
class RaggedBatchCursor final : public BatchingCursor {
 public:
  RaggedBatchCursor(const Node& node, RunContext& context,
                    const Batching& batching)
      : BatchingCursor(node, context, batching,
                       node.inputs()[0]->MakeCursor(context)),
        rows_(node) {}

 private:
  absl::Status Group(const Block& members, Block& out) override {
    const int64_t batches = members.size() / batch_size();
    const int64_t rest = members.size() % batch_size();
    const Block dynamic = rows_.AsDynamic(members);
    if (batches > 0)
      out.Append({Batches(dynamic, batch_size()), RowOrder::Run(0, batches)});
    Block last;
    last.Append(dynamic, members.size() - rest, rest);
    if (rest > 0)
      out.Append({Batches(std::move(last), rest), RowOrder::Run(0, 1)});
    return absl::OkStatus();
  }

  TablePtr Batches(Block members, int64_t size) const {
    return MakeBatchTable(rows_.BatchLayout(size), std::move(members));
  }

  const RaggedRows rows_;
};

class RaggedBatchStage final : public Stage {
 public:
  explicit RaggedBatchStage(Batching batching)
      : batching_(std::move(batching)) {}

  std::string name() const override { return "RaggedBatch"; }
  std::string arguments() const override { return Concat(batching_); }

  StageId id() const override { return batching_.Id("RaggedBatch"); }
  SavedStage AsSaved(const StageId& saved) const override {
    return batching_.AsSaved(saved, [](Batching batching) {
      return std::make_shared<RaggedBatchStage>(std::move(batching));
    });
  }
  Keeps keeps() const override {
    return {.random_access = true, .provenance = true};
  }

  Traits traits(const Node& /*node*/) const override {
    return {.passes_fields = true, .evaluates = Evaluates::kNothing};
  }

  absl::StatusOr<Properties> Infer(Inputs inputs) const override {
    MF_ASSIGN_OR_RETURN(Properties members,
                        RaggedRows::Infer(inputs[0]->properties()));
    return batching_.Infer(std::move(members));
  }

  std::unique_ptr<Cursor> MakeCursor(const Node& node,
                                     RunContext& context) const override {
    return std::make_unique<RaggedBatchCursor>(node, context, batching_);
  }

 private:
  Batching batching_;
};

}  // namespace
}  // namespace internal

Dataset Dataset::RaggedBatch(int64_t batch_size, BatchOptions options) const {
  const internal::Batching batching = {batch_size, options.drop_remainder,
                                       std::move(options.schedule)};
  return internal::AppendBatchStage(
      *this, batching.final_size(),
      std::make_shared<internal::RaggedBatchStage>(batching));
}

}  // namespace mirrorfeed
