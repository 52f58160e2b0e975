#include "mirrorfeed/inspect.h"

#include <yaml-cpp/emitter.h>
#include <yaml-cpp/emittermanip.h>

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "absl/strings/ascii.h"
#include "audio/interface/audio_format.h"
#include "base/interface/errors.h"
#include "base/interface/urls.h"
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

// An object cannot be mapped, so `stored` is left empty unless its format uses
// that.
absl::StatusOr<InspectedFile> OpenUrlToInspect(const std::string& url) {
  absl::StatusOr<FilePtr> object = OpenFile(url);
  if (!object.ok()) {
    // Asked only now, so that an outage is waited for once.
    if (absl::IsUnavailable(object.status()) || !IsFolder(url))
      return object.status();
    return InspectedFile{.path = url, .is_folder = true};
  }
  std::string start(kHeadBytes, '\0');
  MF_ASSIGN_OR_RETURN(const int64_t count, (*object)->Read(0, start));
  start.resize(count);
  InspectedFile file = {.path = url};
  file.compression =
      CompressionNamed(CompressionOf(start)).value_or(Compression::kNone);
  file.head = file.compression == Compression::kNone
                  ? start
                  : ReadHead(url, file.compression, kHeadBytes);
  const auto format =
      std::ranges::find(AllFormats(), FormatOf(file.head), &Format::name);
  if (format != AllFormats().end() && format->needs_whole_file) {
    MF_ASSIGN_OR_RETURN(file.stored,
                        MapFile(*std::move(object), url, /*mmap=*/false));
  }
  return file;
}

absl::StatusOr<InspectedFile> OpenToInspect(const std::string& path) {
  if (IsUrl(path)) return OpenUrlToInspect(path);
  InspectedFile file = {.path = path, .is_folder = IsFolder(path)};
  if (file.is_folder) return file;
  MF_ASSIGN_OR_RETURN(file.stored, MapFile(path));
  file.compression = CompressionNamed(CompressionOf(file.stored.text()))
                         .value_or(Compression::kNone);
  file.head = ReadHead(path, file.compression, kHeadBytes);
  return file;
}

absl::StatusOr<const Format*> FindFormat(const InspectedFile& file) {
  std::string_view name = FormatOf(file.head);
  // Sources refuse a sound, but a function reads it.
  if (name.empty() && IsAudio(file.head)) name = kAudioFormatName;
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

std::string StarterPipeline(const InspectedFile& file, const Format& format,
                            const FileInfo& info) {
  const std::filesystem::path path = file.path;
  const std::string name = IsUrl(path.native())
                               ? Redact(path.native())
                               : std::filesystem::absolute(path).native();
  const StarterInput input = {info, QuoteForYaml(name), QuoteForYaml, file};
  StarterItems items = format.starter(input);
  const bool has_lists =
      !info.audio_fields.empty() ||
      std::ranges::any_of(info.fields, [](const FieldSpec& field) {
        return !field.shape.is_known();
      });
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
    return InvalidArgument(Redact(path),
                           ": it holds only scalars, which have no rows");
  info.format = format->name;
  info.compression = CompressionName(file.compression);
  if (format->starter != nullptr)
    info.pipeline = StarterPipeline(file, *format, info);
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
  text += FieldComments("fields", info.fields) +
          FieldComments("other arrays", info.other_arrays);
  for (std::string reason : info.refused_columns) {
    std::ranges::replace_if(reason, absl::ascii_iscntrl, ' ');
    text += "# left out: " + reason + "\n";
  }
  return text + info.pipeline;
}

}  // namespace mirrorfeed
