#include "mirrorfeed/inspect.h"

#include <yaml-cpp/emitter.h>
#include <yaml-cpp/emittermanip.h>

#include <algorithm>
#include <string_view>

#include "base/interface/errors.h"
#include "config/src/formats.h"
#include "formats/interface/signature.h"
#include "io/interface/byte_stream.h"
#include "io/interface/compression.h"
#include "io/interface/file_bytes.h"
#include "io/interface/file_system.h"
#include "mirrorfeed/status_macros.h"

namespace mirrorfeed {
namespace internal::config {
namespace {

absl::StatusOr<InspectedFile> OpenToInspect(const std::string& path) {
  InspectedFile file = {.path = path, .is_folder = IsFolder(path)};
  if (file.is_folder) return file;
  MF_ASSIGN_OR_RETURN(file.stored, MapFile(path));
  file.compression = CompressionNamed(CompressionOf(file.stored.text()))
                         .value_or(Compression::kNone);
  file.head = ReadHead(path, file.compression, kHeadBytes);
  return file;
}

absl::StatusOr<const Format*> FindFormat(const InspectedFile& file) {
  const std::string_view name = FormatOf(file.head);
  for (const Format& format : AllFormats()) {
    if (format.inspect != nullptr && !name.empty() && format.name == name)
      return &format;
  }
  MF_RETURN_IF_ERROR(
      RefuseKnownFormat(file.head, "a data file that a source reads"));
  for (const bool is_last_round : {false, true}) {
    for (const Format& format : AllFormats()) {
      if (format.inspect != nullptr && format.guess != nullptr &&
          format.is_last_guess == is_last_round && format.guess(file))
        return &format;
    }
  }
  return DataLoss(
      "its format is not known; if it has no header, give its layout to "
      "token_windows, raw or fixed_length_records");
}

// Text from the data stays text, whatever is in it.
std::string QuoteForYaml(const std::string& text) {
  YAML::Emitter out;
  out << YAML::DoubleQuoted << text;
  return out.c_str();
}

std::string StarterPipeline(const std::filesystem::path& path,
                            const Format& format, const FileInfo& info) {
  const StarterInput input = {
      info, QuoteForYaml(std::filesystem::absolute(path)), QuoteForYaml};
  StarterItems items = format.starter(input);
  const bool has_lists = std::ranges::any_of(
      info.fields,
      [](const FieldSpec& field) { return !field.shape.is_known(); });
  items.emplace_back(has_lists ? "padded_batch: 256" : "batch: 256");
  std::string text = "pipeline:\n";
  for (const std::string& item : items) text += Concat("  - ", item, "\n");
  return text + "strategy:\n  replicas: auto\n";
}

absl::StatusOr<FileInfo> InspectPath(const std::string& path) {
  MF_ASSIGN_OR_RETURN(const InspectedFile file,
                      Annotate(path, OpenToInspect(path)));
  MF_ASSIGN_OR_RETURN(const Format* format, Annotate(path, FindFormat(file)));
  MF_ASSIGN_OR_RETURN(FileInfo info, format->inspect(file));
  if (info.fields.empty() && !info.other_arrays.empty())
    return InvalidArgument(path, ": it holds only scalars, which have no rows");
  info.format = format->name;
  info.compression = CompressionName(file.compression);
  if (format->starter != nullptr)
    info.pipeline = StarterPipeline(path, *format, info);
  return info;
}

std::string FieldComments(std::string_view title, const ElementSpec& fields) {
  if (fields.empty()) return "";
  std::string text = Concat("# ", title, ":\n");
  for (const FieldSpec& field : fields)
    text += Concat("#   ", Printable(field.name), ": ", field.dtype,
                   field.shape, "\n");
  return text;
}

}  // namespace
}  // namespace internal::config

absl::StatusOr<FileInfo> InspectFile(const std::filesystem::path& path) {
  return internal::CatchExceptions(
      [&] { return internal::config::InspectPath(path); });
}

std::string InspectText(const FileInfo& info) {
  using internal::Concat;
  using internal::config::FieldComments;
  std::string text = "# format: " + info.format;
  if (info.compression != internal::CompressionName(Compression::kNone))
    text += ", " + info.compression;
  text += Concat("\n# rows: ", info.rows, "\n");
  if (!info.classes.empty())
    text += Concat("# classes: ", info.classes.size(), "\n");
  return text + FieldComments("fields", info.fields) +
         FieldComments("other arrays", info.other_arrays) + info.pipeline;
}

}  // namespace mirrorfeed
