// The device operator that decodes images, and does all that follows, on a GPU.

#ifndef MIRRORFEED_VISION_DEVICE_DECODING_H_
#define MIRRORFEED_VISION_DEVICE_DECODING_H_

#include "runtime/interface/rewrites/device_operator.h"

namespace mirrorfeed::internal {

// It takes a field that is a batch of images of one size, straight from
// decode_image and the functions that are fused with it.
const DeviceOperatorFactory& DeviceDecodingFactory();

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_VISION_DEVICE_DECODING_H_
