#ifndef MIRRORFEED_DEVICES_DEVICE_ALLOCATOR_H_
#define MIRRORFEED_DEVICES_DEVICE_ALLOCATOR_H_

#include <cstdint>
#include <memory>
#include <utility>

#include "absl/status/statusor.h"
#include "base/interface/budget.h"
#include "base/interface/buffer.h"
#include "base/interface/memory_pool.h"
#include "devices/interface/device.h"

namespace mirrorfeed::internal {

// Allocates for one device, and charges the memory to a feed's budgets. A host
// device's memory counts as host memory too. Thread-safe.
class DeviceAllocator {
 public:
  // `device` outlives it, and its buffers.
  DeviceAllocator(Device& device, std::shared_ptr<MemoryPool> host_pool,
                  BudgetPtr pinned_budget, BudgetPtr device_budget)
      : device_(&device),
        host_pool_(std::move(host_pool)),
        pinned_budget_(std::move(pinned_budget)),
        device_budget_(std::move(device_budget)) {}

  Device& device() const { return *device_; }
  MemoryPool& host_pool() const { return *host_pool_; }
  int64_t device_limit() const { return device_budget_->limit(); }
  // How many more bytes can be pinned.
  int64_t pinned_room() const;
  // The least that is left in any of its budgets.
  int64_t room() const;

  absl::StatusOr<Buffer> AllocatePinned(int64_t bytes) const;
  absl::StatusOr<Buffer> AllocateOnDevice(int64_t bytes) const;

 private:
  Device* device_;
  std::shared_ptr<MemoryPool> host_pool_;
  BudgetPtr pinned_budget_;
  BudgetPtr device_budget_;
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_DEVICES_DEVICE_ALLOCATOR_H_
