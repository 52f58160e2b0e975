// What nvJPEG's statuses mean to us. It needs no nvjpeg.h, so that every build
// can test it.

#ifndef MIRRORFEED_VISION_NVJPEG_STATUS_H_
#define MIRRORFEED_VISION_NVJPEG_STATUS_H_

#include <string_view>

#include "absl/status/status.h"
#include "base/interface/errors.h"

namespace mirrorfeed::internal {

inline constexpr int kNvjpegSuccess = 0;
inline constexpr int kNvjpegNotInitialized = 1;
inline constexpr int kNvjpegAllocatorFailure = 5;
inline constexpr int kNvjpegArchMismatch = 7;

// DataLoss comes only from the call that reads files. That refuses odd ones
// with many statuses, such as INVALID_PARAMETER, so any counts that a file
// could have caused. A fault of the device shows again at the next wait.
inline absl::Status CheckNvjpeg(std::string_view call, int status) {
  if (status == kNvjpegSuccess) return absl::OkStatus();
  if (status == kNvjpegAllocatorFailure) {
    return absl::ResourceExhaustedError(Concat(call, ": out of memory"));
  }
  if (call == "nvjpegDecodeBatched" && status != kNvjpegNotInitialized &&
      status != kNvjpegArchMismatch) {
    return DataLoss(call, ": refused, with nvjpegStatus_t ", status);
  }
  return absl::InternalError(Concat(call, ": nvjpegStatus_t ", status));
}

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_VISION_NVJPEG_STATUS_H_
