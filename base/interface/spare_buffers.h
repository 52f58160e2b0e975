#ifndef MIRRORFEED_BASE_INTERFACE_SPARE_BUFFERS_H_
#define MIRRORFEED_BASE_INTERFACE_SPARE_BUFFERS_H_

#include <atomic>
#include <cstdint>
#include <map>

#include "base/interface/buffer.h"
#include "base/interface/mutex.h"

namespace mirrorfeed::internal {

// Buffers that wait to be used again. Thread-safe.
class SpareBuffers {
 public:
  int64_t bytes() const { return bytes_.load(std::memory_order_relaxed); }

  // One of that size or not much more, or else an empty one, for which the
  // caller allocates that size. Buffers of other sizes must not pile up, so it
  // then frees the oldest, until all together are not much more than has ever
  // been in use at once.
  Buffer Take(int64_t bytes);
  // For each Take. If the allocation has failed, `buffer` is empty.
  void Put(int64_t taken_bytes, Buffer buffer);
  void Clear();

 private:
  struct Spare {
    Buffer buffer;
    int64_t number;
  };
  using Buffers = std::multimap<int64_t, Spare>;

  Buffer Remove(Buffers::iterator entry) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  Mutex mutex_;
  // By size.
  Buffers buffers_ ABSL_GUARDED_BY(mutex_);
  std::atomic<int64_t> bytes_ = 0;
  int64_t puts_ ABSL_GUARDED_BY(mutex_) = 0;
  int64_t taken_bytes_ ABSL_GUARDED_BY(mutex_) = 0;
  int64_t most_taken_bytes_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_BASE_INTERFACE_SPARE_BUFFERS_H_
