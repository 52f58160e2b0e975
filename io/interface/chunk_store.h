#ifndef MIRRORFEED_IO_INTERFACE_CHUNK_STORE_H_
#define MIRRORFEED_IO_INTERFACE_CHUNK_STORE_H_

#include <cstddef>
#include <cstdint>
#include <memory>

#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "base/interface/arithmetic.h"
#include "base/interface/budget.h"
#include "base/interface/buffer.h"
#include "base/interface/memory_pool.h"

namespace mirrorfeed::internal {

struct ReadList;

// Which parts of a chunk are meant.
using PartMask = absl::InlinedVector<bool, 8>;

// Where one decode gets its memory. For one thread at a time.
class ChunkMemory {
 public:
  // It fails rather than leave `pool` with less than `min_room`.
  explicit ChunkMemory(MemoryPool& pool, int64_t min_room = 0)
      : pool_(pool), min_room_(min_room) {}

  absl::StatusOr<Buffer> Allocate(int64_t bytes);
  // The same memory, for buffers that are mostly freed before the decode ends.
  // malloc would give their pages back to the system each time.
  ChunkMemory ForTemporaries() const {
    ChunkMemory memory = *this;
    memory.is_temporary_ = true;
    return memory;
  }
  // Of the buffers that have not been freed.
  int64_t held_bytes() const { return tally_->limit() - tally_->room(); }

 private:
  MemoryPool& pool_;
  const int64_t min_room_;
  bool is_temporary_ = false;
  const BudgetPtr tally_ = std::make_shared<Budget>("a chunk", kUnbounded);
};

// Data that can only be decoded a chunk at a time, such as Parquet's row groups
// or HDF5's chunks. Each chunk has the same parts, such as columns, which are
// decoded apart. A feed keeps the results in its ChunkCache. Thread-safe, and
// always owned by a shared_ptr.
class ChunkStore : public std::enable_shared_from_this<ChunkStore> {
 public:
  virtual ~ChunkStore() = default;

  // No other store of this process has had it.
  uint64_t id() const { return id_; }
  size_t part_count() const { return part_count_; }

  // About how much memory the result of Decode holds.
  virtual int64_t DecodedBytes(int64_t chunk, size_t part) const = 0;

  // Adds the ranges that Decode will ask DataFile::Read for, as far as they are
  // known without reading. Those of remote files are then fetched side by side.
  virtual void ListReads(int64_t /*chunk*/, size_t /*part*/,
                         ReadList& /*list*/) const {}

  // It may block. Errors name the file and the chunk.
  virtual absl::StatusOr<std::shared_ptr<const void>> Decode(
      int64_t chunk, size_t part, ChunkMemory& memory) const = 0;

 protected:
  explicit ChunkStore(size_t part_count);

 private:
  const uint64_t id_;
  const size_t part_count_;
};

using ChunkStorePtr = std::shared_ptr<const ChunkStore>;

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_IO_INTERFACE_CHUNK_STORE_H_
