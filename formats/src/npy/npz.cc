#include "formats/src/npy/npz.h"

#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "base/interface/errors.h"
#include "formats/interface/signature.h"
#include "formats/src/common/archive.h"
#include "formats/src/npy/npy.h"
#include "io/interface/file_bytes.h"
#include "mirrorfeed/array_files.h"
#include "mirrorfeed/status_macros.h"

namespace mirrorfeed {
namespace internal {
namespace {

absl::Status OpenZip(const FileBytes& file, Archive& zip) {
  archive_read_support_format_zip_seekable(zip.get());
  if (archive_read_open_memory(zip.get(), file.bytes.data(), file.size()) ==
      ARCHIVE_OK) {
    return absl::OkStatus();
  }
  if (file.text().starts_with("PK"))
    return DataLoss("is cut short: its zip directory is missing");
  MF_RETURN_IF_ERROR(RefuseKnownFormat(file.text(), "a .npz file"));
  return DataLoss("is not a .npz file, which is a zip archive");
}

std::string KeyOf(const Archive::Member& member) {
  constexpr std::string_view kExtension = ".npy";
  const std::string& name = member.name;
  return name.substr(
      0, name.size() - (name.ends_with(kExtension) ? kExtension.size() : 0));
}

// For the archive's current member, of `size` bytes.
absl::StatusOr<Tensor> ReadMember(Archive& zip, int64_t size,
                                  const FileBytes& file) {
  if (archive_read_has_encrypted_entries(zip.get()) > 0) {
    return absl::UnimplementedError("is encrypted");
  }
  const int64_t start = archive_filter_bytes(zip.get(), 0);
  const bool is_stored = std::string_view(archive_format_name(zip.get()))
                             .ends_with("(uncompressed)");
  if (size < 0 ||
      size / (is_stored ? 1 : kBestDeflateRatio) > file.size() - start) {
    return DataLoss("its zip header gives sizes that the file cannot hold");
  }
  if (is_stored) {
    MF_RETURN_IF_ERROR(zip.Verify());
    return ParseNpy(file.Slice(start, size));
  }
  MF_ASSIGN_OR_RETURN(Buffer inflated, AllocateHost(size));
  MF_RETURN_IF_ERROR(zip.Read(std::span(inflated.data(), size)));
  return ParseNpy(FileBytes::Own(std::move(inflated)));
}

absl::StatusOr<Tensor> ReadArchive(const FileBytes& file,
                                   const std::string& key) {
  Archive zip;
  MF_RETURN_IF_ERROR(OpenZip(file, zip));
  std::vector<std::string> keys;
  while (true) {
    MF_ASSIGN_OR_RETURN(const auto member, zip.Next());
    if (!member) return UnknownName("key", key, keys);
    if (keys.emplace_back(KeyOf(*member)) == key || member->name == key) {
      return Annotate(Concat("array '", key, "'"),
                      ReadMember(zip, member->size, file));
    }
  }
}

}  // namespace

absl::StatusOr<std::vector<std::string>> NpzKeys(const FileBytes& file) {
  Archive zip;
  MF_RETURN_IF_ERROR(OpenZip(file, zip));
  std::vector<std::string> keys;
  while (true) {
    MF_ASSIGN_OR_RETURN(const auto member, zip.Next());
    if (!member) return keys;
    keys.push_back(KeyOf(*member));
  }
}

}  // namespace internal

absl::StatusOr<Tensor> ReadNpz(const std::filesystem::path& path,
                               const std::string& key,
                               ArrayFileOptions options) {
  return internal::ParseFile(path, options.mmap,
                             [&key](const internal::FileBytes& file) {
                               return internal::ReadArchive(file, key);
                             });
}

}  // namespace mirrorfeed
