// What each type of argument looks like in a file, as JSON Schema (draft 7).
// Each overload of FormOf describes one of Read in arguments.h.

#ifndef MIRRORFEED_CONFIG_FORMS_H_
#define MIRRORFEED_CONFIG_FORMS_H_

#include <array>
#include <chrono>
#include <cstdint>
#include <filesystem>
#include <map>
#include <nlohmann/json.hpp>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "config/src/arguments.h"

namespace mirrorfeed::internal::config {

using Form = nlohmann::ordered_json;

template <typename T>
struct As {};

template <typename T>
inline constexpr bool kIsOptional = false;
template <typename T>
inline constexpr bool kIsOptional<std::optional<T>> = true;

// An argument that has a name.
struct Parameter {
  template <typename T>
  static Parameter Of(std::string name) {
    return {std::move(name), !kIsOptional<T>, [] { return FormOf(As<T>()); }};
  }

  std::string name;
  bool is_needed;
  Form (*form)();
};

std::vector<std::string> NamesOf(std::span<const Parameter> parameters);

// A mapping with those keys and no others.
Form MappingWith(std::span<const Parameter> parameters);
// That, or where it is enough, a bare first argument or nothing.
Form ArgumentsForm(std::span<const Parameter> parameters);

// One of the schema's definitions.
Form Defined(std::string_view name);
// The definitions that need no catalog.
Form PlainDefinitions();

Form AnyOf(std::vector<Form> forms);
Form OneOfNames(const std::vector<std::string>& names);
Form ListOf(Form item);
Form MappingOf(Form value);
Form AutoOrForm(int64_t least);

Form FormOf(As<bool>);
Form FormOf(As<int64_t>);
Form FormOf(As<double>);
Form FormOf(As<Number>);
Form FormOf(As<Bytes>);
Form FormOf(As<std::chrono::nanoseconds>);
Form FormOf(As<std::string>);
Form FormOf(As<std::filesystem::path>);
Form FormOf(As<DType>);
Form FormOf(As<Files>);
Form FormOf(As<Shape>);
Form FormOf(As<ImageSize>);
Form FormOf(As<Margins>);
Form FormOf(As<NumberOrRange>);
Form FormOf(As<NumbersOrRandom>);
Form FormOf(As<std::array<double, 2>>);
Form FormOf(As<std::vector<ReplicaFunction>>);
Form FormOf(As<RowRange>);
Form FormOf(As<SizeSchedule>);
Form FormOf(As<WeightsSchedule>);
Form FormOf(As<RecordLayout>);
Form FormOf(As<OptimizeOptions>);
Form FormOf(As<Shardings>);
Form FormOf(As<FieldSpec>);
Form FormOf(As<NamedLists>);
Form FormOf(As<ColumnList>);
Form FormOf(As<HeaderOrNames>);
Form FormOf(As<DataPath>);
Form FormOf(As<Feature>);
Form FormOf(As<PipelineNode>);
Form FormOf(As<PipelineList>);
Form FormOf(As<ArrayNode>);
Form FormOf(As<FunctionNode>);
Form FormOf(As<ValuesNode>);
Form FormOf(As<PaddingNode>);

template <Choice Enum>
Form FormOf(As<Enum> /*type*/) {
  return AnyOf({OneOfNames(ChoicesOf(Enum()).names), Defined("variable")});
}

template <int64_t Least>
Form FormOf(As<AutoOr<Least>> /*type*/) {
  return AutoOrForm(Least);
}

template <typename T>
Form FormOf(As<std::vector<T>> /*type*/) {
  return AnyOf({FormOf(As<T>()), ListOf(FormOf(As<T>()))});
}

template <typename T>
Form FormOf(As<std::map<std::string, T>> /*type*/) {
  return MappingOf(FormOf(As<T>()));
}

template <typename T>
Form FormOf(As<Named<T>> /*type*/) {
  return MappingOf(FormOf(As<T>()));
}

// Parameter::is_needed tells the rest.
template <typename T>
Form FormOf(As<std::optional<T>> /*type*/) {
  return FormOf(As<T>());
}

}  // namespace mirrorfeed::internal::config

#endif  // MIRRORFEED_CONFIG_FORMS_H_
