// The `map` stage of pipeline files, and the functions that it can name.

#include <algorithm>
#include <optional>
#include <utility>

#include "config/src/catalog.h"
#include "config/src/sections.h"

namespace mirrorfeed::internal::config {
namespace {

using std::optional;

std::vector<Entry<Function>> BuiltInFunctions() {
  return {
      {"identity", {}, fn::Identity},
      {"add", {"value"}, fn::Add},
      {"multiply", {"value"}, fn::Multiply},
      {"cast", {"dtype"}, fn::Cast},
      {"normalize",
       {"mean", "std", "dtype"},
       [](const std::vector<double>& mean, const std::vector<double>& deviation,
          optional<DType> dtype) {
         return fn::Normalize(mean, deviation, dtype.value_or(DType::kFloat32));
       }},
      {"reshape", {"shape"}, fn::Reshape},
      {"transpose", {"perm"}, fn::Transpose},
      {"one_hot", {"depth"}, fn::OneHot},
      {"assert_greater", {"value"}, fn::AssertGreater},
      {"stateful_random", {"minval", "maxval", "seed"}, fn::StatefulRandom},
  };
}

// The program's own come first, and so hide built-in ones.
std::vector<Entry<Function>> Functions(const LoadOptions& options) {
  std::vector<Entry<Function>> catalog = BuiltInFunctions();
  for (const auto& own : options.functions) {
    catalog.emplace(catalog.begin(), own.first,
                    [&own](const Node& /*arguments*/) { return own.second; });
  }
  return catalog;
}

// Moves the entries that have one of `names` to a mapping of their own.
Node Extract(Node& map, const std::vector<std::string>& names) {
  Node extracted = {Node::Kind::kMap, map.place, map.key};
  std::vector<Node> kept;
  for (Node& entry : map.children) {
    const bool is_named = std::ranges::count(names, entry.key) > 0;
    (is_named ? extracted.children : kept).push_back(std::move(entry));
  }
  map.children = std::move(kept);
  return extracted;
}

}  // namespace

absl::StatusOr<Dataset> ReadMap(const Node& node, const Dataset& input,
                                const LoadOptions& options) {
  const Node* const fn = node.is_scalar() ? &node : node.Find("fn");
  if (fn == nullptr) return node.Mistake("map needs 'fn'");
  std::string name;
  MF_RETURN_IF_ERROR(Read(*fn, name));
  const std::vector<Entry<Function>> catalog = Functions(options);
  MF_ASSIGN_OR_RETURN(const size_t index,
                      IndexOf(*fn, "function", name, NamesOf(catalog)));
  const Entry<Function>& entry = catalog[index];

  // The stage's arguments and the function's share one mapping.
  const std::vector<std::string> stage_keys = {
      "fn", "field", "num_parallel_calls", "deterministic"};
  std::vector<std::string> all_keys = stage_keys;
  std::ranges::copy(entry.parameters(), std::back_inserter(all_keys));
  MF_RETURN_IF_ERROR(MatchArguments(node, all_keys).status());
  Node stage_arguments = node;
  Node function_arguments = Extract(stage_arguments, entry.parameters());
  function_arguments.key = name;

  MapOptions map;
  optional<AutoOr<kAuto>> calls;
  optional<bool> deterministic;  // Keeping the order costs a map nothing here.
  MF_RETURN_IF_ERROR(ReadArguments(stage_arguments, stage_keys, name, map.field,
                                   calls, deterministic));
  if (calls) map.num_parallel_calls = calls->value;
  MF_ASSIGN_OR_RETURN(const Function function, entry.Build(function_arguments));
  return input.Map(function, map);
}

}  // namespace mirrorfeed::internal::config
