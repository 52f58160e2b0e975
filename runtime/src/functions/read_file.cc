#include "runtime/interface/functions/read_file.h"

#include <atomic>
#include <cstdint>
#include <filesystem>
#include <span>
#include <string_view>

#include "absl/status/statusor.h"
#include "base/interface/checksum.h"
#include "base/interface/errors.h"
#include "base/interface/units.h"
#include "io/interface/file_system.h"
#include "mirrorfeed/status_macros.h"

namespace mirrorfeed::internal {
namespace {

constexpr int64_t kLargestReadFile = int64_t{1} << 30;

bool IsSameVersion(const FileStamp& stamp, std::atomic<uint32_t>& version) {
  const uint32_t now =
      Checksum({reinterpret_cast<const char*>(&stamp), sizeof(stamp)}) | 1;
  uint32_t first = 0;
  return version.compare_exchange_strong(first, now) || first == now;
}

absl::StatusOr<std::string_view> ReadUnnamed(const std::filesystem::path& path,
                                             Arena& arena,
                                             std::atomic<uint32_t>* version) {
  MF_ASSIGN_OR_RETURN(const FilePtr file, OpenFile(path));
  if (version != nullptr && !IsSameVersion(file->stamp(), *version))
    return FileChanged("been rewritten");
  if (file->size() > kLargestReadFile) {
    return FailedPrecondition("has ", file->size(), " bytes; the limit is ",
                              FormatBytes(kLargestReadFile));
  }
  auto* const content = reinterpret_cast<char*>(arena.Allocate(file->size()));
  MF_ASSIGN_OR_RETURN(const int64_t count,
                      file->Read(0, std::span(content, file->size())));
  MF_RETURN_IF_ERROR(file->CheckUnchanged());
  return std::string_view(content, count);
}

}  // namespace

absl::StatusOr<std::string_view> ReadContent(const std::filesystem::path& path,
                                             Arena& arena,
                                             std::atomic<uint32_t>* version) {
  absl::StatusOr<std::string_view> content = ReadUnnamed(path, arena, version);
  return content.ok() ? content
                      : Annotate(Printable(path.native()), content.status());
}

}  // namespace mirrorfeed::internal
