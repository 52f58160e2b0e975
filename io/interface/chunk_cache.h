#ifndef MIRRORFEED_IO_INTERFACE_CHUNK_CACHE_H_
#define MIRRORFEED_IO_INTERFACE_CHUNK_CACHE_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <list>
#include <memory>
#include <optional>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "base/interface/memory_pool.h"
#include "base/interface/mutex.h"
#include "io/interface/cached_chunk.h"
#include "io/interface/chunk_store.h"

namespace mirrorfeed::internal {

// A feed's decoded chunks. It finds any that somebody still holds, as the steps
// that are being read ahead do, and it keeps those that were used last.
//
// It keeps what its readers have reserved. That grows by each chunk that has to
// be decoded twice in one pass, up to half of the budget. So reading in order
// takes little memory, and a shuffle gets what it needs. Thread-safe.
class ChunkCache final : public PoolCache {
 public:
  // A cursor has one for each store that it reads.
  class Reader {
   public:
    // Reading in order needs about `bytes` at a time.
    Reader(std::shared_ptr<MemoryPool> pool, const ChunkStore& store,
           int64_t bytes);
    Reader(const Reader&) = delete;
    Reader& operator=(const Reader&) = delete;
    ~Reader();

    void StartPass();

   private:
    const std::shared_ptr<MemoryPool> pool_;
    const uint64_t store_;
    const int64_t bytes_;
  };

  static ChunkCache& Of(MemoryPool& pool) { return pool.cache<ChunkCache>(); }
  explicit ChunkCache(const MemoryPool& pool) : budget_(pool.limit()) {}

  // None of its parts need be decoded yet. A chunk that `is_planned` is held by
  // the caller for as long as it is needed, so it never makes the cache grow.
  CachedChunkPtr Find(const ChunkStore& store, int64_t number,
                      bool is_planned = false);

  bool EvictOne() override;

  // What decoders have read themselves.
  int64_t bytes_read() const { return bytes_read_; }

 private:
  friend class CachedChunk;

  using Key = std::pair<uint64_t, int64_t>;
  using Chunks = std::list<CachedChunkPtr>;

  struct Entry {
    std::weak_ptr<CachedChunk> chunk;
    // In `kept_`, if it is there.
    std::optional<Chunks::iterator> place;
    int64_t bytes = 0;
    bool is_repeat = false;
    bool may_be_kept = true;
  };
  struct StoreState {
    int64_t readers = 0;
    int64_t pass = 0;
  };

  void AddBytes(const CachedChunk& chunk, int64_t bytes);
  // It is then found only while somebody else holds it.
  void Forget(const CachedChunk& chunk);

  // Returns whether it has been made before in this pass.
  bool RecordMade(const Key& key) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  Entry& EntryOf(const CachedChunk& chunk)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // These move chunks to `evicted`, to be freed without the lock.
  void Evict(Entry& entry, Chunks& evicted)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Trim(Chunks& evicted) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const int64_t budget_;
  std::atomic<int64_t> bytes_read_ = 0;
  Mutex mutex_;
  absl::flat_hash_map<Key, Entry> entries_ ABSL_GUARDED_BY(mutex_);
  size_t entries_after_sweep_ ABSL_GUARDED_BY(mutex_) = 0;
  // The one that was used longest ago is first.
  Chunks kept_ ABSL_GUARDED_BY(mutex_);
  int64_t kept_bytes_ ABSL_GUARDED_BY(mutex_) = 0;
  int64_t reserved_bytes_ ABSL_GUARDED_BY(mutex_) = 0;
  int64_t repeated_bytes_ ABSL_GUARDED_BY(mutex_) = 0;
  absl::flat_hash_map<uint64_t, StoreState> stores_ ABSL_GUARDED_BY(mutex_);
  // With the pass of each.
  absl::flat_hash_set<std::pair<Key, int64_t>> made_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_IO_INTERFACE_CHUNK_CACHE_H_
