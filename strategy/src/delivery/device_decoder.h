#ifndef MIRRORFEED_STRATEGY_DELIVERY_DEVICE_DECODER_H_
#define MIRRORFEED_STRATEGY_DELIVERY_DEVICE_DECODER_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "strategy/src/delivery/slot.h"
#include "strategy/src/plan/physical_plan.h"
#include "vision/interface/image_job.h"

namespace mirrorfeed::internal {

// Does the image jobs of one field on one device: nvJPEG decodes them, and our
// kernel does the rest. For the producer's thread.
class DeviceDecoder {
 public:
  // `levels` is the device's copy of the route's. All the arguments outlive it,
  // but for `stream`, which has no work left when it goes.
  static absl::StatusOr<std::unique_ptr<DeviceDecoder>> Create(
      const PhysicalPlan& plan, size_t group, size_t field,
      const std::byte* levels, Stream& stream);
  DeviceDecoder(const DeviceDecoder&) = delete;
  DeviceDecoder& operator=(const DeviceDecoder&) = delete;
  ~DeviceDecoder();

  // Queues the work. An image that nobody can decode ends the slot before its
  // step.
  absl::Status Enqueue(Slot& slot);

 private:
  // One row, whose job has no bytes if it is padding.
  struct Image {
    ImageJob job;
    const ImageShare* share;
    int64_t row;
  };

  // What one batch uses until `memory.ready`.
  struct Workspace {
    std::unique_ptr<JpegDecoder> decoder;
    SlotMemory memory;
  };

  DeviceDecoder(const PhysicalPlan& plan, size_t group, size_t field,
                Stream& stream);

  Device& device() const { return *plan_.strategy->groups[group_].device; }
  int64_t PixelBytes(const ImageJob& job) const;
  absl::Status MakeRoom(std::span<const Image> images, SlotMemory& memory);
  absl::Status EnqueueBatch(std::span<const Image> images, Slot& slot);
  // Each of `images` is that of one target.
  absl::Status Decode(JpegDecoder& decoder, std::span<const JpegTarget> targets,
                      std::span<const Image> images, Slot& slot);
  absl::Status AwaitStream();
  absl::Status DecodeRefused(const JpegTarget& target, const Image& image,
                             Slot& slot);

  const PhysicalPlan& plan_;
  const size_t group_;
  const size_t field_;
  Stream& stream_;
  ImageBatch launch_;
  // Two, so that the CPU prepares one batch while the GPU works on the other.
  std::array<Workspace, 2> workspaces_;
  // For an image that the CPU has had to decode.
  SlotMemory refused_;
  size_t batches_ = 0;
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_STRATEGY_DELIVERY_DEVICE_DECODER_H_
