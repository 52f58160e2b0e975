#ifndef MIRRORFEED_IO_SRC_CHUNK_SCHEDULER_H_
#define MIRRORFEED_IO_SRC_CHUNK_SCHEDULER_H_

#include <memory>
#include <utility>

#include "base/interface/memory_pool.h"
#include "io/interface/io_threads.h"
#include "io/interface/prefetch.h"
#include "io/interface/read_list.h"

namespace mirrorfeed::internal {

class ReadScheduler;

// The part of a ReadScheduler that decodes chunks ahead. Thread-safe.
class ChunkScheduler {
 public:
  // `reads` outlives it.
  ChunkScheduler(ReadScheduler& reads, std::shared_ptr<MemoryPool> pool,
                 int threads)
      : reads_(reads),
        pool_(std::move(pool)),
        threads_(threads),
        waiting_threads_(kWaitingThreads) {}

  // Starts the listed chunks, and has `prefetch` hold those that are needed.
  void Start(const ReadList& list, Prefetch& prefetch);

 private:
  static constexpr int kWaitingThreads = 16;

  // Returns false if there is no room.
  bool StartParts(const ReadList::Chunk& listed, const CachedChunkPtr& chunk,
                  Prefetch& prefetch);

  ReadScheduler& reads_;
  const std::shared_ptr<MemoryPool> pool_;
  IoThreads threads_;
  // For remote chunks whose bytes could not be asked for ahead.
  IoThreads waiting_threads_;
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_IO_SRC_CHUNK_SCHEDULER_H_
