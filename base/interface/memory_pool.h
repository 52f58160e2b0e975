// Host memory that counts against a budget. Whoever allocates for a feed is
// given that feed's pool.

#ifndef MIRRORFEED_BASE_INTERFACE_MEMORY_POOL_H_
#define MIRRORFEED_BASE_INTERFACE_MEMORY_POOL_H_

#include <array>
#include <atomic>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "base/interface/budget.h"
#include "base/interface/buffer.h"
#include "base/interface/mutex.h"
#include "base/interface/spare_buffers.h"

namespace mirrorfeed::internal {

// Holds a pool's memory for as long as nothing else needs it. Thread-safe.
class PoolCache {
 public:
  virtual ~PoolCache() = default;
  // Returns false if it holds nothing.
  virtual bool EvictOne() = 0;
};

// Thread-safe. Its buffers may outlive it.
class MemoryPool {
 public:
  explicit MemoryPool(BudgetPtr budget) : budget_(std::move(budget)) {}

  ~MemoryPool() { delete cache_.load(); }

  // For work that is no feed's, such as building a dataset. It has no limit,
  // and keeps no scratch buffers.
  static const std::shared_ptr<MemoryPool>& Unlimited();

  const BudgetPtr& budget() const { return budget_; }
  int64_t limit() const { return budget_->limit(); }
  int64_t room() const { return budget_->room() + spare_->bytes(); }

  // See AllocateHost.
  absl::StatusOr<Buffer> Allocate(int64_t bytes);
  // Whole pages, which a later call may get again once they are released. New
  // pages take longer to touch than a fast disk takes to fill them.
  absl::StatusOr<Buffer> AllocateReusable(int64_t bytes);
  // For memory that is allocated in another way.
  absl::StatusOr<Charge> TakeCharge(int64_t bytes);

  // A buffer of at least that size. If it can, it is the one that this thread
  // returned last, which is still in the cache.
  absl::StatusOr<Buffer> TakeScratch(int64_t bytes);
  void ReturnScratch(Buffer buffer);

  // A pool has one cache, which is made when it is first asked for.
  template <typename Cache>
  Cache& cache() {
    if (PoolCache* existing = cache_; existing == nullptr) {
      PoolCache* const made = new Cache(*this);
      if (!cache_.compare_exchange_strong(existing, made)) delete made;
    }
    return static_cast<Cache&>(*cache_);
  }

 private:
  // Each thread has one of its own, unless there are very many.
  struct alignas(64) ScratchList {
    Mutex mutex;
    std::vector<Buffer> buffers ABSL_GUARDED_BY(mutex);
  };

  ScratchList& ListOfThisThread();

  const BudgetPtr budget_;
  bool is_limited_ = true;
  const std::shared_ptr<SpareBuffers> spare_ = std::make_shared<SpareBuffers>();
  std::array<ScratchList, 256> scratch_;
  // Owned. It is made without a lock, which a fork could leave held.
  std::atomic<PoolCache*> cache_ = nullptr;
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_BASE_INTERFACE_MEMORY_POOL_H_
