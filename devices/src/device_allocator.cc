#include "devices/interface/device_allocator.h"

#include <algorithm>
#include <utility>

#include "mirrorfeed/status_macros.h"

namespace mirrorfeed::internal {

int64_t DeviceAllocator::pinned_room() const {
  return std::min(host_pool_->room(), pinned_budget_->room());
}

int64_t DeviceAllocator::room() const {
  return std::min(pinned_room(), device_budget_->room());
}

absl::StatusOr<Buffer> DeviceAllocator::AllocatePinned(int64_t bytes) const {
  MF_ASSIGN_OR_RETURN(Charge as_pinned, Charge::Take(pinned_budget_, bytes));
  MF_ASSIGN_OR_RETURN(Charge on_host, host_pool_->TakeCharge(bytes));
  MF_ASSIGN_OR_RETURN(Buffer buffer, device_->AllocatePinned(bytes));
  buffer.AddCharge(std::move(as_pinned));
  buffer.AddCharge(std::move(on_host));
  return buffer;
}

absl::StatusOr<Buffer> DeviceAllocator::AllocateOnDevice(int64_t bytes) const {
  MF_ASSIGN_OR_RETURN(Charge on_device, Charge::Take(device_budget_, bytes));
  MF_ASSIGN_OR_RETURN(Charge on_host,
                      host_pool_->TakeCharge(device_->is_host() ? bytes : 0));
  MF_ASSIGN_OR_RETURN(Buffer buffer, device_->Allocate(bytes));
  buffer.AddCharge(std::move(on_device));
  buffer.AddCharge(std::move(on_host));
  return buffer;
}

}  // namespace mirrorfeed::internal
