#include "formats/src/common/read_ahead.h"

#include <algorithm>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <utility>

#include "base/interface/feed_context.h"
#include "base/interface/trace_scope.h"

namespace mirrorfeed::internal {
namespace {

constexpr size_t kChunksAhead = 2;

// What is left is better kept for the records that are needed now.
bool IsShort(const MemoryPool& pool) {
  constexpr int64_t kPlenty = int64_t{256} << 20;
  return pool.room() < std::min(kPlenty, pool.limit() / 4 * 3);
}

}  // namespace

struct ReadAhead::Shared {
  Shared(std::shared_ptr<const RecordFiles> files, FilePlace start,
         std::shared_ptr<MemoryPool> pool)
      : reader(std::move(files), start, std::move(pool)) {}

  bool wants_more() const {
    return !is_reading && !is_closed && ready.size() < kChunksAhead &&
           !reader.has_ended() && !IsShort(reader.pool());
  }

  void ReadOne(std::unique_lock<std::mutex>& lock) {
    is_reading = true;
    lock.unlock();
    Chunk chunk = reader.Read();
    lock.lock();
    is_reading = false;
    ready.push_back(std::move(chunk));
    has_read.notify_one();
  }

  std::mutex mutex;
  std::condition_variable has_read;
  ChunkReader reader;  // Of whoever has set `is_reading`.
  std::deque<Chunk> ready;
  bool is_reading = false;
  bool is_called_for = false;
  bool is_closed = false;
};

ReadAhead::ReadAhead(std::shared_ptr<const RecordFiles> files, FilePlace start,
                     std::shared_ptr<MemoryPool> pool, IoThreads& threads)
    : shared_(
          std::make_shared<Shared>(std::move(files), start, std::move(pool))),
      threads_(threads) {
  const std::lock_guard lock(shared_->mutex);
  CallForReader();
}

ReadAhead::~ReadAhead() {
  const std::lock_guard lock(shared_->mutex);
  shared_->is_closed = true;
}

std::optional<Chunk> ReadAhead::Next() {
  Shared& shared = *shared_;
  std::unique_lock lock(shared.mutex);
  if (shared.ready.empty() && shared.is_reading) {
    const TraceScope waiting(Meter::kAwaitingReader);
    shared.has_read.wait(
        lock, [&] { return !shared.ready.empty() || !shared.is_reading; });
  }
  if (shared.ready.empty()) {
    if (shared.reader.has_ended()) return std::nullopt;
    shared.ReadOne(lock);
  }
  Chunk chunk = std::move(shared.ready.front());
  shared.ready.pop_front();
  CallForReader();
  return chunk;
}

void ReadAhead::CallForReader() {
  if (!shared_->wants_more() || std::exchange(shared_->is_called_for, true))
    return;
  threads_.Submit(
      [weak = std::weak_ptr(shared_), feed_context = FeedContext::Current()] {
        const ContextScope work(feed_context, /*is_ahead=*/true);
        const std::shared_ptr<Shared> shared = weak.lock();
        if (shared == nullptr) return;
        std::unique_lock lock(shared->mutex);
        while (shared->wants_more()) shared->ReadOne(lock);
        shared->is_called_for = false;
      });
}

}  // namespace mirrorfeed::internal
