#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "base/interface/arithmetic.h"
#include "base/interface/errors.h"
#include "mirrorfeed/dataset.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/interface/graph/backlog_cursor.h"
#include "runtime/interface/graph/evaluate.h"
#include "runtime/interface/graph/evaluating_cursor.h"
#include "runtime/interface/tables/failed_table.h"
#include "runtime/interface/tables/specs.h"
#include "runtime/src/graph/lookahead.h"

namespace mirrorfeed {
namespace internal {
namespace {

// With no bound on an element's rows, only one is ever sure to be needed.
// Reading ahead lets threads share the work all the same.
std::unique_ptr<Cursor> InputOfUnbatch(const Node& node, RunContext& context) {
  constexpr int64_t kReach = 256;
  const Node& input = *node.inputs()[0];
  std::unique_ptr<Cursor> evaluated =
      EvaluatedInput(node, context, FieldsToSplitOf(input.properties()));
  if (input.properties().largest) return evaluated;
  auto ahead = std::make_unique<Lookahead>(
      input, context, std::move(evaluated), [&](const Block& read) {
        return MakeSplittable(read, input.properties().workload, context);
      });
  ahead->set_reach(kReach);
  return ahead;
}

class UnbatchCursor final : public BacklogCursor {
 public:
  UnbatchCursor(const Node& node, RunContext& context)
      : BacklogCursor(node, context, InputOfUnbatch(node, context)) {}

 private:
  int64_t InputsFor(int64_t count) override {
    const std::optional<ElementSpec>& largest = input_properties().largest;
    if (!largest) return 1;
    const int64_t max_rows = (*largest)[0].shape[0];
    return max_rows == 0 ? 0 : CeilDivide(count, max_rows);
  }

  absl::StatusOr<Block> Prepare(const Block& inputs) override {
    MF_ASSIGN_OR_RETURN(
        const Block elements,
        MakeSplittable(inputs, input_properties().workload, context()));
    Block rows;
    for (const Segment& segment : elements.segments()) Split(segment, rows);
    return rows;
  }

  AdvanceResult Serve(const Segment& entries, Block* out) override {
    if (out != nullptr) out->Append(entries);
    return {entries.size()};
  }

  void Split(const Segment& elements, Block& rows) const {
    const ElementSpec& spec = elements.table->layout().spec();
    absl::Status failure = FailureOf(*elements.table);
    failure.Update(Annotate(node().label(), SharedFirstDim(spec).status()));
    if (failure.ok()) {
      elements.table->Split(elements.rows, rows);
    } else {
      rows.Append(FailedElements(RowSpec(spec),
                                 elements.size() * spec[0].shape[0], failure));
    }
  }
};

class UnbatchStage final : public Stage {
 public:
  std::string name() const override { return "Unbatch"; }
  std::string arguments() const override { return ""; }

  StageId id() const override { return {"Unbatch"}; }

  Traits traits(const Node& node) const override {
    return {.passes_fields = true,
            .is_per_element = true,
            .looks_ahead = !node.inputs()[0]->properties().largest,
            .evaluates = RowsIf(node.inputs()[0]->properties().may_fail),
            .evaluated_part = "what a function makes of a whole element"};
  }

  absl::StatusOr<Properties> Infer(Inputs inputs) const override {
    Properties properties = inputs[0]->properties();
    MF_ASSIGN_OR_RETURN(const int64_t rows, SharedFirstDim(properties.spec));
    properties.cardinality = Cardinality(properties.cardinality, rows);
    properties.spec = RowSpec(properties.spec);
    if (properties.largest) properties.largest = RowSpec(*properties.largest);
    if (!HasRows(properties.largest, properties.batch_size)) {
      properties.batch_size.reset();
    }
    properties.is_batch = properties.batch_size.has_value();
    properties.may_fail |= rows == kUnknownDim;
    properties.holds_bytes |= properties.may_fail;
    properties.random_access = false;
    properties.provenance.reset();
    return properties;
  }

  std::unique_ptr<Cursor> MakeCursor(const Node& node,
                                     RunContext& context) const override {
    return std::make_unique<UnbatchCursor>(node, context);
  }

 private:
  static bool HasRows(const std::optional<ElementSpec>& largest,
                      std::optional<int64_t> rows) {
    return largest && rows && SharedFirstDim(*largest).value_or(0) == *rows;
  }

  static int64_t Cardinality(int64_t elements, int64_t rows) {
    if (elements == 0 || rows == 0) return 0;
    if (!IsCount(elements)) return elements;
    if (rows == kUnknownDim) return kUnknownCardinality;
    const int64_t total = SaturatingMultiply(elements, rows);
    return total == kUnbounded ? kUnknownCardinality : total;
  }
};

}  // namespace
}  // namespace internal

Dataset Dataset::Unbatch() const {
  return AppendStage(*this, std::make_shared<internal::UnbatchStage>());
}

}  // namespace mirrorfeed
