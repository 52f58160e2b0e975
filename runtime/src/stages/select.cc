#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/str_join.h"
#include "mirrorfeed/dataset.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/interface/graph/cursor.h"
#include "runtime/interface/graph/node.h"
#include "runtime/interface/tables/specs.h"
#include "runtime/src/tables/selected_table.h"

namespace mirrorfeed {
namespace internal {
namespace {

class SelectCursor final : public ChainedCursor {
 public:
  SelectCursor(const Node& node, RunContext& context,
               std::vector<size_t> fields)
      : ChainedCursor(node, context), fields_(std::move(fields)) {}

  AdvanceResult Advance(int64_t count, Block* out) override {
    Block whole;
    AdvanceResult progress =
        input().Advance(count, out != nullptr ? &whole : nullptr);
    if (out == nullptr) return progress;
    // One table gives one table, so that a shuffle further on sees just one
    // too.
    out->AppendThrough(whole, [this](const TablePtr& table) {
      if (std::exchange(last_input_, table) != table)
        last_output_ = MakeSelectedTable(fields_, table);
      return last_output_;
    });
    return progress;
  }

 private:
  const std::vector<size_t> fields_;
  TablePtr last_input_;
  TablePtr last_output_;
};

class SelectStage final : public Stage {
 public:
  explicit SelectStage(std::vector<std::string> names)
      : names_(std::move(names)) {}

  std::string name() const override { return "Select"; }
  std::string arguments() const override { return absl::StrJoin(names_, ", "); }

  StageId id() const override {
    StageId id = {"Select"};
    for (const std::string& name : names_)
      id.arguments.emplace_back("fields", name);
    return id;
  }
  StageKind kind() const override { return StageKind::kSelect; }
  Keeps keeps() const override {
    return {.random_access = true, .provenance = true};
  }

  Traits traits(const Node& /*node*/) const override {
    return {.is_per_element = true, .evaluates = Evaluates::kNothing};
  }

  absl::StatusOr<Properties> Infer(Inputs inputs) const override {
    Properties properties = inputs[0]->properties();
    MF_ASSIGN_OR_RETURN(const std::vector<size_t> fields,
                        FieldsIn(properties.spec));
    if (std::optional<Provenance>& provenance = properties.provenance)
      provenance->fields = Selected(fields, provenance->fields);
    if (properties.largest)
      properties.largest = Selected(fields, *properties.largest);
    properties.spec = Selected(fields, properties.spec);
    return properties;
  }

  std::unique_ptr<Cursor> MakeCursor(const Node& node,
                                     RunContext& context) const override {
    return std::make_unique<SelectCursor>(
        node, context, *FieldsIn(node.inputs()[0]->properties().spec));
  }

 private:
  absl::StatusOr<std::vector<size_t>> FieldsIn(const ElementSpec& spec) const {
    std::vector<size_t> fields;
    for (const std::string& name : names_) {
      MF_ASSIGN_OR_RETURN(fields.emplace_back(), FindField(spec, name));
    }
    return fields;
  }

  std::vector<std::string> names_;
};

}  // namespace
}  // namespace internal

Dataset Dataset::Select(std::vector<std::string> fields) const {
  return AppendStage(
      *this, std::make_shared<internal::SelectStage>(std::move(fields)));
}

}  // namespace mirrorfeed
