#include "io/interface/chunk_cache.h"

#include <algorithm>

#include "base/interface/arithmetic.h"

namespace mirrorfeed::internal {
namespace {

// So that small data is decoded just once.
constexpr int64_t kMinCapacity = int64_t{64} << 20;
// The objects around a part, which for mapped data are all that it has.
constexpr int64_t kPartOverheadBytes = 2048;
constexpr size_t kMaxRemembered = size_t{1} << 18;

}  // namespace

ChunkCache::Reader::Reader(std::shared_ptr<MemoryPool> pool,
                           const ChunkStore& store, int64_t bytes)
    : pool_(std::move(pool)),
      store_(store.id()),
      bytes_(std::min(bytes, int64_t{1} << 40)) {
  ChunkCache& cache = Of(*pool_);
  const MutexLock lock(cache.mutex_);
  ++cache.stores_[store_].readers;
  cache.reserved_bytes_ += bytes_;
}

ChunkCache::Reader::~Reader() {
  ChunkCache& cache = Of(*pool_);
  Chunks evicted;
  const MutexLock lock(cache.mutex_);
  if (--cache.stores_[store_].readers == 0) cache.stores_.erase(store_);
  cache.reserved_bytes_ -= bytes_;
  // A feed's rows may outlast their cursor, and its pool ends with it.
  if (cache.stores_.empty() && cache.budget_ == kUnbounded) {
    cache.repeated_bytes_ = 0;
    cache.Trim(evicted);
  }
}

void ChunkCache::Reader::StartPass() {
  ChunkCache& cache = Of(*pool_);
  const MutexLock lock(cache.mutex_);
  ++cache.stores_[store_].pass;
}

CachedChunkPtr ChunkCache::Find(const ChunkStore& store, int64_t number,
                                bool is_planned) {
  const Key key = {store.id(), number};
  CachedChunkPtr chunk;
  Chunks evicted;
  const MutexLock lock(mutex_);
  if (entries_.size() > 2 * entries_after_sweep_ + 64) {
    absl::erase_if(
        entries_, [](const auto& each) { return each.second.chunk.expired(); });
    entries_after_sweep_ = entries_.size();
  }
  Entry& entry = entries_[key];
  chunk = entry.chunk.lock();
  if (chunk == nullptr) {
    chunk = std::make_shared<CachedChunk>(store.shared_from_this(), number);
    entry = {.chunk = chunk, .is_repeat = !is_planned && RecordMade(key)};
  }
  if (entry.place) {
    kept_.splice(kept_.end(), kept_, *entry.place);
  } else if (entry.may_be_kept) {
    entry.place = kept_.insert(kept_.end(), chunk);
    kept_bytes_ += entry.bytes;
    Trim(evicted);
  }
  return chunk;
}

bool ChunkCache::EvictOne() {
  Chunks evicted;
  const MutexLock lock(mutex_);
  if (kept_.empty()) return false;
  Evict(EntryOf(*kept_.front()), evicted);
  return true;
}

void ChunkCache::AddBytes(const CachedChunk& chunk, int64_t bytes) {
  bytes += kPartOverheadBytes;
  Chunks evicted;
  const MutexLock lock(mutex_);
  Entry& entry = EntryOf(chunk);
  entry.bytes += bytes;
  if (entry.place) kept_bytes_ += bytes;
  if (entry.is_repeat) repeated_bytes_ = SaturatingAdd(repeated_bytes_, bytes);
  Trim(evicted);
}

void ChunkCache::Forget(const CachedChunk& chunk) {
  Chunks evicted;
  const MutexLock lock(mutex_);
  Entry& entry = EntryOf(chunk);
  entry.may_be_kept = false;
  Evict(entry, evicted);
}

bool ChunkCache::RecordMade(const Key& key) {
  if (made_.size() >= kMaxRemembered) made_.clear();
  const auto store = stores_.find(key.first);
  return !made_.emplace(key, store != stores_.end() ? store->second.pass : 1)
              .second;
}

ChunkCache::Entry& ChunkCache::EntryOf(const CachedChunk& chunk) {
  return entries_.at(Key(chunk.store().id(), chunk.number()));
}

void ChunkCache::Evict(Entry& entry, Chunks& evicted) {
  if (!entry.place) return;
  evicted.splice(evicted.end(), kept_, *entry.place);
  entry.place.reset();
  kept_bytes_ -= entry.bytes;
}

void ChunkCache::Trim(Chunks& evicted) {
  const bool is_in_use = !stores_.empty() || budget_ != kUnbounded;
  const int64_t capacity = std::min(
      SaturatingAdd(
          std::max(reserved_bytes_, std::min(kMinCapacity, budget_ / 8)),
          repeated_bytes_),
      budget_ / 2);
  // The last one stays whatever its size, since the next rows may lie there.
  while (is_in_use ? kept_bytes_ > capacity && kept_.size() > 1
                   : !kept_.empty())
    Evict(EntryOf(*kept_.front()), evicted);
}

}  // namespace mirrorfeed::internal
