#include "base/interface/errors.h"
#include "devices/interface/jpeg_decoder.h"

namespace mirrorfeed::internal {

absl::StatusOr<std::unique_ptr<JpegDecoder>> MakeNvjpegDecoder(
    const JpegMemory& /*memory*/) {
  return FailedPrecondition("nvjpeg.h was not found when mirrorfeed was built");
}

}  // namespace mirrorfeed::internal
