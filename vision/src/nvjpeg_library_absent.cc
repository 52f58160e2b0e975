#include "base/interface/errors.h"
#include "vision/src/gpu_image_api.h"

namespace mirrorfeed::internal {

absl::StatusOr<std::unique_ptr<JpegDecoder>> CreateNvjpegDecoder(
    const JpegMemory& /*memory*/) {
  return FailedPrecondition("nvjpeg.h was not found when mirrorfeed was built");
}

}  // namespace mirrorfeed::internal
