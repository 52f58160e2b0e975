// HDF5 files, which NetCDF-4 and MATLAB 7.3 files are too.

#include "formats/interface/format.h"

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/interface/errors.h"
#include "formats/src/common/keyed_arrays.h"
#include "formats/src/hdf5/hdf5_dataset.h"
#include "io/interface/find_files.h"
#include "mirrorfeed/hdf5.h"
#include "mirrorfeed/status_macros.h"

namespace mirrorfeed::internal {
namespace {

constexpr std::string_view kHdf5Magic = "\x89HDF\r\n\x1a\n";
// A user block has so many bytes, or twice as many, and so on.
constexpr size_t kHdf5MinUserBlock = 512;

bool HasHdf5UserBlock(const InspectedFile& file) {
  const std::string_view text =
      file.stored.size() > 0 ? file.stored.text() : file.head;
  for (size_t at = kHdf5MinUserBlock; at < text.size(); at *= 2) {
    if (text.substr(at).starts_with(kHdf5Magic)) return true;
  }
  return false;
}

absl::StatusOr<std::vector<std::string>> Hdf5KeysOf(const InspectedFile& file) {
  if (file.compression != Compression::kNone)
    return InvalidArgument("it is a compressed HDF5 file; decompress it first");
  MF_ASSIGN_OR_RETURN(const DataFilePtr opened,
                      DataFile::Open({file.path}, /*mmap=*/true));
  MF_ASSIGN_OR_RETURN(const auto root, Hdf5Dataset::Open(opened, "/"));
  MF_ASSIGN_OR_RETURN(std::vector<std::string> keys,
                      root->KeysOfFile(kMaxListedKeys));
  if (keys.empty()) return InvalidArgument(ListOfKeys(keys));
  return keys;
}

absl::StatusOr<FileInfo> InspectHdf5(const InspectedFile& file) {
  MF_ASSIGN_OR_RETURN(const std::vector<std::string> keys,
                      Annotate(file.path, Hdf5KeysOf(file)));
  return InspectKeyedArrays(keys, [&file](const std::string& key) {
    return ReadHdf5(EscapeGlob(file.path), key);
  });
}

}  // namespace

Format Hdf5Format() {
  const ArrayBuilder array = {
      "hdf5",
      "Reads the dataset `key` of an HDF5, NetCDF-4 or MATLAB 7.3 file. Chunks "
      "are decoded as rows are needed. Several files, or a list or glob of "
      "keys, are joined along their first axis. Set `mmap` to false to read "
      "the files instead of memory-mapping them.",
      {"hdf5", "key", "mmap"},
      [](const Files& files, const std::vector<std::string>& keys,
         std::optional<bool> mmap) {
        return ReadHdf5Keys(WithMmap(files, mmap), keys);
      }};
  constexpr std::string_view kAdvice = "read it as {hdf5: PATH, key: NAME}";
  return {
      .name = "hdf5",
      .signatures = {{"an HDF5 file", kAdvice, kHdf5Magic},
                     {"an HDF5 file", kAdvice, kHdf5Magic, kHdf5MinUserBlock,
                      // A tar archive's first member lies there too.
                      [](std::string_view head) {
                        return head.starts_with("MATLAB 7.3");
                      }}},
      .arrays = {array},
      .guess = HasHdf5UserBlock,
      .inspect = InspectHdf5,
      .starter = KeyedArraysStarter};
}

}  // namespace mirrorfeed::internal
