#include "config/src/formats.h"

#include <cstddef>
#include <utility>
#include <variant>

#include "audio/interface/audio_format.h"
#include "mirrorfeed/status_macros.h"
#include "vision/interface/image_folder.h"

namespace mirrorfeed::internal::config {
namespace {

Parameter ToParameter(const ArgumentSpec& spec) {
  Parameter parameter =
      std::visit([&]<typename T>(
                     const T& /*type*/) { return Parameter::Of<T>(spec.name); },
                 spec.type);
  parameter.is_needed = spec.is_required;
  return parameter;
}

absl::StatusOr<ArgumentValues> ReadArgumentValues(
    const Node& node, const std::vector<ArgumentSpec>& specs) {
  std::vector<std::string> names;
  for (const ArgumentSpec& spec : specs) names.push_back(spec.name);
  MF_ASSIGN_OR_RETURN(const std::vector<const Node*> given,
                      MatchArguments(node, names));
  ArgumentValues values;
  for (size_t i = 0; i < specs.size(); ++i) {
    if (!specs[i].is_required && (given[i] == nullptr || given[i]->is_null()))
      continue;
    const auto read = [&](auto& out) {
      return ReadArgument(node, names[i], given[i], out);
    };
    MF_RETURN_IF_ERROR(std::visit(read, values[names[i]] = specs[i].type));
  }
  return values;
}

// `builder` is one of AllFormats, so it is never destroyed.
template <typename Result, typename... Context>
Entry<Result, Context...> ToEntry(const Builder<Result>& builder) {
  std::vector<Parameter> parameters;
  for (const ArgumentSpec& spec : builder.arguments)
    parameters.push_back(ToParameter(spec));
  return Entry<Result, Context...>::WithParameters(
      builder.name, builder.summary, std::move(parameters),
      [&builder](const Context&...,
                 const Node& node) -> absl::StatusOr<Result> {
        MF_ASSIGN_OR_RETURN(const ArgumentValues values,
                            ReadArgumentValues(node, builder.arguments));
        return node.At(builder.build(values));
      });
}

}  // namespace

const std::vector<Format>& AllFormats() {
  static const auto& formats = *new std::vector<Format>([] {
    std::vector<Format> all = FileFormats();
    all.push_back(ImageFolderFormat());
    all.push_back(AudioFormat());
    return all;
  }());
  return formats;
}

std::vector<Entry<Dataset, LoadOptions>> FormatSources() {
  std::vector<Entry<Dataset, LoadOptions>> entries;
  for (const Format& format : AllFormats()) {
    for (const SourceBuilder& source : format.sources)
      entries.push_back(ToEntry<Dataset, LoadOptions>(source));
  }
  return entries;
}

std::vector<Entry<Array>> FormatArrays() {
  std::vector<Entry<Array>> entries;
  for (const Format& format : AllFormats()) {
    for (const ArrayBuilder& array : format.arrays)
      entries.push_back(ToEntry<Array>(array));
  }
  return entries;
}

}  // namespace mirrorfeed::internal::config
