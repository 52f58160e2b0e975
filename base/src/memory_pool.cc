#include "base/interface/memory_pool.h"

#include <atomic>
#include <cstddef>

#include "base/interface/arithmetic.h"
#include "mirrorfeed/status_macros.h"

namespace mirrorfeed::internal {

const std::shared_ptr<MemoryPool>& MemoryPool::Unlimited() {
  static const auto& pool = *new std::shared_ptr<MemoryPool>([] {
    auto made = std::make_shared<MemoryPool>(
        std::make_shared<Budget>("the address space", kUnbounded));
    made->is_limited_ = false;
    return made;
  }());
  return pool;
}

absl::StatusOr<Buffer> MemoryPool::Allocate(int64_t bytes) {
  MF_ASSIGN_OR_RETURN(Charge charge, TakeCharge(bytes));
  MF_ASSIGN_OR_RETURN(Buffer buffer, AllocateHost(bytes));
  buffer.AddCharge(std::move(charge));
  return buffer;
}

absl::StatusOr<Buffer> MemoryPool::AllocateReusable(int64_t bytes) {
  // A pool with no limit would never give them up.
  if (!is_limited_) return AllocatePages(bytes);
  // So that sizes that differ by a page or two share their buffers.
  const int64_t size = RoundUp(bytes, int64_t{64} << 10);
  if (size > limit())
    return budget_->TooSmall(SaturatingAdd(size, limit() - room()));
  const auto whole = std::make_shared<Buffer>(spare_->Take(size));
  if (whole->size() == 0) {
    absl::StatusOr<Charge> charge = TakeCharge(size);
    absl::StatusOr<Buffer> pages =
        charge.ok() ? AllocatePages(size) : charge.status();
    if (!pages.ok()) {
      spare_->Put(size, Buffer());
      return pages;
    }
    *whole = *std::move(pages);
    whole->AddCharge(*std::move(charge));
  }
  return Buffer(
      whole->data(), bytes,
      [whole, size, weak = std::weak_ptr(spare_)](std::byte* /*data*/) {
        Buffer released = std::move(*whole);
        if (const auto spare = weak.lock())
          spare->Put(size, std::move(released));
      });
}

absl::StatusOr<Charge> MemoryPool::TakeCharge(int64_t bytes) {
  if (!is_limited_) return Charge();
  absl::StatusOr<Charge> charge = Charge::Take(budget_, bytes);
  // Another thread may take the room that this one has made.
  for (bool has_evicted = true; !charge.ok() && has_evicted;) {
    PoolCache* const cache = cache_;
    spare_->Clear();
    for (ScratchList& list : scratch_) {
      const MutexLock lock(list.mutex);
      list.buffers.clear();
    }
    charge = Charge::Take(budget_, bytes);
    has_evicted = !charge.ok() && cache != nullptr && cache->EvictOne();
  }
  // Or it may have evicted the last.
  return charge.ok() ? std::move(charge) : Charge::Take(budget_, bytes);
}

absl::StatusOr<Buffer> MemoryPool::TakeScratch(int64_t bytes) {
  if (is_limited_) {
    ScratchList& list = ListOfThisThread();
    const MutexLock lock(list.mutex);
    if (!list.buffers.empty()) {
      Buffer last = std::move(list.buffers.back());
      list.buffers.pop_back();
      if (last.size() >= bytes) return last;
    }
  }
  return Allocate(bytes);
}

void MemoryPool::ReturnScratch(Buffer buffer) {
  constexpr int64_t kMaxKeptBytes = int64_t{16} << 20;
  if (!is_limited_ || buffer.size() > kMaxKeptBytes) return;
  ScratchList& list = ListOfThisThread();
  const MutexLock lock(list.mutex);
  list.buffers.push_back(std::move(buffer));
}

MemoryPool::ScratchList& MemoryPool::ListOfThisThread() {
  static std::atomic<size_t> threads = 0;
  thread_local const size_t number = threads++;
  return scratch_[number % scratch_.size()];
}

}  // namespace mirrorfeed::internal
