#include "formats/src/common/record_index.h"

#include <array>
#include <utility>

#include "absl/status/status.h"
#include "base/interface/checksum.h"
#include "base/interface/errors.h"
#include "base/interface/stop_scope.h"
#include "formats/src/common/chunk_reader.h"
#include "kernels/interface/numeric.h"
#include "mirrorfeed/status_macros.h"

namespace mirrorfeed::internal {
namespace {

// The start of an index file, as it is laid out.
struct IndexHeader {
  std::array<char, 8> magic = {'M', 'F', 'I', 'N', 'D', 'E', 'X', '2'};
  RecordIndex::Key key;
  uint32_t is_damaged = 0;
  // Of the offsets, starting from `is_damaged`.
  uint32_t checksum = 0;
};

}  // namespace

absl::StatusOr<RecordIndex> RecordIndex::Build(
    std::shared_ptr<const RecordFiles> files, const FileStamp& stamp) {
  const std::string path = files->files[0]->path;
  std::vector<int64_t> offsets;
  bool is_damaged = false;
  int64_t end = 0;
  for (ChunkReader reader(std::move(files), {}, StreamContext::OutsideAFeed());
       !reader.has_ended();) {
    if (StopScope::Current().stop_requested())
      return absl::CancelledError("cancelled");
    const Chunk chunk = reader.Read();
    if (chunk.version)
      MF_RETURN_IF_ERROR(
          Annotate(path, stamp.CheckStill(chunk.version->stamp)));
    is_damaged = absl::IsDataLoss(chunk.error);
    if (!is_damaged) MF_RETURN_IF_ERROR(chunk.error);
    offsets.insert(offsets.end(), chunk.starts.begin(), chunk.starts.end());
    end = chunk.end;
  }
  offsets.push_back(end);
  RecordIndex index = Of(std::move(offsets));
  index.is_damaged_ = is_damaged;
  return index;
}

RecordIndex RecordIndex::Of(std::vector<int64_t> offsets) {
  offsets.shrink_to_fit();
  const auto owned = std::make_shared<std::vector<int64_t>>(std::move(offsets));
  RecordIndex index;
  index.offsets_ = {std::as_bytes(std::span(*owned)), owned};
  return index;
}

std::optional<RecordIndex> RecordIndex::Parse(const FileBytes& stored,
                                              const Key& key) {
  constexpr int64_t kHeaderBytes = sizeof(IndexHeader);
  if (stored.size() <= kHeaderBytes || stored.size() % sizeof(int64_t) != 0)
    return std::nullopt;
  RecordIndex index;
  index.offsets_ = stored.Slice(kHeaderBytes, stored.size() - kHeaderBytes);
  index.is_damaged_ = Load<IndexHeader>(stored.bytes.data()).is_damaged != 0;
  if (!stored.text().starts_with(index.Header(key))) return std::nullopt;
  return index;
}

std::string RecordIndex::Header(const Key& key) const {
  const uint32_t is_damaged = is_damaged_ ? 1 : 0;
  const IndexHeader header = {
      .key = {key.stamp, key.checksum, is_damaged * key.options},
      .is_damaged = is_damaged,
      .checksum = Checksum(body(), is_damaged)};
  return {reinterpret_cast<const char*>(&header), sizeof(header)};
}

}  // namespace mirrorfeed::internal
