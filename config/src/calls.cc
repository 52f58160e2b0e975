// The parts of pipeline files that name a function: `map`, `filter` and
// `per_replica`.

#include <algorithm>
#include <functional>
#include <iterator>
#include <optional>
#include <span>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/interface/errors.h"
#include "config/src/catalog.h"
#include "config/src/sections.h"
#include "mirrorfeed/status_macros.h"

namespace mirrorfeed::internal::config {
namespace {

using std::optional;

Entry<Function> OwnFunction(std::string name,
                            std::function<absl::StatusOr<Function>()> make) {
  return {
      std::move(name), "A function of the program's own.",
      [make = std::move(make)](const Node& call) { return call.At(make()); }};
}

// The program's own hide built-in ones. `use` must outlive the result.
absl::StatusOr<Entry<Function>> FindFunction(const Node& fn,
                                             const LoadOptions& options,
                                             const FunctionUse& use) {
  if (const auto* const built = fn.object_as<Function>())
    return OwnFunction("the function", [built] { return *built; });
  std::string name;
  MF_RETURN_IF_ERROR(Read(fn, name));
  if (const auto own = options.functions.find(name);
      own != options.functions.end())
    return OwnFunction(name, [own] { return own->second; });
  if (const auto own = options.function_factories.find(name);
      own != options.function_factories.end())
    return OwnFunction(name, [own, &use] { return own->second(use); });
  if (const auto* built_in = Lookup(BuiltInFunctions(), name)) return *built_in;
  std::vector<std::string> names = NamesOf(BuiltInFunctions());
  for (const auto& own : options.functions) names.push_back(own.first);
  for (const auto& own : options.function_factories) names.push_back(own.first);
  return fn.At(UnknownName("function", name, names));
}

// The arguments of each stage that names a function, which "fn" leads.

Entry<MapOptions> MapArguments() {
  return {"map",
          "Applies the function `fn` to each element, or only to its `field`. "
          "The order is always kept. `num_parallel_calls` limits how many "
          "calls of your own function run at once.",
          {"fn", "field", "num_parallel_calls", "deterministic"},
          [](FunctionNode /*fn*/, const optional<std::string>& field,
             optional<AutoOr<kAuto>> calls, optional<bool> deterministic) {
            return MapOptions{field,
                              calls ? optional(calls->value) : std::nullopt,
                              deterministic.value_or(true)};
          }};
}

Entry<FilterOptions> FieldArgument() {
  return {"filter",
          "Keeps the elements for which the function `fn` returns true. The "
          "function gets the whole element, or only its `field`.",
          {"fn", "field"},
          [](FunctionNode /*fn*/, const optional<std::string>& field) {
            return FilterOptions{field};
          }};
}

template <typename Options>
struct Call {
  Function function;
  Options options;
};

// The stage's arguments and its function's share one mapping.
template <typename Options>
absl::StatusOr<Call<Options>> ReadCall(const Entry<Options>& stage,
                                       const Node& node, const Input& input) {
  const Node* const fn =
      node.is_scalar() || node.object.has_value() ? &node : node.Find("fn");
  if (fn == nullptr) return node.Mistake(node.key, " needs 'fn'");
  FunctionUse use = {.input = input,
                     .is_predicate = std::is_same_v<Options, FilterOptions>};
  MF_ASSIGN_OR_RETURN(const Entry<Function> entry,
                      FindFunction(*fn, input.options, use));
  const std::vector<std::string> function_keys = NamesOf(entry.parameters());
  std::vector<std::string> all_keys = NamesOf(stage.parameters());
  std::ranges::copy(function_keys, std::back_inserter(all_keys));
  MF_RETURN_IF_ERROR(MatchArguments(node, all_keys).status());

  Node stage_arguments = node;
  Node function_arguments = stage_arguments.Extract(function_keys);
  function_arguments.key = entry.name();
  MF_ASSIGN_OR_RETURN(Options options, stage.Build(stage_arguments));
  use.field = options.field;
  MF_ASSIGN_OR_RETURN(Function function, entry.Build(function_arguments));
  return Call<Options>{std::move(function), std::move(options)};
}

// Any name that is not built in may be a program's own, which has no arguments.
Form CallForm(const std::vector<Parameter>& stage) {
  const Form built_in = OneOfNames(NamesOf(BuiltInFunctions()));
  const auto where_fn = [](const Form& name, const Form& arguments) -> Form {
    return {
        {"if",
         {{"properties", {{"fn", name}}}, {"required", Form::array({"fn"})}}},
        {"then", arguments}};
  };
  Form cases = Form::array({where_fn({{"not", built_in}}, MappingWith(stage))});
  std::vector<std::string> need_arguments;
  for (const Entry<Function>& function : BuiltInFunctions()) {
    std::vector<Parameter> all = stage;
    std::ranges::copy(function.parameters(), std::back_inserter(all));
    cases.push_back(where_fn(OneOfNames({function.name()}), MappingWith(all)));
    if (!function.needs_no_arguments())
      need_arguments.push_back(function.name());
  }
  // Editors offer the names of an enum, even beside any string.
  const Form any_name = AnyOf({built_in, FormOf(As<std::string>())});
  return {{"if", {{"type", "object"}}},
          {"then",
           {{"properties", {{"fn", any_name}}},
            {"required", Form::array({"fn"})},
            {"allOf", cases}}},
          {"else", {{"type", "string"}, {"not", OneOfNames(need_arguments)}}}};
}

}  // namespace

StageEntry MapEntry() {
  return {"map", MapArguments().summary(),
          [](const Input& in, const Node& node) -> absl::StatusOr<Dataset> {
            MF_ASSIGN_OR_RETURN(const auto call,
                                ReadCall(MapArguments(), node, in));
            return in.Map(call.function, call.options);
          },
          [] { return CallForm(MapArguments().parameters()); }};
}

StageEntry FilterEntry() {
  return {"filter", FieldArgument().summary(),
          [](const Input& in, const Node& node) -> absl::StatusOr<Dataset> {
            MF_ASSIGN_OR_RETURN(const auto call,
                                ReadCall(FieldArgument(), node, in));
            return in.Filter(call.function, call.options);
          },
          [] { return Defined("call"); }};
}

Form CallOnFieldForm() { return CallForm(FieldArgument().parameters()); }

absl::Status Read(const Node& node, std::vector<ReplicaFunction>& out) {
  // Only built-in functions can be named here, and they look at no input.
  const LoadOptions none;
  const Input no_input = {Range(0), none};
  for (const Node& item :
       node.is_list() ? std::span(node.children) : std::span(&node, 1)) {
    MF_ASSIGN_OR_RETURN(const auto call,
                        ReadCall(FieldArgument(), item, no_input));
    out.push_back({call.function, call.options.field});
  }
  return absl::OkStatus();
}

Form FormOf(As<std::vector<ReplicaFunction>> /*type*/) {
  return AnyOf({Defined("call"), ListOf(Defined("call"))});
}

}  // namespace mirrorfeed::internal::config
