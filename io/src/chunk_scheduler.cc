#include "io/src/chunk_scheduler.h"

#include <cstddef>
#include <cstdint>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "base/interface/arithmetic.h"
#include "base/interface/stop_scope.h"
#include "base/interface/trace_scope.h"
#include "io/interface/bus_errors.h"
#include "io/interface/chunk_cache.h"
#include "io/interface/read_scheduler.h"

namespace mirrorfeed::internal {
namespace {

// A place in the threads' queue, which may be dropped before its turn.
struct QueuedPart {
  QueuedPart(const CachedChunkPtr& chunk, size_t part)
      : chunk(chunk), part(part) {}
  QueuedPart(const QueuedPart&) = delete;
  QueuedPart& operator=(const QueuedPart&) = delete;
  ~QueuedPart() {
    if (const CachedChunkPtr wanted = chunk.lock()) wanted->Dequeue(part);
  }

  std::weak_ptr<CachedChunk> chunk;
  size_t part;
};

}  // namespace

void ChunkScheduler::Start(const ReadList& list, Prefetch& prefetch) {
  if (list.chunks.empty()) return;
  ChunkCache& cache = ChunkCache::Of(*pool_);
  absl::flat_hash_set<const CachedChunk*> held;
  for (const ReadList::Chunk& listed : list.chunks) {
    CachedChunkPtr chunk =
        cache.Find(*listed.store, listed.number, list.is_window);
    const bool has_room = StartParts(listed, chunk, prefetch);
    if (listed.is_for_later) continue;
    // The rest are decoded as they are needed, and may be evicted after that.
    if (!has_room) {
      prefetch.is_complete = false;
      return;
    }
    if (held.insert(chunk.get()).second)
      prefetch.chunks.push_back(std::move(chunk));
  }
}

bool ChunkScheduler::StartParts(const ReadList::Chunk& listed,
                                const CachedChunkPtr& chunk,
                                Prefetch& prefetch) {
  const ChunkStore& store = *listed.store;
  std::vector<size_t> idle;
  int64_t bytes = 0;
  ReadList stored;
  for (size_t part = 0; part < listed.parts.size(); ++part) {
    if (!listed.parts[part] || !chunk->is_idle(part)) continue;
    idle.push_back(part);
    bytes = SaturatingAdd(bytes, store.DecodedBytes(listed.number, part));
    store.ListReads(listed.number, part, stored);
  }
  if (idle.empty()) return true;
  if (!reads_.HasRoomFor(SaturatingAdd(bytes, stored.used_bytes),
                         listed.is_for_later ? ReadScheduler::Need::kLater
                                             : ReadScheduler::Need::kBlocks))
    return false;
  ++prefetch.places;
  prefetch.held_bytes += bytes;
  const PrefetchPtr reads = reads_.StartForDecoding(std::move(stored));
  IoThreads& threads =
      reads == nullptr && reads_.is_remote() ? waiting_threads_ : threads_;
  for (const size_t part : idle) {
    absl::StatusOr<Charge> room =
        pool_->TakeCharge(store.DecodedBytes(listed.number, part));
    if (!room.ok()) return false;
    if (!chunk->Enqueue(part, reads, *std::move(room))) continue;
    threads.Submit([this, queued = std::make_shared<QueuedPart>(chunk, part),
                    feed_context = FeedContext::Current()] {
      const CachedChunkPtr wanted = std::exchange(queued->chunk, {}).lock();
      if (wanted == nullptr) return;
      const ContextScope work(feed_context, /*is_ahead=*/true);
      const StopScope stoppable(reads_.stop());
      UnblockBusErrors();
      wanted->DecodeQueued(queued->part, *pool_);
    });
  }
  return true;
}

}  // namespace mirrorfeed::internal
