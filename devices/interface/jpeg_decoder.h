// The seam through which every call to nvJPEG goes.

#ifndef MIRRORFEED_DEVICES_JPEG_DECODER_H_
#define MIRRORFEED_DEVICES_JPEG_DECODER_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/interface/buffer.h"

struct CUstream_st;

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

// Loads the library, if this build can, and starts it on the current device.
absl::StatusOr<std::unique_ptr<JpegDecoder>> MakeNvjpegDecoder(
    const JpegMemory& memory);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_DEVICES_JPEG_DECODER_H_
