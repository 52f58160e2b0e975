#include "io/interface/cached_chunk.h"

#include <stop_token>

#include "base/interface/errors.h"
#include "base/interface/stop_scope.h"
#include "base/interface/trace_scope.h"
#include "io/interface/chunk_cache.h"
#include "io/interface/prefetch.h"
#include "io/interface/read_list.h"
#include "mirrorfeed/status_macros.h"

namespace mirrorfeed::internal {

absl::Status CachedChunk::Decode(const PartMask& parts, MemoryPool& pool) {
  // First all that it can do itself, so that threads which need one chunk share
  // the work.
  for (size_t part = 0; part < parts.size(); ++part) {
    if (parts[part])
      MF_RETURN_IF_ERROR(DecodeUnlessBegun(part, pool, /*is_ahead=*/false));
  }
  for (size_t part = 0; part < parts.size(); ++part) {
    if (!parts[part]) continue;
    while (parts_[part].state != kDone) {
      MF_RETURN_IF_ERROR(AwaitDecoding(part));
      MF_RETURN_IF_ERROR(DecodeUnlessBegun(part, pool, /*is_ahead=*/false));
    }
    MF_RETURN_IF_ERROR(parts_[part].status);
  }
  return absl::OkStatus();
}

bool CachedChunk::Enqueue(size_t part, std::shared_ptr<const Prefetch> reads,
                          Charge room) {
  const MutexLock lock(mutex_);
  Part& own = parts_[part];
  if (own.state != kIdle) return false;
  own.reads = std::move(reads);
  own.room = std::move(room);
  own.state = kQueued;
  ++pending_;
  return true;
}

void CachedChunk::DecodeQueued(size_t part, MemoryPool& pool) {
  DecodeUnlessBegun(part, pool, /*is_ahead=*/true).IgnoreError();
}

void CachedChunk::Dequeue(size_t part) {
  const MutexLock lock(mutex_);
  Part& own = parts_[part];
  if (own.state != kQueued) return;
  own.reads = nullptr;
  own.room = Charge();
  own.state = kIdle;
  if (--pending_ == 0) changed_.NotifyAll();
}

void CachedChunk::AwaitSettled() const {
  if (is_settled()) return;
  const std::stop_token stop = StopScope::Current();
  const WakeOnStop wake(stop, mutex_, changed_);
  const MutexLock lock(mutex_);
  while (!is_settled() && !stop.stop_requested()) changed_.Wait(mutex_);
}

absl::Status CachedChunk::DecodeUnlessBegun(size_t part, MemoryPool& pool,
                                            bool is_ahead) {
  Part& own = parts_[part];
  if (own.state > kQueued) return absl::OkStatus();
  PrefetchPtr reads;
  {
    const MutexLock lock(mutex_);
    if (own.state > kQueued) return absl::OkStatus();
    if (own.state.exchange(kDecoding) == kIdle) ++pending_;
    reads = std::move(own.reads);
    own.room = Charge();
  }
  // What may be needed only later leaves room for what is needed now.
  ChunkMemory memory(pool, is_ahead ? pool.limit() / 8 : 0);
  ReadList own_reads;
  absl::StatusOr<std::shared_ptr<const void>> result = CatchExceptions([&] {
    const TraceScope decoding(Meter::kDecodingChunks);
    const PrefetchScope prefetched(reads.get());
    auto decoded = store_->Decode(number_, part, memory);
    if (reads == nullptr) store_->ListReads(number_, part, own_reads);
    return decoded;
  });
  ChunkCache::Of(pool).bytes_read_ += own_reads.used_bytes;
  absl::Status status = result.status();
  const bool may_pass =
      absl::IsCancelled(status) || absl::IsResourceExhausted(status);
  {
    const MutexLock lock(mutex_);
    if (!may_pass) {
      own.status = status;
      own.result = std::move(result).value_or(nullptr);
    }
    own.state = may_pass ? kIdle : kDone;
    --pending_;
    changed_.NotifyAll();
  }
  if (may_pass) return status;
  // Whoever holds it now is spared a second wait, but storage may be back for
  // a later attempt.
  if (IsStorageFailure(status)) {
    ChunkCache::Of(pool).Forget(*this);
  } else {
    ChunkCache::Of(pool).AddBytes(*this, memory.held_bytes());
  }
  return absl::OkStatus();
}

absl::Status CachedChunk::AwaitDecoding(size_t part) const {
  const TraceScope waiting(Meter::kAwaitingThreads);
  const std::stop_token stop = StopScope::Current();
  const WakeOnStop wake(stop, mutex_, changed_);
  const MutexLock lock(mutex_);
  while (parts_[part].state == kDecoding) {
    if (stop.stop_requested()) return absl::CancelledError("cancelled");
    changed_.Wait(mutex_);
  }
  return absl::OkStatus();
}

}  // namespace mirrorfeed::internal
