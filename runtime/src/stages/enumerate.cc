#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "base/interface/errors.h"
#include "mirrorfeed/dataset.h"
#include "runtime/interface/graph/cursor.h"
#include "runtime/interface/graph/node.h"
#include "runtime/src/sources/range.h"
#include "runtime/src/stages/numbering_cursor.h"
#include "runtime/src/tables/combiner.h"

namespace mirrorfeed {
namespace internal {
namespace {

class EnumerateCursor final : public NumberingCursor {
 public:
  EnumerateCursor(const Node& node, RunContext& context,
                  const TablePtr& indexes)
      : NumberingCursor(
            node, context, node.inputs()[0]->MakeCursor(context),
            Combiner::OfAllFields(std::array{
                node.inputs()[0]->properties().spec.size(), size_t{1}})),
        indexes_(indexes) {
    Track({{position()}});
  }

 private:
  TablePtr Numbers() const override { return indexes_; }

  const TablePtr& indexes_;
};

class EnumerateStage final : public Stage {
 public:
  explicit EnumerateStage(int64_t start)
      : start_(start), indexes_(MakeRangeTable("index", start, 1)) {}

  std::string name() const override { return "Enumerate"; }
  std::string arguments() const override { return Concat("from ", start_); }

  StageId id() const override { return {"Enumerate", {{"start", start_}}}; }
  Keeps keeps() const override { return {.random_access = true}; }

  Traits traits(const Node& /*node*/) const override {
    return {.outputs_positions = true, .evaluates = Evaluates::kNothing};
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
  return AppendStage(*this, std::make_shared<internal::EnumerateStage>(start));
}

}  // namespace mirrorfeed
