// A feed's way onto one device: its copy stream, and the sources that stay
// there.

#ifndef MIRRORFEED_STRATEGY_DELIVERY_UPLOADER_H_
#define MIRRORFEED_STRATEGY_DELIVERY_UPLOADER_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/interface/buffer.h"
#include "devices/interface/device.h"
#include "kernels/interface/resident_gather.h"
#include "strategy/src/delivery/device_decoder.h"
#include "strategy/src/delivery/slot.h"
#include "strategy/src/plan/physical_plan.h"

namespace mirrorfeed::internal {

class Uploader {
 public:
  // One for each device group. It uploads the resident sources, and waits for
  // that.
  static absl::StatusOr<std::vector<Uploader>> CreateAll(
      const PhysicalPlan& plan);

  // For a gathered field: a launch that lacks only its pieces, and its source
  // unless that is resident.
  const ResidentGather& gather(size_t core, size_t field) const {
    return gathers_[field][core];
  }

  // Queues the copy and the launches that complete this device group of a
  // filled slot.
  absl::Status Send(Slot& slot) const;

 private:
  Uploader(const PhysicalPlan& plan, size_t group)
      : strategy_(plan.strategy.get()),
        budgets_(&plan.budgets),
        group_(group) {}

  Device& device() const { return *strategy_->groups[group_].device; }
  // Adds a copy to the `resident_` of each.
  static absl::Status UploadToAll(std::span<Uploader> uploaders,
                                  const void* data, int64_t bytes);
  absl::Status Enqueue(Slot& slot) const;
  absl::Status Decode(Slot& slot) const;
  absl::Status AddDecoder(const PhysicalPlan& plan, size_t field);
  // By core.
  absl::StatusOr<std::vector<ResidentGather>> GathersOf(const Route& route,
                                                        const Shape& row);
  absl::StatusOr<ResidentGather> MakeGather(DType dtype, const Shape& row,
                                            std::span<const OwnedOp> ops);
  absl::StatusOr<const std::byte*> UploadTile(const Tensor& source,
                                              const Shape& row,
                                              const Tile& tile);
  absl::StatusOr<const std::byte*> Upload(const void* data, int64_t bytes);

  const StrategyState* strategy_;
  const Budgets* budgets_;
  size_t group_;
  std::vector<Buffer> resident_;
  // The source of the field that is being set up, if all devices have it.
  const std::byte* whole_source_ = nullptr;
  std::vector<std::vector<ResidentGather>> gathers_;
  std::vector<std::unique_ptr<DeviceDecoder>> decoders_;
  // Last, so that it finishes its work before the memory above is freed.
  std::unique_ptr<Stream> stream_;
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_STRATEGY_DELIVERY_UPLOADER_H_
