// Tar archives, as WebDataset's samples.

#include "formats/interface/format.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/interface/errors.h"
#include "formats/src/common/inspect_helpers.h"
#include "formats/src/common/record_source.h"
#include "formats/src/tar/tar.h"
#include "formats/src/tar/tar_members.h"
#include "io/interface/byte_stream.h"
#include "mirrorfeed/files.h"
#include "mirrorfeed/status_macros.h"

namespace mirrorfeed {

Dataset WebDataset(const Files& files, const std::vector<TarField>& fields,
                   const RecordOptions& options) {
  return internal::RecordSource("Webdataset", files,
                                internal::MakeTarParser(fields), options);
}

namespace internal {
namespace {

// The extensions that all of the first samples have.
ElementSpec ExtensionsOf(std::string_view head) {
  std::vector<std::set<std::string>> samples;
  TarMembers members(head);
  std::string key;
  while (const std::optional<TarMember> member =
             members.Next().value_or(std::nullopt)) {
    if (member->key.empty()) continue;
    if (std::exchange(key, member->key) != member->key) samples.emplace_back();
    samples.back().insert(member->extension);
  }
  if (samples.size() > 1 && !members.is_at_mark())
    samples.pop_back();  // It may go on.
  ElementSpec fields;
  if (samples.empty()) return fields;
  for (const std::string& extension : samples[0]) {
    const auto has_it = [&](const auto& sample) {
      return sample.contains(extension);
    };
    if (std::ranges::all_of(samples, has_it))
      fields.push_back({extension, DType::kString});
  }
  return fields;
}

absl::StatusOr<FileInfo> InspectTar(const InspectedFile& file) {
  constexpr int64_t kBytesToLookAt = int64_t{64} << 20;
  MF_ASSIGN_OR_RETURN(FileInfo info, InspectRecords(file, MakeTarParser({})));
  info.fields =
      ExtensionsOf(ReadHead(file.path, file.compression, kBytesToLookAt));
  if (info.fields.empty() && info.rows > 0) {
    info.damage.Update(DataLoss(
        file.path,
        ": its samples have no extension in common; a sample's members "
        "must be neighbours, as tar --sort=name has them"));
  }
  return info;
}

StarterItems TarStarter(const StarterInput& input) {
  std::string source =
      RecordSourceItem("webdataset", input) + "\n      fields:";
  if (input.info.fields.empty()) source += " {}";
  for (const FieldSpec& field : input.info.fields) {
    // The source has a field named "key" already.
    source += Concat("\n        ",
                     input.quote(field.name == "key" ? "key_" : field.name),
                     ": ", input.quote(field.name));
  }
  return {source, kStarterWindowShuffle};
}

Dataset BuildWebDataset(const Files& files, const RecordOptions& options,
                        const NamedLists& lists) {
  std::vector<TarField> fields;
  for (const auto& [name, extensions] : lists)
    fields.push_back({name, extensions});
  return WebDataset(files, fields, options);
}

}  // namespace

Format TarFormat() {
  return {
      .name = "tar",
      .signatures = {{"a tar archive", "unpack it, or read it with webdataset",
                      "ustar", 257}},
      .sources = {RecordSourceBuilder(
          "webdataset",
          "Reads WebDataset samples from GNU or pax tar files. `fields` maps "
          "each field name to a file extension, or to a list of extensions in "
          "order of preference. Each element has those fields as strings, and "
          "the sample's `key`.",
          {"fields"}, BuildWebDataset)},
      .inspect = InspectTar,
      .starter = TarStarter};
}

}  // namespace internal
}  // namespace mirrorfeed
