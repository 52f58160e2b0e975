// Moving the decoding of images, with all that follows it, to the device.

#ifndef MIRRORFEED_VISION_DEVICE_DECODING_H_
#define MIRRORFEED_VISION_DEVICE_DECODING_H_

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "kernels/interface/image_batch.h"
#include "runtime/interface/rewrites/device_offload.h"

namespace mirrorfeed::internal {

struct DeviceDecoding {
  // The plan, in which the field holds an ImageJob for each row.
  NodePtr root;
  // The shape of a row as it is delivered.
  Shape image;
  // A launch that lacks its pieces, and the device's copy of `levels`.
  ImageBatch batch;
  std::vector<std::byte> levels;
};

// Whether any function of the graph would decode on a GPU.
bool AsksForGpuDecoding(const Node& root);

// None unless the field is a batch of images of one size, straight from such a
// function but for `plan.ops`.
absl::StatusOr<std::optional<DeviceDecoding>> OffloadDecoding(
    const Offloaded& plan, const std::string& field);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_VISION_DEVICE_DECODING_H_
