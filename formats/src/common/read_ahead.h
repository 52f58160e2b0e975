#ifndef MIRRORFEED_FORMATS_COMMON_READ_AHEAD_H_
#define MIRRORFEED_FORMATS_COMMON_READ_AHEAD_H_

#include <memory>
#include <optional>

#include "formats/src/common/chunk_reader.h"
#include "runtime/interface/executor/io_threads.h"

namespace mirrorfeed::internal {

// Has chunks read ahead of need, on threads that may block. For one thread at a
// time.
class ReadAhead {
 public:
  // Reading starts at once.
  ReadAhead(std::shared_ptr<const RecordFiles> files, FilePlace start,
            std::shared_ptr<MemoryPool> pool, IoThreads& threads);
  ReadAhead(const ReadAhead&) = delete;
  ReadAhead& operator=(const ReadAhead&) = delete;
  // It does not wait for a read that has begun.
  ~ReadAhead();

  // None at the end. If no thread has begun to read it, this one does.
  std::optional<Chunk> Next();

 private:
  struct Shared;

  // With the lock held.
  void CallForReader();

  const std::shared_ptr<Shared> shared_;
  IoThreads& threads_;
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_FORMATS_COMMON_READ_AHEAD_H_
