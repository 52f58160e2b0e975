#include "base/interface/spare_buffers.h"

#include <algorithm>
#include <utility>

namespace mirrorfeed::internal {

Buffer SpareBuffers::Take(int64_t bytes) {
  const MutexLock lock(mutex_);
  taken_bytes_ += bytes;
  most_taken_bytes_ = std::max(most_taken_bytes_, taken_bytes_);
  if (const auto fit = buffers_.lower_bound(bytes);
      fit != buffers_.end() && fit->first <= bytes + bytes / 4)
    return Remove(fit);
  while (taken_bytes_ + bytes_ > most_taken_bytes_ + most_taken_bytes_ / 8) {
    Remove(std::ranges::min_element(
        buffers_, {}, [](const auto& entry) { return entry.second.number; }));
  }
  return {};
}

void SpareBuffers::Put(int64_t taken_bytes, Buffer buffer) {
  const int64_t size = buffer.size();
  const MutexLock lock(mutex_);
  taken_bytes_ -= taken_bytes;
  if (size == 0) return;
  buffers_.emplace(size, Spare{std::move(buffer), puts_++});
  bytes_ += size;
}

void SpareBuffers::Clear() {
  const MutexLock lock(mutex_);
  bytes_ = 0;
  buffers_.clear();
}

Buffer SpareBuffers::Remove(Buffers::iterator entry) {
  bytes_ -= entry->first;
  return std::move(buffers_.extract(entry).mapped().buffer);
}

}  // namespace mirrorfeed::internal
