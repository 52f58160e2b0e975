#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "base/src/errors.h"
#include "mirrorfeed/dataset.h"
#include "runtime/src/graph/cursor.h"
#include "runtime/src/graph/node.h"
#include "runtime/src/sources/range.h"
#include "runtime/src/tables/combiner.h"

namespace mirrorfeed {
namespace internal {
namespace {

class EnumerateCursor final : public ChainedCursor {
 public:
  EnumerateCursor(const Node& node, RunContext& context,
                  const TablePtr& indexes)
      : ChainedCursor(node, context),
        indexes_(indexes),
        combiner_(Combiner::OfAllFields(
            std::array{input_properties().spec.size(), size_t{1}})) {
    Track({&position_});
  }

  void Open() override {
    position_ = 0;
    input().Open();
  }

  Progress Advance(int64_t count, Block* out) override {
    std::array<Block, 2> parts;
    Progress progress =
        input().Advance(count, out != nullptr ? parts.data() : nullptr);
    if (out != nullptr) {
      parts[1].Append({indexes_, RowOrder::Run(position_, progress.count)});
      combiner_.Append(parts, *out);
    }
    // An error has its index too, as an element that fails later would.
    position_ += progress.count + (progress.status.ok() ? 0 : 1);
    return progress;
  }

 private:
  const TablePtr& indexes_;
  Combiner combiner_;
  int64_t position_ = 0;
};

class EnumerateStage final : public Stage {
 public:
  explicit EnumerateStage(int64_t start)
      : start_(start), indexes_(MakeRangeTable("index", start, 1)) {}

  std::string name() const override { return "Enumerate"; }
  std::string arguments() const override { return Concat("from ", start_); }

  Traits traits(const Node& /*node*/) const override {
    return {.goes_by_position = true, .shows_positions = true};
  }

  absl::StatusOr<Properties> Infer(Inputs inputs) const override {
    Properties properties = inputs[0]->properties();
    const FieldSpec& index = indexes_->layout().spec()[0];
    properties.spec.push_back(index);
    if (properties.largest) properties.largest->push_back(index);
    properties.batch_size.reset();
    properties.is_batch = false;
    properties.provenance.reset();
    return properties;
  }

  std::unique_ptr<Cursor> MakeCursor(const Node& node,
                                     RunContext& context) const override {
    return std::make_unique<EnumerateCursor>(node, context, indexes_);
  }

 private:
  int64_t start_;
  TablePtr indexes_;
};

}  // namespace
}  // namespace internal

Dataset Dataset::Enumerate(int64_t start) const {
  return Extend(*this, std::make_shared<internal::EnumerateStage>(start));
}

}  // namespace mirrorfeed
