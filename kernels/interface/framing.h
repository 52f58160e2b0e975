// Any run of crops and flips with one resize among them, as one mapping from
// the pixels of a result to those of its source. The CPU's loops and the GPU's
// kernel sum in the same order, and so give the same bits.

#ifndef MIRRORFEED_KERNELS_FRAMING_H_
#define MIRRORFEED_KERNELS_FRAMING_H_

#include <cstdint>

#include "kernels/interface/host_device.h"
#include "kernels/interface/pixels.h"
#include "kernels/interface/taps.h"

namespace mirrorfeed::internal {

enum class Filter : uint8_t { kTriangle, kCubic, kNearest };

struct Resampling {
  Filter filter = Filter::kTriangle;
  bool antialias = false;
};

// One axis of a result: a window of the source, resized, cropped again, and
// perhaps mirrored.
struct AxisFraming {
  static AxisFraming Whole(int64_t length) {
    const Extent all = {0, static_cast<int32_t>(length)};
    return {all, all.length, all};
  }

  MF_HOST_DEVICE int32_t size() const { return kept.length; }
  MF_HOST_DEVICE bool resamples() const { return scaled != window.length; }

  // These are for pixel `i` of the result, and count from the window's start.

  // Its place once the window has been resized.
  MF_HOST_DEVICE int32_t PlaceOf(int32_t i) const {
    return mirrored ? kept.end() - 1 - i : kept.start + i;
  }
  MF_HOST_DEVICE TriangleTaps TriangleOf(int32_t i) const {
    return {window.length, scaled, resampling.antialias, PlaceOf(i)};
  }
  MF_HOST_DEVICE CubicTaps CubicOf(int32_t i) const {
    return {window.length, scaled, resampling.antialias, PlaceOf(i)};
  }
  MF_HOST_DEVICE int32_t NearestOf(int32_t i) const {
    return resamples() ? NearestPixels(window.length, scaled, PlaceOf(i)).Next()
                       : PlaceOf(i);
  }
  Extent PixelsOf(int32_t i) const {
    if (resampling.filter == Filter::kNearest) return {NearestOf(i), 1};
    return resampling.filter == Filter::kCubic ? CubicOf(i).pixels()
                                               : TriangleOf(i).pixels();
  }

  // What the result is made from.
  Extent Source() const {
    const Extent low = PixelsOf(mirrored ? size() - 1 : 0);
    const Extent high = PixelsOf(mirrored ? 0 : size() - 1);
    return {window.start + low.start, high.end() - low.start};
  }

  // These act on the result so far.

  void Crop(int64_t start, int64_t length) {
    kept = {static_cast<int32_t>(mirrored ? kept.end() - start - length
                                          : kept.start + start),
            static_cast<int32_t>(length)};
  }

  // It must have been neither resized nor mirrored.
  void Resize(int64_t length, Resampling method) {
    window = {window.start + kept.start, kept.length};
    scaled = static_cast<int32_t>(length);
    kept = {0, scaled};
    resampling = method;
  }

  Extent window;
  int32_t scaled = 0;
  Extent kept;
  Resampling resampling = {};
  bool mirrored = false;
};

struct Framing {
  static Framing Whole(int64_t height, int64_t width) {
    return {AxisFraming::Whole(height), AxisFraming::Whole(width)};
  }

  MF_HOST_DEVICE bool resamples() const {
    return y.resamples() || x.resamples();
  }
  // Without a resize, each pixel is one of the source.
  MF_HOST_DEVICE Filter filter() const {
    return resamples() ? x.resampling.filter : Filter::kNearest;
  }

  AxisFraming y;
  AxisFraming x;
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_KERNELS_FRAMING_H_
