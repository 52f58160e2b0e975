// The parts of pipeline files that name a function: `map`, `filter` and
// `per_replica`.

#include <algorithm>
#include <iterator>
#include <optional>
#include <span>
#include <string>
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

// The program's own hide built-in ones.
absl::StatusOr<Entry<Function>> FindFunction(const Node& fn,
                                             const LoadOptions& options) {
  std::string name;
  MF_RETURN_IF_ERROR(Read(fn, name));
  if (const auto own = options.functions.find(name);
      own != options.functions.end()) {
    return Entry<Function>(
        name, [own](const Node& /*arguments*/) { return own->second; });
  }
  if (const auto* built_in = Lookup(BuiltInFunctions(), name)) return *built_in;
  std::vector<std::string> names = NamesOf(BuiltInFunctions());
  for (const auto& own : options.functions) names.push_back(own.first);
  return fn.At(UnknownName("function", name, names));
}

// The arguments of each stage that names a function, which "fn" leads.

Entry<MapOptions> MapArguments() {
  return {"map",
          {"fn", "field", "num_parallel_calls", "deterministic"},
          [](const std::string& /*fn*/, const optional<std::string>& field,
             optional<AutoOr<kAuto>> calls, optional<bool> deterministic) {
            return MapOptions{field,
                              calls ? optional(calls->value) : std::nullopt,
                              deterministic.value_or(true)};
          }};
}

Entry<optional<std::string>> FieldArgument() {
  return {"filter",
          {"fn", "field"},
          [](const std::string& /*fn*/, const optional<std::string>& field) {
            return field;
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
                                       const Node& node,
                                       const LoadOptions& load_options) {
  const Node* const fn = node.is_scalar() ? &node : node.Find("fn");
  if (fn == nullptr) return node.Mistake(node.key, " needs 'fn'");
  MF_ASSIGN_OR_RETURN(const Entry<Function> entry,
                      FindFunction(*fn, load_options));
  const std::vector<std::string> function_keys = NamesOf(entry.parameters());
  std::vector<std::string> all_keys = NamesOf(stage.parameters());
  std::ranges::copy(function_keys, std::back_inserter(all_keys));
  MF_RETURN_IF_ERROR(MatchArguments(node, all_keys).status());

  Node stage_arguments = node;
  Node function_arguments = stage_arguments.Extract(function_keys);
  function_arguments.key = entry.name();
  MF_ASSIGN_OR_RETURN(Options options, stage.Build(stage_arguments));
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
  return {"map",
          [](const Input& in, const Node& node) -> absl::StatusOr<Dataset> {
            MF_ASSIGN_OR_RETURN(const auto call,
                                ReadCall(MapArguments(), node, in.options));
            return in.Map(call.function, call.options);
          },
          [] { return CallForm(MapArguments().parameters()); }};
}

StageEntry FilterEntry() {
  return {"filter",
          [](const Input& in, const Node& node) -> absl::StatusOr<Dataset> {
            MF_ASSIGN_OR_RETURN(const auto call,
                                ReadCall(FieldArgument(), node, in.options));
            return in.Filter(call.function, {call.options});
          },
          [] { return Defined("call"); }};
}

Form CallOnFieldForm() { return CallForm(FieldArgument().parameters()); }

absl::Status Read(const Node& node, std::vector<ReplicaFunction>& out) {
  for (const Node& item :
       node.is_list() ? std::span(node.children) : std::span(&node, 1)) {
    MF_ASSIGN_OR_RETURN(const auto call, ReadCall(FieldArgument(), item, {}));
    out.push_back({call.function, call.options});
  }
  return absl::OkStatus();
}

Form FormOf(As<std::vector<ReplicaFunction>> /*type*/) {
  return AnyOf({Defined("call"), ListOf(Defined("call"))});
}

}  // namespace mirrorfeed::internal::config
