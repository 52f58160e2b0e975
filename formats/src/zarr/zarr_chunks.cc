#include "formats/src/zarr/zarr_chunks.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>

#include "base/interface/arithmetic.h"
#include "base/interface/errors.h"
#include "base/interface/urls.h"
#include "formats/src/common/chunk_values.h"
#include "formats/src/common/stored_array.h"
#include "formats/src/zarr/zarr_files.h"
#include "formats/src/zarr/zarr_shards.h"
#include "io/interface/prefetch.h"
#include "io/interface/read_list.h"
#include "kernels/interface/gather.h"
#include "mirrorfeed/status_macros.h"

namespace mirrorfeed::internal {
namespace {

class ZarrChunks final : public ChunkedArray {
 public:
  explicit ZarrChunks(const ZarrNode& node)
      : ChunkedArray(node.array->grid, node.file, ""),
        folder_(node.folder),
        metadata_(*node.array),
        files_(node.folder, node.file) {
    if (metadata_.sharding) shards_.emplace(*metadata_.sharding);
  }

  void ListReads(int64_t chunk, size_t /*part*/,
                 ReadList& list) const override {
    Address address = AddressOf(chunk);
    if (shards_) {
      const auto range = shards_->Known(address.file, address.chunk_in_shard);
      if (range && range->file != nullptr)
        list.Add(*range->file, range->offset, range->size);
    } else if (const auto known = files_.Known(address.file)) {
      if (*known) list.AddWhole({std::move(address.path), *known});
    } else if (IsUrl(folder_)) {
      list.AddWhole({std::move(address.path)});
    }
  }

  absl::StatusOr<std::string> Sample(int64_t chunk) const override {
    const Address address = AddressOf(chunk);
    return Named(chunk, address, [&]() -> absl::StatusOr<std::string> {
      ChunkMemory memory(*MemoryPool::Unlimited());
      MF_ASSIGN_OR_RETURN(const ZarrRange range, Locate(address, memory));
      if (range.file == nullptr) return metadata_.fill_value;
      std::string bytes(std::min(range.size, kChunkSampleBytes), '\0');
      MF_RETURN_IF_ERROR(ReadStoredBytes(*range.file, range.offset, bytes));
      return bytes;
    }());
  }

 private:
  struct Address {
    int64_t file = 0;
    int64_t chunk_in_shard = 0;
    std::string path;
  };

  Address AddressOf(int64_t chunk) const {
    const Shape counts = grid().counts();
    Shape place = grid().PlaceOf(chunk);
    Address address;
    for (size_t axis = 0; axis < place.size(); ++axis) {
      const int64_t count = shards_ ? metadata_.sharding->counts[axis] : 1;
      address.chunk_in_shard =
          address.chunk_in_shard * count + place[axis] % count;
      place[axis] /= count;
      address.file =
          address.file * CeilDivide(counts[axis], count) + place[axis];
    }
    address.path = ZarrPathIn(folder_, metadata_.NameOf(place));
    return address;
  }

  template <typename T>
  absl::StatusOr<T> Named(int64_t chunk, const Address& address,
                          absl::StatusOr<T> result) const {
    if (result.ok()) return result;
    return Annotate(
        Concat(Redact(address.path), ": chunk ", grid().PlaceOf(chunk)),
        result.status());
  }

  // The chunk's own file, if all of it has been fetched ahead; or else null.
  absl::StatusOr<DataFilePtr> Prefetched(const Address& address) const {
    const Prefetch* const prefetch = PrefetchScope::Current();
    if (prefetch == nullptr) return nullptr;
    MF_ASSIGN_OR_RETURN(const PendingRead* read, prefetch->Find(address.path));
    if (read == nullptr) return nullptr;
    const FileStamp stamp = read->version.stamp;
    MF_RETURN_IF_ERROR(files_.Record(address.file, stamp));
    if (read->bytes.size() != stamp.size) return nullptr;
    return std::make_shared<const DataFile>(
        FoundFile{address.path, stamp},
        FileBytes{std::span(read->bytes.data(), stamp.size)});
  }

  absl::StatusOr<ZarrRange> Locate(const Address& address,
                                   ChunkMemory& memory) const {
    MF_ASSIGN_OR_RETURN(const DataFilePtr fetched, Prefetched(address));
    if (fetched != nullptr) return ZarrRange{fetched, 0, fetched->size()};
    MF_ASSIGN_OR_RETURN(const ZarrFiles::Version version,
                        files_.Find(address.file, address.path));
    if (!version) return ZarrRange();
    const FoundFile file = {address.path, version};
    if (shards_)
      return shards_->Find(address.file, file, address.chunk_in_shard, memory);
    return ZarrRange{std::make_shared<const DataFile>(file, FileBytes()), 0,
                     version->size};
  }

  absl::StatusOr<Buffer> InRowMajorOrder(Buffer values,
                                         ChunkMemory& memory) const {
    const Shape& order = metadata_.encoding.order;
    if (std::ranges::is_sorted(order)) return values;
    const Shape& shape = grid().chunk_shape;
    Shape strides = shape;
    int64_t stride = DTypeSize(grid().dtype);
    for (size_t i = order.size(); i-- > 0;) {
      strides[order[i]] = stride;
      stride *= shape[order[i]];
    }
    MF_ASSIGN_OR_RETURN(Buffer out, memory.Allocate(grid().chunk_bytes()));
    GatherStrided(values.data(), shape, strides, DTypeSize(grid().dtype),
                  out.data());
    return out;
  }

  absl::StatusOr<Buffer> ReadValues(const Address& address,
                                    ChunkMemory& memory) const {
    MF_ASSIGN_OR_RETURN(const ZarrRange range, Locate(address, memory));
    if (range.file == nullptr)
      return FilledChunk(grid(), metadata_.fill_value, memory);
    MF_ASSIGN_OR_RETURN(Buffer stored, memory.Allocate(range.size));
    MF_RETURN_IF_ERROR(ReadStoredBytes(
        *range.file, range.offset, std::span(stored.as<char>(), range.size)));
    const int64_t size = grid().chunk_bytes();
    MF_ASSIGN_OR_RETURN(
        Buffer values,
        UndoCodecs(metadata_.encoding.codecs, std::move(stored), size, memory));
    if (metadata_.encoding.is_big_endian)
      SwapByteOrder(grid().dtype, std::span(values.data(), size));
    return InRowMajorOrder(std::move(values), memory);
  }

  absl::StatusOr<Buffer> DecodeValues(int64_t chunk,
                                      ChunkMemory& memory) const override {
    const Address address = AddressOf(chunk);
    return Named(chunk, address, ReadValues(address, memory));
  }

  const std::string folder_;
  const ZarrMetadata metadata_;
  const ZarrFiles files_;
  std::optional<ZarrShards> shards_;
};

}  // namespace

absl::StatusOr<ChunkedArrayPtr> ZarrChunksOf(const ZarrNode& node) {
  MF_RETURN_IF_ERROR(LoadCodecs(node.array->encoding.codecs));
  return std::make_shared<ZarrChunks>(node);
}

}  // namespace mirrorfeed::internal
