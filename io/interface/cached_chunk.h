#ifndef MIRRORFEED_IO_INTERFACE_CACHED_CHUNK_H_
#define MIRRORFEED_IO_INTERFACE_CACHED_CHUNK_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "base/interface/budget.h"
#include "base/interface/memory_pool.h"
#include "base/interface/mutex.h"
#include "io/interface/chunk_store.h"

namespace mirrorfeed::internal {

class Prefetch;

// One chunk of a ChunkStore, with the parts that have been decoded. Those stay
// while it lives. Thread-safe. ChunkCache makes it.
class CachedChunk : public std::enable_shared_from_this<CachedChunk> {
 public:
  CachedChunk(ChunkStorePtr store, int64_t number)
      : store_(std::move(store)),
        number_(number),
        parts_(store_->part_count()) {}

  const ChunkStore& store() const { return *store_; }
  int64_t number() const { return number_; }

  // Decodes those of the parts that nobody has begun, waits for the others, and
  // returns the first one's error.
  absl::Status Decode(const PartMask& parts, MemoryPool& pool);

  // For a part that Decode has succeeded with. `T` is what its store makes.
  template <typename T>
  const T& part(size_t part) const {
    return *static_cast<const T*>(parts_[part].result.get());
  }

  // The rest is for decoding ahead.

  // Whether the part is neither decoded nor on its way.
  bool is_idle(size_t part) const { return parts_[part].state == kIdle; }
  // Returns false unless it was idle. `reads` has its stored bytes, or is null.
  // `room` is held until it begins.
  bool Enqueue(size_t part, std::shared_ptr<const Prefetch> reads, Charge room);
  // These do nothing if somebody else has begun it.
  void DecodeQueued(size_t part, MemoryPool& pool);
  void Dequeue(size_t part);

  // Whether no part is on its way.
  bool is_settled() const { return pending_ == 0; }
  // It also returns once the thread's StopScope is stopped.
  void AwaitSettled() const;

 private:
  enum State : uint8_t { kIdle, kQueued, kDecoding, kDone };

  struct Part {
    // It changes under the mutex. Once it is kDone, the rest is constant.
    std::atomic<State> state = kIdle;
    std::shared_ptr<const Prefetch> reads;
    Charge room;
    absl::Status status;
    std::shared_ptr<const void> result;
  };

  // Returns an error only if it leaves the part idle, for another attempt.
  absl::Status DecodeUnlessBegun(size_t part, MemoryPool& pool, bool is_ahead);
  absl::Status AwaitDecoding(size_t part) const;

  const ChunkStorePtr store_;
  const int64_t number_;
  std::vector<Part> parts_;
  // The parts that are queued or being decoded.
  std::atomic<int64_t> pending_ = 0;
  mutable Mutex mutex_;
  mutable CondVar changed_;
};

using CachedChunkPtr = std::shared_ptr<CachedChunk>;

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_IO_INTERFACE_CACHED_CHUNK_H_
