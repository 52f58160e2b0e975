#ifndef MIRRORFEED_STRATEGY_PATHS_FEED_DEVICE_H_
#define MIRRORFEED_STRATEGY_PATHS_FEED_DEVICE_H_

#include <cstddef>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "base/interface/buffer.h"
#include "devices/interface/device.h"
#include "devices/interface/device_allocator.h"
#include "strategy/src/strategy_state.h"

namespace mirrorfeed::internal {

// What a feed keeps on the device of one device group: its copy stream, and
// constants such as resident sources.
class FeedDevice {
 public:
  FeedDevice(const StrategyState& strategy, size_t group,
             DeviceAllocator allocator, std::unique_ptr<Stream> stream)
      : strategy_(&strategy),
        group_(group),
        allocator_(std::move(allocator)),
        stream_(std::move(stream)) {}

  const StrategyState& strategy() const { return *strategy_; }
  size_t group() const { return group_; }
  std::span<const int> replica_cores() const {
    return strategy_->groups[group_].replica_cores;
  }
  const DeviceAllocator& allocator() const { return allocator_; }
  // Its address stays when this is moved.
  Stream& stream() const { return *stream_; }

  // Copies constants to the device, and waits. They stay as long as this does.
  // Only while the feed starts; see Upload in upload.h.
  absl::StatusOr<const std::byte*> Upload(std::span<const std::byte> data);
  // The same for several devices at once. Returns the address on each.
  static absl::StatusOr<std::vector<const std::byte*>> UploadToAll(
      std::span<FeedDevice> devices, std::span<const std::byte> data);

 private:
  const StrategyState* strategy_;
  size_t group_;
  DeviceAllocator allocator_;
  std::vector<Buffer> constants_;
  // Last, so that it finishes its work before the constants are freed.
  std::unique_ptr<Stream> stream_;
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_STRATEGY_PATHS_FEED_DEVICE_H_
