#ifndef MIRRORFEED_KERNELS_INTERFACE_BLUR_H_
#define MIRRORFEED_KERNELS_INTERFACE_BLUR_H_

#include <cstdint>

#include "kernels/interface/pixels.h"

namespace mirrorfeed::internal {

// The kernel's sides are odd. The image is reflected at its edges. `out` has
// the same grid, and other memory.
void BlurGaussian(ByteImage image, int64_t kernel_height, int64_t kernel_width,
                  double sigma, uint8_t* out);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_KERNELS_INTERFACE_BLUR_H_
