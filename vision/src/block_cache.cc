#include "vision/src/block_cache.h"

#include <algorithm>
#include <bit>

#include "mirrorfeed/status_macros.h"

namespace mirrorfeed::internal {

absl::StatusOr<void*> BlockCache::Take(int64_t bytes) {
  // In powers of two, all the blocks that a growing buffer leaves behind take
  // less than its last one.
  const auto size = static_cast<int64_t>(
      std::bit_ceil<uint64_t>(std::max(bytes, kAlignment)));
  Buffer block;
  if (auto cached = free_by_size_.extract(size)) {
    block = std::move(cached.mapped());
  } else {
    MF_ASSIGN_OR_RETURN(block, allocate_(size));
  }
  void* const data = block.data();
  taken_[data] = std::move(block);
  return data;
}

void BlockCache::GiveBack(void* block) {
  if (auto taken = taken_.extract(block))
    given_back_.push_back(std::move(taken.mapped()));
}

void BlockCache::Recycle() {
  for (Buffer& block : std::exchange(given_back_, {})) {
    const int64_t size = block.size();
    free_by_size_.emplace(size, std::move(block));
  }
}

}  // namespace mirrorfeed::internal
