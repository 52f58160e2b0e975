// Arrays that are stored as a grid of chunks, as those of HDF5 and Zarr are.

#ifndef MIRRORFEED_RUNTIME_INTERFACE_TABLES_CHUNKED_ARRAY_H_
#define MIRRORFEED_RUNTIME_INTERFACE_TABLES_CHUNKED_ARRAY_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/interface/buffer.h"
#include "io/interface/chunk_store.h"
#include "io/interface/file_system.h"
#include "mirrorfeed/dtype.h"
#include "mirrorfeed/tensor.h"

namespace mirrorfeed::internal {

// Chunks are numbered in row-major order. All have one shape, so those at an
// edge reach past the array.
struct ChunkGrid {
  static constexpr size_t kMaxRank = 32;

  // The other methods need this to be OK.
  absl::Status Check() const;

  int64_t chunk_bytes() const {
    return chunk_shape.value_count() * DTypeSize(dtype);
  }
  // How many chunks lie along each axis.
  Shape counts() const;
  // Where a chunk lies among those.
  Shape PlaceOf(int64_t chunk) const;

  DType dtype = DType::kUInt8;
  Shape shape;
  Shape chunk_shape;
};

// Its one part is a Buffer that starts with the chunk's values, little-endian
// and in row-major order. Thread-safe. Errors name the file and the chunk.
class ChunkedArray : public ChunkStore {
 public:
  const ChunkGrid& grid() const { return grid_; }
  // The one that describes it.
  const FoundFile& file() const { return file_; }
  // Equal only for two that have the same values.
  const std::string& identity() const { return identity_; }

  // The first of a chunk's stored bytes, for fingerprints. Nothing is decoded.
  virtual absl::StatusOr<std::string> Sample(int64_t chunk) const = 0;

  int64_t DecodedBytes(int64_t /*chunk*/, size_t /*part*/) const final {
    return grid_.chunk_bytes();
  }
  absl::StatusOr<std::shared_ptr<const void>> Decode(
      int64_t chunk, size_t part, ChunkMemory& memory) const final;

 protected:
  // `name` tells it from other arrays of `file`, which has a stamp.
  ChunkedArray(ChunkGrid grid, FoundFile file, const std::string& name);

  virtual absl::StatusOr<Buffer> DecodeValues(int64_t chunk,
                                              ChunkMemory& memory) const = 0;

 private:
  const ChunkGrid grid_;
  const FoundFile file_;
  const std::string identity_;
};

using ChunkedArrayPtr = std::shared_ptr<const ChunkedArray>;

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_RUNTIME_INTERFACE_TABLES_CHUNKED_ARRAY_H_
