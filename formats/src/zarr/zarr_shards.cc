#include "formats/src/zarr/zarr_shards.h"

#include <cstddef>
#include <cstring>
#include <limits>
#include <memory>
#include <span>

#include "base/interface/arithmetic.h"
#include "base/interface/errors.h"
#include "formats/src/common/chunk_values.h"
#include "formats/src/common/stored_array.h"
#include "mirrorfeed/status_macros.h"

namespace mirrorfeed::internal {

absl::StatusOr<ZarrRange> ZarrShards::Shard::RangeOf(int64_t chunk) const {
  constexpr uint64_t kNotStored = std::numeric_limits<uint64_t>::max();
  const auto [offset, size] = index[chunk];
  if (offset == kNotStored && size == kNotStored) return ZarrRange();
  const auto file_size = static_cast<uint64_t>(file->size());
  if (offset > file_size || size > file_size - offset) {
    return DataLoss("the index gives it ", size, " bytes at byte ", offset,
                    ", but the shard has ", file_size);
  }
  return ZarrRange{file, static_cast<int64_t>(offset),
                   static_cast<int64_t>(size)};
}

std::optional<ZarrRange> ZarrShards::Known(int64_t shard, int64_t chunk) const {
  const MutexLock lock(mutex());
  const auto found = shards_.find(shard);
  if (found == shards_.end() || found->second.index.empty())
    return std::nullopt;
  const absl::StatusOr<ZarrRange> range = found->second.RangeOf(chunk);
  return range.ok() ? std::optional(*range) : std::nullopt;
}

absl::StatusOr<ZarrRange> ZarrShards::Find(int64_t shard, const FoundFile& file,
                                           int64_t chunk,
                                           ChunkMemory& memory) const {
  constexpr size_t kMaxEntries = size_t{1} << 21;
  if (const std::optional<ZarrRange> known = Known(shard, chunk)) return *known;
  auto opened = std::make_shared<const DataFile>(file, FileBytes());
  MF_ASSIGN_OR_RETURN(
      std::vector<Entry> index,
      Annotate("the shard's index", ReadIndex(*opened, memory)));
  const MutexLock lock(mutex());
  if (entry_count_ >= kMaxEntries) {
    for (auto& [number, each] : shards_) each.index = std::vector<Entry>();
    entry_count_ = 0;
  }
  Shard& own = shards_[shard];
  if (own.file == nullptr) own.file = std::move(opened);
  entry_count_ += index.size() - own.index.size();
  own.index = std::move(index);
  return own.RangeOf(chunk);
}

absl::StatusOr<std::vector<ZarrShards::Entry>> ZarrShards::ReadIndex(
    const DataFile& file, ChunkMemory& memory) const {
  const ZarrEncoding& encoding = sharding_.index_encoding;
  const int64_t count = sharding_.counts.value_count();
  const int64_t size = SaturatingMultiply(count, sizeof(Entry));
  // Each of its codecs adds a checksum.
  const int64_t stored_size = SaturatingAdd(
      size, std::ssize(encoding.codecs) * int64_t{sizeof(uint32_t)});
  if (stored_size > file.size()) {
    return DataLoss("it takes ", stored_size,
                    " bytes, but the shard is cut short at byte ", file.size());
  }
  MF_ASSIGN_OR_RETURN(Buffer stored, memory.Allocate(stored_size));
  MF_RETURN_IF_ERROR(ReadStoredBytes(
      file, sharding_.has_index_first ? 0 : file.size() - stored_size,
      std::span(stored.as<char>(), stored_size)));
  MF_ASSIGN_OR_RETURN(
      const Buffer numbers,
      UndoCodecs(encoding.codecs, std::move(stored), size, memory));
  if (encoding.is_big_endian)
    SwapByteOrder(DType::kUInt64, std::span(numbers.data(), size));
  std::vector<Entry> index(count);
  std::memcpy(index.data(), numbers.data(), size);
  return index;
}

}  // namespace mirrorfeed::internal
