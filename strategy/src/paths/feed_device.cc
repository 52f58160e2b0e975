#include "strategy/src/paths/feed_device.h"

#include <iterator>

#include "mirrorfeed/status_macros.h"
#include "strategy/src/upload.h"

namespace mirrorfeed::internal {

absl::StatusOr<const std::byte*> FeedDevice::Upload(
    std::span<const std::byte> data) {
  MF_ASSIGN_OR_RETURN(const auto addresses, UploadToAll({this, 1}, data));
  return addresses[0];
}

absl::StatusOr<std::vector<const std::byte*>> FeedDevice::UploadToAll(
    std::span<FeedDevice> devices, std::span<const std::byte> data) {
  std::vector<UploadTarget> targets;
  std::vector<const std::byte*> addresses;
  for (FeedDevice& device : devices) {
    MF_ASSIGN_OR_RETURN(Buffer copy,
                        device.allocator_.AllocateOnDevice(std::ssize(data)));
    targets.push_back(
        {&device.allocator_.device(), &device.stream(), copy.data()});
    addresses.push_back(copy.data());
    device.constants_.push_back(std::move(copy));
  }
  MF_RETURN_IF_ERROR(internal::Upload(targets, *devices[0].strategy_->executor,
                                      data.data(), std::ssize(data),
                                      devices[0].allocator_.pinned_room()));
  return addresses;
}

}  // namespace mirrorfeed::internal
