#include "io/interface/replace_files.h"

#include <system_error>

#include "io/interface/file_system.h"
#include "io/interface/output_file.h"
#include "mirrorfeed/status_macros.h"

namespace mirrorfeed::internal {
namespace {

using std::filesystem::path;

// In one step. `spare` is a free name on the same file system.
absl::Status PointAt(const path& link, const path& target, const path& spare) {
  std::error_code error;
  std::filesystem::create_symlink(target, spare, error);
  MF_RETURN_IF_ERROR(FileError(link, "replace it by a symbolic link", error));
  return RenameDurably(spare, link);
}

// Gives the file that `name` leads to a second name, in a folder that may be
// new.
absl::Status AddName(const path& name, const path& second) {
  std::error_code error;
  std::filesystem::create_directory(second.parent_path(), error);
  const path file = error ? name : std::filesystem::canonical(name, error);
  if (!error) std::filesystem::create_hard_link(file, second, error);
  return FileError(name, "make a hard link to it", error);
}

// No call renames two files at once. So all the names first become links to the
// old files by way of one more link, which is then turned to the new files.
absl::Status SwitchByLinks(const path& folder, const path& prefix,
                           std::span<const std::string> suffixes) {
  for (const std::string& suffix : suffixes) {
    const std::string file = "file" + suffix;
    MF_RETURN_IF_ERROR(
        AddName(folder / ("new" + suffix), folder / "after" / file));
    if (const std::string old = prefix.native() + suffix; PathExists(old))
      MF_RETURN_IF_ERROR(AddName(old, folder / "before" / file));
  }
  const path current = folder / "current";
  const path spare = folder / "link";
  MF_RETURN_IF_ERROR(PointAt(current, "before", spare));
  for (const std::string& suffix : suffixes) {
    MF_RETURN_IF_ERROR(PointAt(
        prefix.native() + suffix,
        current.lexically_relative(prefix.parent_path()) / ("file" + suffix),
        spare));
  }
  return PointAt(current, "after", spare);
}

}  // namespace

absl::Status ReplaceFilesTogether(const path& folder, const path& prefix,
                                  std::span<const std::string> suffixes) {
  if (PathExists(prefix.native() + suffixes.back()))
    MF_RETURN_IF_ERROR(SwitchByLinks(folder, prefix, suffixes));
  for (const std::string& suffix : suffixes) {
    MF_RETURN_IF_ERROR(
        RenameDurably(folder / ("new" + suffix), prefix.native() + suffix));
  }
  return absl::OkStatus();
}

}  // namespace mirrorfeed::internal
