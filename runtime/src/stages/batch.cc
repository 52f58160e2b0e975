#include <algorithm>
#include <memory>
#include <string>
#include <utility>

#include "base/src/arithmetic.h"
#include "base/src/errors.h"
#include "mirrorfeed/dataset.h"
#include "runtime/src/graph/cursor.h"
#include "runtime/src/tables/batch_table.h"
#include "runtime/src/tables/failed_table.h"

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

class BatchCursor final : public ChainedCursor {
 public:
  BatchCursor(const Node& node, RunContext& context, int64_t size,
              bool drop_remainder)
      : ChainedCursor(node, context),
        size_(size),
        drop_remainder_(drop_remainder) {}

  Progress Advance(int64_t count, Block* out) override {
    Block members;
    Progress taken = input().Advance(SaturatingMultiply(count, size_),
                                     out != nullptr ? &members : nullptr);
    // An error loses the batch that it falls in.
    if (drop_remainder_ || !taken.status.ok()) {
      taken.count -= taken.count % size_;
    }
    for (int64_t first = 0; out != nullptr && first < taken.count;) {
      first += Group(members, first, taken.count - first, *out);
    }
    return {CeilDivide(taken.count, size_), std::move(taken.status)};
  }

 private:
  // Appends as many batches as can share a table; returns the members used.
  int64_t Group(const Block& members, int64_t first, int64_t left, Block& out) {
    const int64_t size = std::min(size_, left);
    const int64_t alike = std::min(CountAlike(members, first), left);
    const Table& leader = *members.Locate(first).segment->table;
    if (alike < size) {
      const Table& odd = *members.Locate(first + alike).segment->table;
      out.Append(FailedElements(StackedSpec(leader.layout().spec(), size), 1,
                                Mismatch(leader, odd)));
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

  absl::Status Mismatch(const Table& first, const Table& second) const {
    // The shape of an element that has failed means nothing.
    MF_RETURN_IF_ERROR(FailureOf(first));
    MF_RETURN_IF_ERROR(FailureOf(second));
    return InvalidArgument(
        node().label(), ": the elements of a batch differ in shape (",
        first.layout().spec(), " and ", second.layout().spec(), ")");
  }

  const LayoutPtr& Stacked(const LayoutPtr& member, int64_t size) {
    if (member != last_member_ || size != last_stacked_->spec()[0].shape[0]) {
      last_member_ = member;
      last_stacked_ = Layout::Make(StackedSpec(member->spec(), size));
    }
    return last_stacked_;
  }

  const int64_t size_;
  const bool drop_remainder_;
  LayoutPtr last_member_;
  LayoutPtr last_stacked_;
};

class BatchStage final : public Stage {
 public:
  BatchStage(int64_t size, bool drop_remainder)
      : size_(size), drop_remainder_(drop_remainder) {}

  std::string name() const override { return "Batch"; }
  std::string arguments() const override {
    return Concat(size_, drop_remainder_ ? ", drop_remainder" : "");
  }

  absl::StatusOr<Properties> Infer(Inputs inputs) const override {
    if (size_ < 1) return InvalidArgument("batch_size must be at least 1");
    Properties properties = inputs[0]->properties();
    int64_t largest = size_;
    if (int64_t& count = properties.cardinality; IsCount(count)) {
      largest = std::min(size_, count);
      count = drop_remainder_ ? count / size_ : CeilDivide(count, size_);
    }
    properties.spec =
        StackedSpec(properties.spec, drop_remainder_ ? size_ : kUnknownDim);
    if (properties.largest) {
      properties.largest = StackedSpec(*properties.largest, largest);
    }
    properties.batch_size = size_;
    if (std::optional<Provenance>& provenance = properties.provenance;
        provenance && std::exchange(provenance->batched, true)) {
      provenance.reset();
    }
    return properties;
  }

  std::unique_ptr<Cursor> MakeCursor(const Node& node,
                                     RunContext& context) const override {
    return std::make_unique<BatchCursor>(node, context, size_, drop_remainder_);
  }

 private:
  int64_t size_;
  bool drop_remainder_;
};

}  // namespace
}  // namespace internal

Dataset Dataset::Batch(int64_t batch_size, BatchOptions options) const {
  return Extend(*this, std::make_shared<internal::BatchStage>(
                           batch_size, options.drop_remainder));
}

}  // namespace mirrorfeed
