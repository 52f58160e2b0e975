// The device operators that finish an image program.

#ifndef MIRRORFEED_VISION_SRC_IMAGE_OPERATORS_H_
#define MIRRORFEED_VISION_SRC_IMAGE_OPERATORS_H_

#include "runtime/interface/rewrites/device_operator.h"

namespace mirrorfeed::internal {

// The CPU makes uint8 images, and the GPU normalises, erases and mixes them.
const DeviceOperatorFactory& DeviceFinishingFactory();

// The GPU decodes and frames JPEG files too.
const DeviceOperatorFactory& DeviceDecodingFactory();

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_VISION_SRC_IMAGE_OPERATORS_H_
