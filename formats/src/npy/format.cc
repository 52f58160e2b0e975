// NumPy's .npy and .npz files.

#include "formats/interface/format.h"

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "base/interface/errors.h"
#include "formats/src/common/inspect_helpers.h"
#include "formats/src/npy/npz.h"
#include "mirrorfeed/array_files.h"
#include "mirrorfeed/files.h"
#include "mirrorfeed/status_macros.h"

namespace mirrorfeed::internal {
namespace {

absl::StatusOr<FileInfo> InspectNpy(const InspectedFile& file) {
  return InspectArray("value", ReadNpy(file.path));
}

absl::StatusOr<FileInfo> InspectNpz(const InspectedFile& file) {
  MF_ASSIGN_OR_RETURN(const std::vector<std::string> keys,
                      Annotate(file.path, NpzKeys(file.stored)));
  FileInfo info;
  // One array that cannot be read should not hide the others.
  for (const std::string& key : keys)
    info.damage.Update(AddArray(key, ReadNpz(file.path, key), info));
  if (info.fields.empty()) MF_RETURN_IF_ERROR(info.damage);
  return info;
}

StarterItems NpzStarter(const StarterInput& input) {
  std::string source = "from_tensor_slices:";
  for (const FieldSpec& field : input.info.fields) {
    const std::string key = input.quote(field.name);
    source +=
        Concat("\n      ", key, ": {npz: ", input.path, ", key: ", key, "}");
  }
  return {source, kStarterGlobalShuffle};
}

}  // namespace

Format NpyFormat() {
  const ArrayBuilder array = {
      "npy",
      "Reads a .npy file of numbers or strings. Structured and object arrays "
      "are not supported. Several files are joined along their first axis. Set "
      "`mmap` to false to read the files instead of memory-mapping them.",
      {"npy", "mmap"},
      [](const Files& files, std::optional<bool> mmap) {
        return ReadNpyFiles(WithMmap(files, mmap));
      }};
  return {
      .name = "npy",
      .signatures = {{"a NumPy array", "read it as {npy: PATH}", "\x93NUMPY"}},
      .arrays = {array},
      .inspect = InspectNpy,
      .starter = ArrayStarter};
}

Format NpzFormat() {
  const ArrayBuilder array = {
      "npz",
      "Reads the array `key` of a .npz file. Verifying its CRC reads the whole "
      "array once.",
      {"npz", "key", "mmap"},
      [](const std::filesystem::path& file, const std::string& key,
         std::optional<bool> mmap) {
        return ReadNpz(file, key, {mmap.value_or(true)});
      }};
  return {.name = "npz",
          .signatures = {{"a zip archive",
                          "unpack it, or read it as {npz: PATH, key: NAME}",
                          "PK\3\4"}},
          .arrays = {array},
          .needs_whole_file = true,
          .inspect = InspectNpz,
          .starter = NpzStarter};
}

}  // namespace mirrorfeed::internal
