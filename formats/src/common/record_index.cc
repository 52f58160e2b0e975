#include "formats/src/common/record_index.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_format.h"
#include "base/interface/checksum.h"
#include "base/interface/errors.h"
#include "base/interface/whole_file.h"
#include "io/interface/file_system.h"
#include "mirrorfeed/status_macros.h"

namespace mirrorfeed::internal {
namespace {

// An index file is this, and then an int64 for each record.
struct IndexHeader {
  bool operator==(const IndexHeader&) const = default;

  std::array<char, 8> magic = {'M', 'F', 'I', 'N', 'D', 'E', 'X', '1'};
  FileStamp stamp;
  // Of the parser's signature, and of the file's first and last bytes.
  uint32_t content_checksum = 0;
  uint32_t starts_checksum = 0;
};

IndexHeader HeaderFor(const FileStamp& stamp, const RecordParser& parser,
                      const RecordIndex& index) {
  const std::string_view content = index.file.text();
  const size_t sampled = std::min<size_t>(content.size(), 65536);
  const uint32_t ends =
      Checksum(content.substr(0, sampled),
               Checksum(content.substr(content.size() - sampled)));
  return {.stamp = stamp,
          .content_checksum = Checksum(parser.state_id(), ends),
          .starts_checksum = Checksum(index.starts.text())};
}

FileBytes FindStarts(std::string_view content, const RecordParser& parser) {
  constexpr int64_t kRecordsAtATime = 4096;
  auto starts = std::make_shared<std::vector<int64_t>>();
  for (int64_t offset = 0;;) {
    Records records(*MemoryPool::Unlimited());
    const absl::Status damage = parser.Split(
        {content.substr(offset), offset, true}, kRecordsAtATime, records);
    starts->insert(starts->end(), records.starts.begin(), records.starts.end());
    offset += records.consumed;
    if (!damage.ok()) starts->push_back(offset);
    if (!damage.ok() || records.size() < kRecordsAtATime) break;
  }
  return {std::as_bytes(std::span(*starts)), starts};
}

// Files of one name in several folders may share a folder of indexes. It is
// hidden, so that no glob takes it for data.
std::filesystem::path IndexPath(const std::string& path,
                                const RecordParser& parser,
                                const std::filesystem::path& folder) {
  const std::filesystem::path whole =
      std::filesystem::absolute(path).lexically_normal();
  constexpr size_t kLongestName = 200;
  return folder /
         absl::StrFormat(".%s.%08x.index",
                         whole.filename().native().substr(0, kLongestName),
                         Checksum(whole.native(), Checksum(parser.state_id())));
}

// Whether there is an index, whole and true of the file as it is now.
bool LoadStarts(const std::filesystem::path& path, const FileStamp& stamp,
                const RecordParser& parser, RecordIndex& index) {
  const absl::StatusOr<FileBytes> stored = MapFile(path);
  constexpr int64_t kHeaderBytes = sizeof(IndexHeader);
  if (!stored.ok() || stored->size() < kHeaderBytes) return false;
  index.starts = stored->Slice(kHeaderBytes, stored->size() - kHeaderBytes);
  return *reinterpret_cast<const IndexHeader*>(stored->bytes.data()) ==
         HeaderFor(stamp, parser, index);
}

absl::Status StoreStarts(const std::filesystem::path& path,
                         const IndexHeader& header, const FileBytes& starts) {
  std::error_code error;
  std::filesystem::create_directories(path.parent_path(), error);
  if (error)
    return absl::ErrnoToStatus(error.value(), "cannot make its folder");
  return WriteWholeFile(
      path, {{reinterpret_cast<const char*>(&header), sizeof(header)},
             starts.text()});
}

}  // namespace

absl::StatusOr<RecordIndex> RecordIndex::Open(
    const std::string& path, const RecordParser& parser,
    const std::filesystem::path& folder, bool mmap) {
  MF_ASSIGN_OR_RETURN(FilePtr file, Annotate(path, OpenFile(path)));
  const FileStamp stamp = file->stamp();
  RecordIndex index;
  MF_ASSIGN_OR_RETURN(index.file,
                      Annotate(path, MapFile(std::move(file), path, mmap)));
  // A file of another format is refused now, and not at its first row.
  Records none(*MemoryPool::Unlimited());
  MF_RETURN_IF_ERROR(
      Annotate(path, parser.Split({index.file.text()}, 0, none)));
  const std::filesystem::path kept =
      folder.empty() ? folder : IndexPath(path, parser, folder);
  if (!kept.empty() && LoadStarts(kept, stamp, parser, index)) return index;
  index.starts = FindStarts(index.file.text(), parser);
  MF_RETURN_IF_ERROR(Annotate(path, index.file.CheckUnchanged()));
  if (kept.empty()) return index;
  MF_RETURN_IF_ERROR(Annotate(
      kept.native(),
      StoreStarts(kept, HeaderFor(stamp, parser, index), index.starts)));
  return index;
}

}  // namespace mirrorfeed::internal
