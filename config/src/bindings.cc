#include "config/interface/bindings.h"

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "config/src/sections.h"
#include "mirrorfeed/status_macros.h"

namespace mirrorfeed::internal::config {
namespace {

template <typename Result, typename... Context>
absl::StatusOr<Result> BuildEntry(
    const std::vector<Entry<Result, Context...>>& catalog,
    std::string_view kind, const Node& call, const Context&... context) {
  const auto* const entry = Lookup(catalog, call.key);
  if (entry == nullptr) return UnknownName(kind, call.key, NamesOf(catalog));
  return entry->Build(context..., call);
}

// A mistake that the result would keep for later is an error now.
template <typename Result>
absl::StatusOr<Result> Checked(absl::StatusOr<Result> result) {
  if (result.ok()) MF_RETURN_IF_ERROR(result->status());
  return result;
}

Form DescribeParameters(std::span<const Parameter> parameters) {
  Form list = Form::array();
  for (const auto& [name, is_needed, form] : parameters) {
    list.push_back(
        {{"name", name}, {"required", is_needed}, {"schema", form()}});
  }
  return list;
}

template <typename AnyEntry>
Form DescribeEntries(const std::vector<AnyEntry>& catalog) {
  Form list = Form::array();
  for (const AnyEntry& entry : catalog) {
    Form item = {{"name", entry.name()}, {"summary", entry.summary()}};
    if (entry.parameters().empty() && !entry.needs_no_arguments()) {
      item["schema"] = entry.form();
    } else {
      item["parameters"] = DescribeParameters(entry.parameters());
    }
    list.push_back(item);
  }
  return list;
}

Form DescribeArrays() {
  Form list = DescribeEntries(Arrays());
  for (size_t i = 0; i < list.size(); ++i)
    list[i]["parameters"] = DescribeParameters(ParametersOfArray(Arrays()[i]));
  return list;
}

}  // namespace

absl::StatusOr<Dataset> BuildSource(const Node& call) {
  return Checked(BuildEntry(Sources(), "source", call, LoadOptions()));
}

absl::StatusOr<Dataset> BuildStage(const Dataset& input, const Node& call) {
  const LoadOptions options;
  return Checked(BuildEntry(Stages(), "stage", call, Input{input, options}));
}

absl::StatusOr<Function> BuildFunction(const Node& call) {
  return BuildEntry(BuiltInFunctions(), "function", call);
}

absl::StatusOr<Array> BuildArray(const Node& call) {
  absl::StatusOr<Array> array = ReadArray(call);
  // Windows may still be cut from it.
  if (array.ok() && array->has_uneven_parts()) return array;
  return Checked(std::move(array));
}

absl::StatusOr<Columns> ReadColumns(const Node& node) {
  ColumnList columns;
  if (!node.is_null()) MF_RETURN_IF_ERROR(Read(node, columns));
  return columns;
}

std::string DescribeCatalog() {
  return Form({{"sources", DescribeEntries(Sources())},
               {"stages", DescribeEntries(Stages())},
               {"functions", DescribeEntries(BuiltInFunctions())},
               {"arrays", DescribeArrays()},
               {"strategy_settings",
                DescribeParameters(SettingsFor(SettingOwner::kStrategy))},
               {"feed_settings",
                DescribeParameters(SettingsFor(SettingOwner::kFeed))}})
      .dump();
}

}  // namespace mirrorfeed::internal::config
