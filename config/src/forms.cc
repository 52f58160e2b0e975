#include "config/src/forms.h"

#include <algorithm>
#include <utility>

#include "runtime/interface/rewrites/optimize.h"

namespace mirrorfeed::internal::config {
namespace {

Form OfType(std::string_view type) { return {{"type", type}}; }

Form PairOf(const Form& item) {
  Form pair = ListOf(item);
  pair["minItems"] = pair["maxItems"] = 2;
  return pair;
}

Form DTypeNames() {
  std::vector<std::string> names;
  for (int i = 0; i <= static_cast<int>(DType::kString); ++i)
    names.emplace_back(DTypeName(static_cast<DType>(i)));
  return OneOfNames(names);
}

}  // namespace

std::vector<std::string> NamesOf(std::span<const Parameter> parameters) {
  std::vector<std::string> names;
  for (const Parameter& parameter : parameters) names.push_back(parameter.name);
  return names;
}

Form MappingWith(std::span<const Parameter> parameters) {
  Form mapping = MappingOf(false);
  for (const auto& [name, is_needed, form] : parameters) {
    mapping["properties"][name] =
        is_needed ? form() : AnyOf({form(), OfType("null")});
    if (is_needed) mapping["required"].push_back(name);
  }
  return mapping;
}

Form ArgumentsForm(std::span<const Parameter> parameters) {
  if (parameters.empty()) return AnyOf({OfType("null"), MappingOf(false)});
  if (std::ranges::any_of(parameters.subspan(1), &Parameter::is_needed))
    return MappingWith(parameters);
  const Form first = parameters[0].form();
  return {{"if", OfType("object")},
          {"then", MappingWith(parameters)},
          {"else",
           parameters[0].is_needed ? first : AnyOf({first, OfType("null")})}};
}

Form Defined(std::string_view name) {
  return {{"$ref", Concat("#/definitions/", name)}};
}

Form PlainDefinitions() {
  const Form variable = Defined("variable");
  return {
      {"variable",
       {{"description", "In an inner pipeline, a field of the outer element."},
        {"type", "string"},
        {"pattern", "^\\$."}}},
      {"boolean", AnyOf({OfType("boolean"), variable})},
      {"integer", AnyOf({OfType("integer"), variable})},
      {"number",
       AnyOf({OfType("number"), OneOfNames({"inf", "-inf", "nan"}), variable})},
      {"text", {{"type", {"string", "number", "boolean"}}}},
      {"dtype", AnyOf({DTypeNames(), variable})},
      {"values", AnyOf({Defined("text"), ListOf(Defined("values"))})}};
}

Form AnyOf(std::vector<Form> forms) { return {{"anyOf", std::move(forms)}}; }

Form OneOfNames(const std::vector<std::string>& names) {
  return {{"enum", names}};
}

Form ListOf(Form item) {
  return {{"type", "array"}, {"items", std::move(item)}};
}

Form MappingOf(Form value) {
  return {{"type", "object"}, {"additionalProperties", std::move(value)}};
}

Form AutoOrForm(int64_t least) {
  Form count = OfType("integer");
  count["minimum"] = least;
  return AnyOf({count, OneOfNames({"auto"}), Defined("variable")});
}

Form FormOf(As<bool> /*type*/) { return Defined("boolean"); }
Form FormOf(As<int64_t> /*type*/) { return Defined("integer"); }
Form FormOf(As<double> /*type*/) { return Defined("number"); }
Form FormOf(As<Number> /*type*/) { return Defined("number"); }
Form FormOf(As<std::string> /*type*/) { return Defined("text"); }
Form FormOf(As<std::filesystem::path> /*type*/) { return Defined("text"); }
Form FormOf(As<DType> /*type*/) { return Defined("dtype"); }
Form FormOf(As<Files> /*type*/) {
  return FormOf(As<std::vector<std::string>>());
}
Form FormOf(As<DataPath> /*type*/) { return FormOf(As<Files>()); }
Form FormOf(As<NamedLists> /*type*/) {
  return MappingOf(FormOf(As<std::vector<std::string>>()));
}
Form FormOf(As<Shape> /*type*/) { return FormOf(As<std::vector<int64_t>>()); }
Form FormOf(As<std::array<double, 2>> /*type*/) {
  return PairOf(Defined("number"));
}
Form FormOf(As<PipelineNode> /*type*/) { return Defined("pipeline"); }
Form FormOf(As<PipelineList> /*type*/) { return ListOf(Defined("pipeline")); }
Form FormOf(As<ArrayNode> /*type*/) { return Defined("array"); }
Form FormOf(As<FunctionNode> /*type*/) { return Defined("text"); }
Form FormOf(As<ValuesNode> /*type*/) { return Defined("values"); }

Form FormOf(As<Bytes> /*type*/) {
  return {{"description", "auto, or a size such as 4GiB."},
          {"type", {"string", "number"}}};
}

Form FormOf(As<std::chrono::nanoseconds> /*type*/) {
  return {{"description", "A time such as 30s or 10m."}, {"type", "string"}};
}

Form FormOf(As<ImageSize> /*type*/) {
  return AnyOf({Defined("integer"), PairOf(Defined("integer"))});
}

Form FormOf(As<Margins> /*type*/) { return FormOf(As<std::vector<int64_t>>()); }

Form FormOf(As<NumberOrRange> /*type*/) {
  return AnyOf({FormOf(As<double>()), FormOf(As<std::array<double, 2>>())});
}

Form FormOf(As<NumbersOrRandom> /*type*/) {
  return AnyOf({FormOf(As<std::vector<double>>()), OneOfNames({"random"})});
}

Form FormOf(As<RowRange> /*type*/) {
  return PairOf(AnyOf({Defined("integer"), OfType("null")}));
}

Form FormOf(As<OptimizeOptions> /*type*/) {
  Form switches = MappingOf(false);
  switches["properties"]["default"] = Defined("boolean");
  for (const std::string& name : RewriteNames())
    switches["properties"][name] = Defined("boolean");
  return AnyOf({Defined("boolean"), switches});
}

Form FormOf(As<Shardings> /*type*/) {
  return AnyOf({OfType("string"), MappingOf(OfType("string"))});
}

Form FormOf(As<PaddingNode> /*type*/) {
  return AnyOf({Defined("number"), MappingOf(Defined("text"))});
}

}  // namespace mirrorfeed::internal::config
