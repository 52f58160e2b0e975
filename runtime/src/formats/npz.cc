#include <minizip/unzip.h>

#include <algorithm>
#include <array>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "base/src/errors.h"
#include "mirrorfeed/array_files.h"
#include "runtime/src/formats/file_bytes.h"
#include "runtime/src/formats/npy.h"

namespace mirrorfeed {
namespace internal {
namespace {

using Archive = std::unique_ptr<void, decltype(&unzClose)>;

constexpr std::string_view kExtension = ".npy";
constexpr unsigned kStored = 0;
constexpr unsigned kEncryptedFlag = 1;

// Makes the member that holds `key` the archive's current one.
absl::StatusOr<unz_file_info64> FindMember(const Archive& archive,
                                           const std::string& key) {
  std::vector<std::string> keys;
  int result = unzGoToFirstFile(archive.get());
  for (; result == UNZ_OK; result = unzGoToNextFile(archive.get())) {
    unz_file_info64 member;
    std::array<char, 1024> name = {};
    result = unzGetCurrentFileInfo64(archive.get(), &member, name.data(),
                                     name.size() - 1, nullptr, 0, nullptr, 0);
    if (result != UNZ_OK) break;
    std::string_view found = name.data();
    if (found == key) return member;
    if (found.ends_with(kExtension)) found.remove_suffix(kExtension.size());
    if (found == key) return member;
    keys.emplace_back(found);
  }
  if (result != UNZ_END_OF_LIST_OF_FILE) {
    return DataLoss("its zip directory is damaged");
  }
  return UnknownName("key", key, keys);
}

absl::StatusOr<FileBytes> Inflate(const Archive& archive, int64_t size) {
  MF_ASSIGN_OR_RETURN(Buffer buffer, AllocateHost(size));
  for (int64_t done = 0; done < size;) {
    const auto most =
        static_cast<unsigned>(std::min<int64_t>(size - done, 1 << 30));
    const int count =
        unzReadCurrentFile(archive.get(), buffer.data() + done, most);
    if (count <= 0) {
      return DataLoss("its compressed data is damaged after ", done, " bytes");
    }
    done += count;
  }
  if (unzCloseCurrentFile(archive.get()) != UNZ_OK) {
    return DataLoss("its checksum does not match");
  }
  return FileBytes::Own(std::move(buffer));
}

absl::StatusOr<Tensor> ReadMember(const Archive& archive,
                                  const unz_file_info64& member,
                                  const FileBytes& file) {
  const bool is_stored = member.compression_method == kStored;
  if ((!is_stored && member.compression_method != Z_DEFLATED) ||
      (member.flag & kEncryptedFlag) != 0) {
    return absl::UnimplementedError(
        "is encrypted, or compressed by a method other than deflate");
  }
  if (unzOpenCurrentFile(archive.get()) != UNZ_OK) {
    return DataLoss("its zip header is damaged");
  }
  const uint64_t start = unzGetCurrentFileZStreamPos64(archive.get());
  const uint64_t size = file.size();
  if (start > size || member.compressed_size > size - start ||
      member.uncompressed_size / kBestDeflateRatio > member.compressed_size) {
    return DataLoss("its zip header gives sizes that the file cannot hold");
  }
  // Checking the sum of a stored member would read all of it, so that is left.
  if (is_stored) {
    return ParseNpy(file.Slice(static_cast<int64_t>(start),
                               static_cast<int64_t>(member.compressed_size)));
  }
  MF_ASSIGN_OR_RETURN(
      const FileBytes inflated,
      Inflate(archive, static_cast<int64_t>(member.uncompressed_size)));
  return ParseNpy(inflated);
}

absl::StatusOr<Tensor> ReadArchive(const std::filesystem::path& path,
                                   const std::string& key) {
  MF_ASSIGN_OR_RETURN(const FileBytes file, MapFile(path));
  const Archive archive(unzOpen64(path.c_str()), unzClose);
  if (archive == nullptr) {
    return DataLoss(file.text().starts_with("PK")
                        ? "is cut short: its zip directory is missing"
                        : "is not a .npz file, which is a zip archive");
  }
  MF_ASSIGN_OR_RETURN(const unz_file_info64 member, FindMember(archive, key));
  return Within(Concat("array '", key, "'"), ReadMember(archive, member, file));
}

}  // namespace
}  // namespace internal

absl::StatusOr<Tensor> ReadNpz(const std::filesystem::path& path,
                               const std::string& key) {
  return internal::Within(path.native(), internal::ReadArchive(path, key));
}

}  // namespace mirrorfeed
