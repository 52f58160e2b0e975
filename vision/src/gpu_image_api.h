// The interface through which every call to nvJPEG, and every launch of the
// image kernel, goes.

#ifndef MIRRORFEED_VISION_GPU_IMAGE_API_H_
#define MIRRORFEED_VISION_GPU_IMAGE_API_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/interface/buffer.h"
#include "devices/interface/device.h"
#include "kernels/interface/image_batch.h"

namespace mirrorfeed::internal {

// A file in host memory, and the device memory for all its uint8 pixels.
struct JpegTarget {
  std::string_view file;
  std::byte* pixels = nullptr;
  int64_t pitch = 0;
};

// Where a decoder gets its own memory.
struct JpegMemory {
  using Allocate = std::function<absl::StatusOr<Buffer>(int64_t bytes)>;

  Allocate on_device;
  Allocate pinned;
};

// For one thread at a time. One device is current when it is made, in all
// calls, and when it is destroyed.
class JpegDecoder {
 public:
  virtual ~JpegDecoder() = default;

  // Queues the decoding, to 1 or 3 channels. Until that is done the files must
  // stay, and the decoder must not be used. DataLoss means that it refuses one
  // of the files, without saying which.
  virtual absl::Status Decode(std::span<const JpegTarget> targets, int channels,
                              CUstream_st* stream) = 0;
};

// A CudaApi that is not the real runtime, such as the tests' fake, implements
// this too. Each call needs a current device. Thread-safe.
class GpuImageApi {
 public:
  virtual ~GpuImageApi() = default;

  virtual absl::StatusOr<std::unique_ptr<JpegDecoder>> CreateJpegDecoder(
      const JpegMemory& memory) = 0;
  virtual absl::Status LaunchImages(const ImageBatch& batch,
                                    CUstream_st* stream) = 0;
};

// The one that goes with a device's runtime.
absl::StatusOr<GpuImageApi*> GpuImageApiOf(Device& device);

// Loads nvJPEG, if this build has it.
absl::StatusOr<std::unique_ptr<JpegDecoder>> CreateNvjpegDecoder(
    const JpegMemory& memory);

// A decoder whose memory is `device`'s. Make, use and destroy it within RunOn.
absl::StatusOr<std::unique_ptr<JpegDecoder>> CreateJpegDecoder(Device& device);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_VISION_GPU_IMAGE_API_H_
