#include "runtime/interface/tables/arena.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>

#include "base/interface/arithmetic.h"

namespace mirrorfeed::internal {
namespace {

constexpr int64_t kSmallestBlock = 256;
constexpr int64_t kLargestSharedBlock = int64_t{64} << 10;

}  // namespace

void Arena::Adopt(Arena& other) noexcept {
  blocks_.splice(blocks_.end(), other.blocks_);
  used_ += other.used_;
  other.Clear();
}

void Arena::Clear() {
  blocks_.clear();
  block_ = nullptr;
  left_ = used_ = 0;
}

std::byte* Arena::TakeFromNewBlock(int64_t bytes) {
  const auto add_block = [this](int64_t size) {
    return blocks_.emplace_back(pool_.Allocate(size).value()).data();
  };
  if (bytes > kLargestSharedBlock / 8) return add_block(bytes);
  const int64_t size = RoundUp(
      std::clamp(used_, kSmallestBlock, kLargestSharedBlock), kAlignment);
  block_ = add_block(size);
  left_ = size - bytes;
  return block_ + left_;
}

}  // namespace mirrorfeed::internal
