#include "base/interface/spare_buffers.h"

#include <utility>

namespace mirrorfeed::internal {

Buffer SpareBuffers::Take(int64_t bytes, int64_t kept_bytes) {
  const MutexLock lock(mutex_);
  if (const auto fit = buffers_.lower_bound(bytes);
      fit != buffers_.end() && fit->first <= bytes + bytes / 4)
    return Remove(fit);
  while (bytes > 0 && bytes_ > kept_bytes)
    bytes -= Remove(buffers_.begin()).size();
  return {};
}

void SpareBuffers::Put(Buffer buffer) {
  const int64_t size = buffer.size();
  const MutexLock lock(mutex_);
  buffers_.emplace(size, std::move(buffer));
  bytes_ += size;
}

void SpareBuffers::Clear() {
  const MutexLock lock(mutex_);
  bytes_ = 0;
  buffers_.clear();
}

Buffer SpareBuffers::Remove(Buffers::iterator entry) {
  bytes_ -= entry->first;
  return std::move(buffers_.extract(entry).mapped());
}

}  // namespace mirrorfeed::internal
