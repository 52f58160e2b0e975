#ifndef MIRRORFEED_VISION_PNG_H_
#define MIRRORFEED_VISION_PNG_H_

#include <cstdint>
#include <span>
#include <string>

#include "absl/status/statusor.h"
#include "mirrorfeed/images.h"

namespace mirrorfeed::internal {

// The PNG file of uint8 RGB pixels.
absl::StatusOr<std::string> EncodePng(std::span<const uint8_t> pixels,
                                      ImageSize size);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_VISION_PNG_H_
