#ifndef MIRRORFEED_FORMATS_SRC_ZARR_ZARR_SHARDS_H_
#define MIRRORFEED_FORMATS_SRC_ZARR_ZARR_SHARDS_H_

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "base/interface/fork.h"
#include "formats/src/zarr/zarr_metadata.h"
#include "io/interface/chunk_store.h"
#include "io/interface/data_file.h"

namespace mirrorfeed::internal {

// Where a chunk's bytes lie.
struct ZarrRange {
  // Null if it is not stored.
  DataFilePtr file = nullptr;
  int64_t offset = 0;
  int64_t size = 0;
};

// The indexes of an array's shards, which are read as they are needed. Shards
// go by any number, and their chunks by row-major order. Thread-safe. Errors do
// not name the file.
class ZarrShards {
 public:
  explicit ZarrShards(ZarrSharding sharding) : sharding_(std::move(sharding)) {}

  // None unless that takes no read. The file lives as long as this does.
  std::optional<ZarrRange> Known(int64_t shard, int64_t chunk) const;
  // `file` is the shard, with its stamp.
  absl::StatusOr<ZarrRange> Find(int64_t shard, const FoundFile& file,
                                 int64_t chunk, ChunkMemory& memory) const;

 private:
  struct Entry {
    uint64_t offset;
    uint64_t size;
  };
  struct Shard {
    absl::StatusOr<ZarrRange> RangeOf(int64_t chunk) const;

    DataFilePtr file;
    // Empty if it has been dropped.
    std::vector<Entry> index;
  };

  // An array may be used in a child of fork().
  static Mutex& mutex() { return ForkSafeMutex<ZarrShards>(); }

  absl::StatusOr<std::vector<Entry>> ReadIndex(const DataFile& file,
                                               ChunkMemory& memory) const;

  const ZarrSharding sharding_;
  mutable absl::flat_hash_map<int64_t, Shard> shards_ ABSL_GUARDED_BY(mutex());
  mutable size_t entry_count_ ABSL_GUARDED_BY(mutex()) = 0;
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_FORMATS_SRC_ZARR_ZARR_SHARDS_H_
