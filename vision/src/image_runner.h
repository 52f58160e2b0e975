#ifndef MIRRORFEED_VISION_IMAGE_RUNNER_H_
#define MIRRORFEED_VISION_IMAGE_RUNNER_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "devices/interface/transfer_buffers.h"
#include "kernels/interface/image_batch.h"
#include "runtime/interface/rewrites/device_operator.h"
#include "vision/src/gpu_image_api.h"
#include "vision/src/image_job.h"

namespace mirrorfeed::internal {

// Does the image jobs of one field on one GPU: nvJPEG decodes those that are
// files, and the image kernel does the rest.
class ImageRunner final : public OperatorRunner {
 public:
  // `launch` lacks only its pieces.
  static absl::StatusOr<std::unique_ptr<ImageRunner>> Create(
      const ImageBatch& launch, bool decodes, const DeviceAllocator& allocator,
      Stream& stream);
  ImageRunner(const ImageRunner&) = delete;
  ImageRunner& operator=(const ImageRunner&) = delete;
  ~ImageRunner() override;

  // An image that neither nvJPEG nor the CPU can decode fails its step.
  absl::Status Enqueue(OperatorBatch& batch) override;

 private:
  // One row of a share. Its job has no bytes if it is padding.
  struct Image {
    ImageJob job;
    size_t share;
    int64_t row;
    // It is only there as the partner of the next, whose row it has.
    bool is_partner = false;
  };

  // What one launch uses until `done`.
  struct Workspace {
    std::unique_ptr<JpegDecoder> decoder;
    TransferBuffers buffers;
    std::unique_ptr<Event> done;
  };

  ImageRunner(const ImageBatch& launch, DeviceAllocator allocator,
              Stream& stream, GpuImageApi& api)
      : allocator_(std::move(allocator)),
        stream_(stream),
        api_(api),
        launch_(launch) {}

  Device& device() const { return allocator_.device(); }
  int64_t PixelBytes(const ImageJob& job) const;
  absl::Status MakeRoom(std::span<const Image> images, Workspace& workspace);
  absl::Status EnqueueImages(std::span<const Image> images,
                             OperatorBatch& batch);
  // `images` has the image of each target.
  absl::Status Decode(JpegDecoder& decoder, std::span<const JpegTarget> targets,
                      std::span<const Image> images, OperatorBatch& batch);
  absl::Status AwaitStream();
  absl::Status DecodeRefused(const JpegTarget& target, const Image& image,
                             OperatorBatch& batch);

  const DeviceAllocator allocator_;
  Stream& stream_;
  GpuImageApi& api_;
  ImageBatch launch_;
  // Two, so that the CPU prepares one launch while the GPU runs the other.
  std::array<Workspace, 2> workspaces_;
  // For an image that nvJPEG has refused, and the CPU has decoded.
  TransferBuffers refused_;
  size_t launches_ = 0;
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_VISION_IMAGE_RUNNER_H_
