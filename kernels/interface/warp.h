#ifndef MIRRORFEED_KERNELS_INTERFACE_WARP_H_
#define MIRRORFEED_KERNELS_INTERFACE_WARP_H_

#include <cstddef>
#include <cstdint>
#include <span>

#include "kernels/interface/pixels.h"

namespace mirrorfeed::internal {

// A map of the plane, in which pixel (0, 0) has its centre at (0.5, 0.5).
struct Affine {
  double X(double x, double y) const { return xx * x + xy * y + x0; }
  double Y(double x, double y) const { return yx * x + yy * y + y0; }

  Affine Inverse() const {
    const double det = xx * yy - xy * yx;
    return {yy / det,  -xy / det, (xy * y0 - yy * x0) / det,
            -yx / det, xx / det,  (yx * x0 - xx * y0) / det};
  }

  double xx = 1;
  double xy = 0;
  double x0 = 0;
  double yx = 0;
  double yy = 1;
  double y0 = 0;
};

// Writes an image of the same size. `to_source` says where each of its pixels
// comes from. `fill` is the pixel that lies beyond the edges.
void WarpNearest(const std::byte* source, int64_t height, int64_t width,
                 const Affine& to_source, std::span<const std::byte> fill,
                 std::byte* out);
// For uint8.
void WarpBilinear(const std::byte* source, int64_t height, int64_t width,
                  const Affine& to_source, std::span<const std::byte> fill,
                  std::byte* out);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_KERNELS_INTERFACE_WARP_H_
