#include <algorithm>
#include <cstddef>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/strings/str_join.h"
#include "mirrorfeed/dataset.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/interface/functions/bound_map.h"
#include "runtime/interface/functions/function_def.h"
#include "runtime/interface/graph/cursor.h"
#include "runtime/interface/graph/node.h"
#include "runtime/src/stages/map_cursors.h"

namespace mirrorfeed {
namespace internal {
namespace {

using Names = std::map<std::string, std::string>;

absl::StatusOr<ElementSpec> Renamed(const ElementSpec& spec,
                                    const Names& names) {
  ElementSpec renamed = spec;
  for (const auto& [old_name, new_name] : names) {
    MF_ASSIGN_OR_RETURN(const size_t field, FindField(spec, old_name));
    renamed[field].name = new_name;
  }
  return renamed;
}

// It runs as a map that leaves the bytes alone.
class RenameStage final : public Stage {
 public:
  explicit RenameStage(Names names) : names_(std::move(names)) {
    FunctionDef function;
    function.bind =
        [names = names_](const ElementSpec& input) -> absl::StatusOr<Binding> {
      MF_ASSIGN_OR_RETURN(ElementSpec output, Renamed(input, names));
      return Binding{.output = std::move(output), .row_wise = true};
    };
    step_.function = MakeFunction(std::move(function)).def();
  }

  std::string name() const override { return "Rename"; }
  std::string arguments() const override {
    return absl::StrJoin(names_, ", ", absl::PairFormatter(" to "));
  }

  std::string OriginOf(const Node& /*node*/,
                       const std::string& field) const override {
    const auto renamed =
        std::ranges::find(names_, field, &Names::value_type::second);
    return renamed != names_.end() ? renamed->first : field;
  }

  StageId id() const override {
    StageId id = {"Rename"};
    for (const auto& [from, to] : names_) {
      id.arguments.emplace_back("from", from);
      id.arguments.emplace_back("to", to);
    }
    return id;
  }
  Keeps keeps() const override {
    return {.random_access = true, .provenance = true};
  }

  Traits traits(const Node& /*node*/) const override {
    return {.is_per_element = true, .evaluates = Evaluates::kNothing};
  }

  absl::StatusOr<Properties> Infer(Inputs inputs) const override {
    Properties properties = inputs[0]->properties();
    MF_ASSIGN_OR_RETURN(properties.spec, Renamed(properties.spec, names_));
    if (properties.largest) {
      MF_ASSIGN_OR_RETURN(properties.largest,
                          Renamed(*properties.largest, names_));
    }
    for (auto& [name, value] : std::exchange(properties.padding, {}))
      properties.padding[names_.contains(name) ? names_.at(name) : name] =
          value;
    return properties;
  }

  std::unique_ptr<Cursor> MakeCursor(const Node& node,
                                     RunContext& context) const override {
    return MakeMapCursor(node, context, std::span(&step_, 1));
  }

 private:
  Names names_;
  MapStep step_;
};

}  // namespace
}  // namespace internal

Dataset Dataset::Rename(std::map<std::string, std::string> names) const {
  return AppendStage(*this,
                     std::make_shared<internal::RenameStage>(std::move(names)));
}

}  // namespace mirrorfeed
