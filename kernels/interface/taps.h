// The source pixels that make one pixel of a resized axis, and their weights.

#ifndef MIRRORFEED_KERNELS_INTERFACE_TAPS_H_
#define MIRRORFEED_KERNELS_INTERFACE_TAPS_H_

#include <cstdint>

#include "kernels/interface/host_device.h"
#include "kernels/interface/pixels.h"

namespace mirrorfeed::internal {

// Bilinear. It is worked out in integers, so it is exact at any size.
class TriangleTaps {
 public:
  // Pixel `index` of `length` pixels that are resized to `scaled`.
  MF_HOST_DEVICE TriangleTaps(int64_t length, int64_t scaled, bool antialias,
                              int64_t index)
      // Source pixels lie `step_` apart, and results 2 × `length`.
      : step_(2 * scaled),
        reach_(antialias && length > scaled ? 2 * length : step_) {
    const int64_t centre = (2 * index + 1) * length - scaled;
    const int64_t first = centre < reach_ ? 0 : (centre - reach_) / step_ + 1;
    const int64_t end = (centre + reach_ - 1) / step_ + 1;
    pixels_ = {static_cast<int32_t>(first),
               static_cast<int32_t>((end < length ? end : length) - first)};
    offset_ = first * step_ - centre;
    int64_t total = 0;
    for (int32_t tap = 0; tap < pixels_.length; ++tap) total += Height(tap);
    total_ = static_cast<float>(total);
  }

  MF_HOST_DEVICE Extent pixels() const { return pixels_; }
  MF_HOST_DEVICE float Weight(int32_t tap) const {
    return static_cast<float>(Height(tap)) / total_;
  }

 private:
  MF_HOST_DEVICE int64_t Height(int32_t tap) const {
    const int64_t distance = offset_ + tap * step_;
    return reach_ - (distance < 0 ? -distance : distance);
  }

  int64_t step_;
  int64_t reach_;
  int64_t offset_;
  Extent pixels_;
  float total_;
};

// Bicubic, by Keys's kernel. With antialiasing it is Pillow's, which leaves out
// the pixels beyond an edge. Without, it is PyTorch's, which is sharper and
// repeats the edge.
class CubicTaps {
 public:
  // Sums of uint8 are in fixed point, with so many bits after the point.
  static constexpr int kBits = 22;
  static constexpr int32_t kHalf = 1 << (kBits - 1);

  MF_HOST_DEVICE static uint8_t LevelOf(int32_t sum) {
    const int32_t level = sum >> kBits;
    return static_cast<uint8_t>(level < 0 ? 0 : level < 255 ? level : 255);
  }

  // As TriangleTaps.
  MF_HOST_DEVICE CubicTaps(int32_t length, int32_t scaled, bool antialias,
                           int32_t index)
      : sharpness_(antialias ? -0.5 : -0.75) {
    const double scale = static_cast<double>(length) / scaled;
    const double stretch = antialias && scale > 1 ? scale : 1;
    centre_ = (index + 0.5) * scale;
    step_ = 1 / stretch;
    const int32_t low = Round(centre_ - 2 * stretch);
    const int32_t high = Round(centre_ + 2 * stretch);
    pixels_.start = low > 0 ? low : 0;
    pixels_.length = (high < length ? high : length) - pixels_.start;
    reach_ = antialias ? pixels_ : Extent{low, high - low};
    for (int32_t i = reach_.start; i < reach_.end(); ++i) total_ += Height(i);
  }

  MF_HOST_DEVICE Extent pixels() const { return pixels_; }
  MF_HOST_DEVICE double Weight(int32_t tap) const {
    const int32_t pixel = pixels_.start + tap;
    const int32_t end = tap + 1 == pixels_.length ? reach_.end() : pixel + 1;
    double sum = 0;
    for (int32_t i = tap == 0 ? reach_.start : pixel; i < end; ++i)
      sum += Height(i);
    return sum / total_;
  }
  MF_HOST_DEVICE int32_t FixedWeight(int32_t tap) const {
    const double weight = Weight(tap) * (1 << kBits);
    return weight < 0 ? -Round(-weight) : Round(weight);
  }

 private:
  // Halves go up.
  MF_HOST_DEVICE static int32_t Round(double value) {
    const double raised = value + 0.5;
    const auto whole = static_cast<int32_t>(raised);
    return whole > raised ? whole - 1 : whole;
  }

  MF_HOST_DEVICE double Height(int32_t pixel) const {
    const double offset = (pixel - centre_ + 0.5) * step_;
    const double x = offset < 0 ? -offset : offset;
    if (x < 1) return ((sharpness_ + 2) * x - (sharpness_ + 3)) * x * x + 1;
    return x < 2 ? (((x - 5) * x + 8) * x - 4) * sharpness_ : 0;
  }

  double sharpness_;
  double centre_;
  double step_;
  double total_ = 0;
  Extent pixels_;
  // Those, and any beyond an edge that count as its last.
  Extent reach_;
};

// The source pixel under the centre of each result, from `first` on. Pillow
// adds up its steps, and that rounding decides a centre that lies on an edge.
class NearestPixels {
 public:
  MF_HOST_DEVICE NearestPixels(int32_t length, int32_t scaled, int32_t first)
      : step_(static_cast<double>(length) / scaled),
        centre_(step_ / 2),
        last_(length - 1) {
    for (int32_t i = 0; i < first; ++i) centre_ += step_;
  }

  MF_HOST_DEVICE int32_t Next() {
    const auto pixel = static_cast<int32_t>(centre_);
    centre_ += step_;
    return pixel < last_ ? pixel : last_;
  }

 private:
  double step_;
  double centre_;
  int32_t last_;
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_KERNELS_INTERFACE_TAPS_H_
