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

  // One of at least that size and not much more, or else an empty one. It then
  // frees as much, down to `kept_bytes`, so that buffers of other sizes do not
  // pile up.
  Buffer Take(int64_t bytes, int64_t kept_bytes);
  void Put(Buffer buffer);
  void Clear();

 private:
  using Buffers = std::multimap<int64_t, Buffer>;

  Buffer Remove(Buffers::iterator entry) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  Mutex mutex_;
  // By size.
  Buffers buffers_ ABSL_GUARDED_BY(mutex_);
  std::atomic<int64_t> bytes_ = 0;
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_BASE_INTERFACE_SPARE_BUFFERS_H_
