#ifndef MIRRORFEED_RUNTIME_TABLES_ARENA_H_
#define MIRRORFEED_RUNTIME_TABLES_ARENA_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <list>
#include <string_view>

#include "base/interface/arithmetic.h"
#include "base/interface/buffer.h"
#include "base/interface/memory_pool.h"

namespace mirrorfeed::internal {

// Holds what strings and dynamic tensors point to. For one thread at a time.
// Running out of memory throws.
class Arena {
 public:
  // What any value needs.
  static constexpr int64_t kAlignment = 16;

  // `pool` outlives its last allocation.
  explicit Arena(MemoryPool& pool) : pool_(pool) {}
  Arena(const Arena&) = delete;
  Arena& operator=(const Arena&) = delete;

  MemoryPool& pool() const { return pool_; }
  int64_t used() const { return used_; }

  std::byte* Allocate(int64_t bytes) {
    left_ -= left_ % kAlignment;
    return Take(RoundUp(bytes, kAlignment));
  }

  std::string_view Keep(std::string_view text) {
    auto* const copy = reinterpret_cast<char*>(Take(std::ssize(text)));
    std::ranges::copy(text, copy);
    return {copy, text.size()};
  }

  // Takes over all that `other` holds.
  void Adopt(Arena& other) noexcept;
  void Clear();

 private:
  // From the end of the current block towards its start.
  std::byte* Take(int64_t bytes) {
    used_ += bytes;
    if (bytes > left_ || block_ == nullptr) return TakeFromNewBlock(bytes);
    left_ -= bytes;
    return block_ + left_;
  }
  std::byte* TakeFromNewBlock(int64_t bytes);

  MemoryPool& pool_;
  std::list<Buffer> blocks_;
  std::byte* block_ = nullptr;
  int64_t left_ = 0;
  int64_t used_ = 0;
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_RUNTIME_TABLES_ARENA_H_
