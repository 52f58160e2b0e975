#ifndef MIRRORFEED_KERNELS_INTERFACE_BORDER_H_
#define MIRRORFEED_KERNELS_INTERFACE_BORDER_H_

#include <cstddef>
#include <cstdint>
#include <span>

#include "kernels/interface/pixels.h"

namespace mirrorfeed::internal {

// What lies beyond an image's edge. kReflect does not repeat the edge's own
// pixel, and kSymmetric does.
enum class Border : uint8_t { kConstant, kEdge, kReflect, kSymmetric };

// The pixel that stands at place `i` of an axis, or -1 for the constant.
int64_t PixelAt(int64_t i, int64_t length, Border border);

// Copies `part` of an image, which may reach beyond its edges. `fill` is one
// pixel.
void CopyWithBorder(Pixels source, int64_t height, int64_t width,
                    const Rectangle& part, Border border,
                    std::span<const std::byte> fill, std::byte* out);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_KERNELS_INTERFACE_BORDER_H_
