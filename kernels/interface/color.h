// Changes to the colours of a grey or RGB image. They truncate, as torchvision
// does for uint8.

#ifndef MIRRORFEED_KERNELS_INTERFACE_COLOR_H_
#define MIRRORFEED_KERNELS_INTERFACE_COLOR_H_

#include <cstdint>

#include "kernels/interface/pixels.h"

namespace mirrorfeed::internal {

// A factor of 1 changes nothing.
void AdjustBrightness(ByteImage image, float factor);
void AdjustContrast(ByteImage image, float factor);
void AdjustSaturation(ByteImage image, float factor);
// Writes to `out`, which has the same grid.
void AdjustSharpness(ByteImage image, float factor, uint8_t* out);
// By that part of a whole turn.
void ShiftHue(ByteImage image, float turn);

// Keeps so many high bits.
void Posterize(ByteImage image, int bits);
// Inverts the levels from `threshold` on.
void Solarize(ByteImage image, int threshold);
// These take each channel alone.
void AutoContrast(ByteImage image);
void Equalize(ByteImage image);

// `out` has the same size, and other memory.
void ToGrayscale(ByteImage image, ByteImage out);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_KERNELS_INTERFACE_COLOR_H_
