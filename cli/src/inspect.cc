#include "cli/src/inspect.h"

#include <yaml-cpp/emitter.h>
#include <yaml-cpp/emittermanip.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

#include "absl/strings/str_join.h"
#include "base/interface/errors.h"
#include "io/interface/compression_names.h"

namespace mirrorfeed::cli {
namespace {

using internal::Concat;
using internal::Survey;
using Format = Survey::Format;

// Text from the data stays text, whatever is in it.
std::string Quoted(const std::string& text) {
  YAML::Emitter out;
  out << YAML::DoubleQuoted << text;
  return out.c_str();
}

// A line for each field: its name, and then what `describe` gives.
template <typename Describe>
std::string Entries(const Survey& survey, std::string_view indent,
                    Describe describe) {
  std::string lines;
  for (const FieldSpec& field : survey.fields)
    lines += Concat("\n", indent, Quoted(field.name), ": ", describe(field));
  return lines;
}

std::string StreamSource(std::string_view name, const std::string& file,
                         const Survey& survey) {
  return Concat(name, ":\n      files: ", file,
                survey.compression == Compression::kNone
                    ? ""
                    : Concat("\n      compression: ",
                             internal::CompressionName(survey.compression)));
}

std::string Parsing(const Survey& survey) {
  if (survey.fields.empty()) return "";
  return "\n  - map:\n      fn: parse_example\n      features:" +
         Entries(survey, "        ", [](const FieldSpec& field) {
           return Concat("{dtype: ", field.dtype,
                         field.shape.empty()
                             ? ""
                             : Concat(", shape: [",
                                      absl::StrJoin(field.shape, ", "), "]"),
                         "}");
         });
}

std::string Extensions(const Survey& survey) {
  std::string lines;
  for (const FieldSpec& field : survey.fields) {
    // The source has a field of that name already.
    lines += Concat("\n        ",
                    Quoted(field.name + (field.name == "key" ? "_" : "")), ": ",
                    Quoted(field.name));
  }
  return lines.empty() ? " {}" : lines;
}

// The source, and the stages before the batch.
std::string Reading(const std::string& file, const Survey& survey) {
  constexpr char kGlobal[] = "\n  - global_shuffle: {seed: 1}";
  constexpr char kWindow[] = "\n  - shuffle: {buffer_size: 10000, seed: 1}";
  switch (survey.format) {
    case Format::kNpy:
    case Format::kIdx:
    case Format::kNpz:
      return "from_tensor_slices:" +
             Entries(survey, "      ",
                     [&](const FieldSpec& field) {
                       return Concat("{", FormatName(survey), ": ", file,
                                     survey.format == Format::kNpz
                                         ? ", key: " + Quoted(field.name)
                                         : "",
                                     "}");
                     }) +
             kGlobal;
    case Format::kLlmcTokens:
      return Concat("token_windows: {files: ", file,
                    ", length: ", std::clamp<int64_t>(survey.rows - 1, 1, 1024),
                    "}", kGlobal);
    case Format::kTFRecord:
      return StreamSource("tfrecord", file, survey) + kWindow + Parsing(survey);
    case Format::kTar:
      return StreamSource("webdataset", file, survey) +
             "\n      fields:" + Extensions(survey) + kWindow;
    case Format::kText:
      return StreamSource("text_lines", file, survey) + kWindow;
    case Format::kImageFolder:
      break;
  }
  return Concat("image_folder: ", file, kGlobal,
                "\n  - map: {fn: decode_image}",
                "\n  - map: {fn: resize, shorter_side: 256}",
                "\n  - map: {fn: center_crop, size: 224}");
}

}  // namespace

std::string_view FormatName(const Survey& survey) {
  constexpr std::array kNames = {"npy",      "npz", "idx",  "llm.c tokens",
                                 "tfrecord", "tar", "text", "image folder"};
  return kNames[static_cast<size_t>(survey.format)];
}

std::string StarterPipeline(const std::string& path, const Survey& survey) {
  const bool has_lists = std::ranges::any_of(
      survey.fields,
      [](const FieldSpec& field) { return !field.shape.is_known(); });
  return Concat("pipeline:\n  - ",
                Reading(Quoted(std::filesystem::absolute(path)), survey),
                "\n  - ", has_lists ? "padded_batch" : "batch",
                ": 256\nstrategy:\n  replicas: auto\n");
}

std::string InspectText(const std::string& path, const Survey& survey) {
  std::string text =
      Concat("# format: ", FormatName(survey),
             survey.compression == Compression::kNone
                 ? ""
                 : Concat(", ", internal::CompressionName(survey.compression)),
             "\n# rows: ", survey.rows, "\n");
  if (!survey.classes.empty())
    text += Concat("# classes: ", survey.classes.size(), "\n");
  const auto list = [&text](std::string_view title, const ElementSpec& fields) {
    if (!fields.empty()) text += Concat("# ", title, ":\n");
    for (const FieldSpec& field : fields)
      text += Concat("#   ", internal::Printable(field.name), ": ", field.dtype,
                     field.shape, "\n");
  };
  list("fields", survey.fields);
  list("other arrays", survey.other_arrays);
  return text + StarterPipeline(path, survey);
}

}  // namespace mirrorfeed::cli
