#include <algorithm>
#include <memory>
#include <string>

#include "base/src/arithmetic.h"
#include "base/src/errors.h"
#include "mirrorfeed/dataset.h"
#include "runtime/src/graph/backlog_cursor.h"
#include "runtime/src/graph/materialize.h"
#include "runtime/src/tables/failed_table.h"

namespace mirrorfeed {
namespace internal {
namespace {

class UnbatchCursor final : public BacklogCursor {
 public:
  using BacklogCursor::BacklogCursor;

 private:
  int64_t InputsFor(int64_t count) const override {
    const std::optional<ElementSpec>& largest = input_properties().largest;
    if (!largest) return 1;
    const int64_t most_rows = (*largest)[0].shape[0];
    return most_rows == 0 ? 0 : CeilDivide(count, most_rows);
  }

  absl::StatusOr<Block> Prepare(const Block& inputs) override {
    Block elements;
    for (const Segment& segment : inputs.segments()) {
      if (segment.table->can_split()) {
        elements.Append(segment);
      } else {
        MF_RETURN_IF_ERROR(Materialize(segment, input_properties().workload,
                                       context(), elements));
      }
    }
    Block rows;
    for (const Segment& segment : elements.segments()) Split(segment, rows);
    return rows;
  }

  Progress Serve(const Segment& entries, Block* out) override {
    if (out != nullptr) out->Append(entries);
    return {entries.size()};
  }

  void Split(const Segment& elements, Block& rows) const {
    const ElementSpec& spec = elements.table->layout().spec();
    absl::Status failure = FailureOf(*elements.table);
    failure.Update(Within(node().label(), SharedFirstDim(spec).status()));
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

  absl::StatusOr<Properties> Infer(Inputs inputs) const override {
    Properties properties = inputs[0]->properties();
    MF_ASSIGN_OR_RETURN(const int64_t rows, SharedFirstDim(properties.spec));
    properties.cardinality = Cardinality(properties.cardinality, rows);
    properties.spec = RowSpec(properties.spec);
    if (properties.largest) properties.largest = RowSpec(*properties.largest);
    if (!HasRows(properties.largest, properties.batch_size)) {
      properties.batch_size.reset();
    }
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
  return Extend(*this, std::make_shared<internal::UnbatchStage>());
}

}  // namespace mirrorfeed
