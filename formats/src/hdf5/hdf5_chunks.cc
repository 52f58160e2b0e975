#include "formats/src/hdf5/hdf5_chunks.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/interface/arithmetic.h"
#include "base/interface/errors.h"
#include "base/interface/fork.h"
#include "formats/src/codecs/byte_codecs.h"
#include "formats/src/common/chunk_values.h"
#include "formats/src/common/stored_array.h"
#include "io/interface/read_list.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/interface/tables/array_def.h"

namespace mirrorfeed::internal {
namespace {

// By the numbers that the HDF Group has registered.
std::optional<ByteCodec> Hdf5CodecOf(const MirrorfeedHdf5Filter& filter) {
  switch (filter.id) {
    case 1:
      return ByteCodec{ByteCodec::kZlib};
    case 2:
      return ByteCodec{ByteCodec::kShuffle, filter.parameter};
    case 3:
      return ByteCodec{ByteCodec::kFletcher32};
    case 32000:
      return ByteCodec{ByteCodec::kLzf};
    case 32001:
      return ByteCodec{ByteCodec::kBlosc};
    case 32004:
      return ByteCodec{ByteCodec::kHdf5Lz4};
    case 32015:
      return ByteCodec{ByteCodec::kZstd};
    default:
      return std::nullopt;
  }
}

// For a dataset with no chunks: about a mebibyte of values that follow one
// another.
Shape Hdf5SlabOf(DType dtype, Shape shape) {
  int64_t values = (int64_t{1} << 20) / DTypeSize(dtype);
  for (size_t axis = shape.size(); axis-- > 0;) {
    shape[axis] = std::clamp<int64_t>(shape[axis], 1, values);
    values /= shape[axis];
  }
  return shape;
}

// How a dataset's values are got.
struct Hdf5Encoding {
  bool is_big_endian = false;
  std::string fill_value;
  // If it has no chunks of its own: its place in the file, or -1 for none.
  std::optional<int64_t> contiguous_offset = std::nullopt;
  std::vector<ByteCodec> filters = {};
  // Then it is decoded under the lock, one chunk at a time.
  bool needs_libhdf5 = false;
  MirrorfeedHdf5Decoders lent = {};
};

class Hdf5Chunks final : public ChunkedArray {
 public:
  Hdf5Chunks(ChunkGrid grid, std::unique_ptr<const Hdf5Dataset> dataset,
             Hdf5Encoding encoding)
      : ChunkedArray(
            std::move(grid), dataset->file().found(),
            absl::StrJoin(
                absl::StrSplit(dataset->key(), '/', absl::SkipEmpty()), "/")),
        dataset_(std::move(dataset)),
        encoding_(std::move(encoding)) {}

  void ListReads(int64_t chunk, size_t /*part*/,
                 ReadList& list) const override {
    const std::optional<MirrorfeedHdf5Chunk> stored = KnownPlaceOf(chunk);
    if (stored && stored->offset >= 0 && !dataset_->file().is_addressable())
      list.Add(dataset_->file(), stored->offset, stored->size);
  }

  absl::StatusOr<std::string> Sample(int64_t chunk) const override {
    return Named(chunk, [&]() -> absl::StatusOr<std::string> {
      if (encoding_.needs_libhdf5) return dataset_->key();
      MF_ASSIGN_OR_RETURN(const MirrorfeedHdf5Chunk stored, Locate(chunk));
      if (stored.offset < 0) return encoding_.fill_value;
      std::string bytes(std::min(stored.size, kChunkSampleBytes), '\0');
      MF_RETURN_IF_ERROR(
          ReadStoredBytes(dataset_->file(), stored.offset, bytes));
      return bytes;
    }());
  }

 private:
  // Neighbours are found together, since they lie together in the index, and
  // the dataset may have been closed by the time that they are needed.
  static constexpr int64_t kFoundTogether = 64;
  static constexpr size_t kMaxKnownChunks = size_t{1} << 19;

  // A dataset may be used in a child of fork().
  static Mutex& mutex() { return ForkSafeMutex<Hdf5Chunks>(); }

  template <typename T>
  absl::StatusOr<T> Named(int64_t chunk, absl::StatusOr<T> result) const {
    if (result.ok()) return result;
    return Annotate(
        Concat(dataset_->file().name(), ": dataset '",
               Printable(dataset_->key()), "', chunk at ", OriginOf(chunk)),
        result.status());
  }

  Shape OriginOf(int64_t chunk) const {
    Shape origin = grid().PlaceOf(chunk);
    for (size_t axis = 0; axis < origin.size(); ++axis)
      origin[axis] *= grid().chunk_shape[axis];
    return origin;
  }

  MirrorfeedHdf5Chunk PlaceOfSlab(int64_t chunk, int64_t start) const {
    if (start < 0) return {.offset = -1};
    const Shape origin = OriginOf(chunk);
    const Shape strides = DenseStrides(grid().dtype, grid().shape);
    MirrorfeedHdf5Chunk slab = {start, DTypeSize(grid().dtype)};
    for (size_t axis = 0; axis < origin.size(); ++axis) {
      slab.offset += origin[axis] * strides[axis];
      slab.size *=
          std::min(grid().chunk_shape[axis], grid().shape[axis] - origin[axis]);
    }
    return slab;
  }

  std::optional<MirrorfeedHdf5Chunk> KnownPlaceOf(int64_t chunk) const {
    if (encoding_.contiguous_offset)
      return PlaceOfSlab(chunk, *encoding_.contiguous_offset);
    const MutexLock lock(mutex());
    const auto found = known_.find(chunk);
    return found != known_.end() ? std::optional(found->second) : std::nullopt;
  }

  absl::StatusOr<MirrorfeedHdf5Chunk> Locate(int64_t chunk) const {
    if (const auto known = KnownPlaceOf(chunk)) return *known;
    const int64_t first = chunk - chunk % kFoundTogether;
    const int64_t count =
        std::min(kFoundTogether, grid().counts().value_count() - first);
    const auto number = [&](int64_t i) {
      return first + (chunk - first + i) % count;
    };
    std::vector<Shape> origins;
    for (int64_t i = 0; i < count; ++i) origins.push_back(OriginOf(number(i)));
    MF_ASSIGN_OR_RETURN(const std::vector<MirrorfeedHdf5Chunk> found,
                        dataset_->Locate(origins));
    const MutexLock lock(mutex());
    if (known_.size() >= kMaxKnownChunks) known_.clear();
    for (int64_t i = 0; i < std::ssize(found); ++i)
      known_[number(i)] = found[i];
    return found[0];
  }

  absl::StatusOr<Buffer> ReadThroughLibhdf5(int64_t chunk,
                                            ChunkMemory& memory) const {
    MF_ASSIGN_OR_RETURN(Buffer values,
                        FilledChunk(grid(), encoding_.fill_value, memory));
    // Untouched. It stands for the copy that libhdf5 allocates.
    MF_ASSIGN_OR_RETURN(const Buffer room, memory.Allocate(values.size()));
    MF_RETURN_IF_ERROR(dataset_->Read(OriginOf(chunk), grid().chunk_shape,
                                      encoding_.lent, values.as<char>()));
    return values;
  }

  // In the file's byte order.
  absl::StatusOr<Buffer> ReadValues(int64_t chunk, ChunkMemory& memory) const {
    if (encoding_.needs_libhdf5) return ReadThroughLibhdf5(chunk, memory);
    MF_ASSIGN_OR_RETURN(const MirrorfeedHdf5Chunk stored, Locate(chunk));
    if (stored.offset < 0)
      return FilledChunk(grid(), encoding_.fill_value, memory);
    // A slab at the edge has only its own values.
    MF_ASSIGN_OR_RETURN(
        Buffer bytes,
        memory.Allocate(encoding_.contiguous_offset ? grid().chunk_bytes()
                                                    : stored.size));
    MF_RETURN_IF_ERROR(
        ReadStoredBytes(dataset_->file(), stored.offset,
                        std::span(bytes.as<char>(), stored.size)));
    std::vector<ByteCodec> applied;
    for (size_t i = 0; i < encoding_.filters.size(); ++i) {
      if ((stored.skipped_filters >> i & 1) == 0)
        applied.push_back(encoding_.filters[i]);
    }
    return UndoCodecs(applied, std::move(bytes), grid().chunk_bytes(), memory);
  }

  absl::StatusOr<Buffer> DecodeValues(int64_t chunk,
                                      ChunkMemory& memory) const override {
    MF_ASSIGN_OR_RETURN(Buffer values, Named(chunk, ReadValues(chunk, memory)));
    if (encoding_.is_big_endian)
      SwapByteOrder(grid().dtype,
                    std::span(values.data(), grid().chunk_bytes()));
    return values;
  }

  const std::unique_ptr<const Hdf5Dataset> dataset_;
  const Hdf5Encoding encoding_;
  mutable absl::flat_hash_map<int64_t, MirrorfeedHdf5Chunk> known_
      ABSL_GUARDED_BY(mutex());
};

absl::Status ChooseHdf5Decoding(const Hdf5Dataset& dataset,
                                const MirrorfeedHdf5Dataset& description,
                                Hdf5Encoding& encoding) {
  const std::span filters(description.filters, description.filter_count);
  encoding.needs_libhdf5 = description.layout == kMirrorfeedHdf5Compact ||
                           description.has_unfiltered_edges;
  for (const MirrorfeedHdf5Filter& filter : filters) {
    const std::optional<ByteCodec> codec = Hdf5CodecOf(filter);
    if (codec) encoding.filters.push_back(*codec);
    encoding.needs_libhdf5 |= !codec;
  }
  if (!encoding.needs_libhdf5) return LoadCodecs(encoding.filters);
  for (const MirrorfeedHdf5Filter& filter : filters) {
    const auto* const lent =
        std::ranges::find(kMirrorfeedHdf5LentFilters, filter.id);
    if (const std::optional<ByteCodec> codec = Hdf5CodecOf(filter);
        codec && lent != std::end(kMirrorfeedHdf5LentFilters)) {
      MF_ASSIGN_OR_RETURN(
          encoding.lent.decompress[lent - kMirrorfeedHdf5LentFilters],
          LoadDecompressor(codec->kind));
      continue;
    }
    if (dataset.HasFilter(filter.id)) continue;
    // Plugins add where to find them.
    const std::string_view name(filter.name, std::strcspn(filter.name, ";"));
    return absl::UnimplementedError(
        Concat("libhdf5 lacks its filter ", filter.id, " '", Printable(name),
               "'; set HDF5_PLUGIN_PATH to the folder of that plugin, or write "
               "it again with gzip, zstd, lz4, lzf or blosc"));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<ChunkedArrayPtr> Hdf5ChunksOf(
    std::unique_ptr<const Hdf5Dataset> dataset,
    const MirrorfeedHdf5Dataset& description) {
  ChunkGrid grid = {static_cast<DType>(description.dtype),
                    Shape(std::span(description.shape, description.rank))};
  grid.chunk_shape =
      description.layout == kMirrorfeedHdf5Chunked
          ? Shape(std::span(description.chunk_shape, description.rank))
          : Hdf5SlabOf(grid.dtype, grid.shape);
  MF_RETURN_IF_ERROR(grid.Check());
  Hdf5Encoding encoding = {
      description.is_big_endian,
      std::string(description.fill_value, DTypeSize(grid.dtype))};
  if (description.layout == kMirrorfeedHdf5Contiguous)
    encoding.contiguous_offset = description.offset;
  // The filters before a compressor may have added to the values.
  encoding.lent.max_bytes =
      SaturatingAdd(grid.chunk_bytes(), grid.chunk_bytes() / 8 + 4096);
  MF_RETURN_IF_ERROR(ChooseHdf5Decoding(*dataset, description, encoding));
  return std::make_shared<Hdf5Chunks>(std::move(grid), std::move(dataset),
                                      std::move(encoding));
}

}  // namespace mirrorfeed::internal
