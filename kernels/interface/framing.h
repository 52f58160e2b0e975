// Any run of crops and flips with one resize among them, as one mapping from
// the pixels of a result to those of its source. The CPU's loops and the GPU's
// kernel both sum down the columns first, and so give the same bits.

#ifndef MIRRORFEED_KERNELS_FRAMING_H_
#define MIRRORFEED_KERNELS_FRAMING_H_

#include <cstddef>
#include <cstdint>

#include "kernels/interface/host_device.h"

namespace mirrorfeed::internal {

// Some neighbouring rows or columns.
struct Extent {
  MF_HOST_DEVICE int32_t end() const { return start + length; }

  int32_t start = 0;
  int32_t length = 0;
};

// The source pixels that make one pixel of a resized axis, and their shares: a
// triangle around its centre. It is worked out in integers, so it is exact at
// any size.
class Taps {
 public:
  // Pixel `index` of `length` pixels that are resized to `scaled`.
  MF_HOST_DEVICE Taps(int64_t length, int64_t scaled, bool antialias,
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

// One axis of a result: a window of the source, resized, cropped again, and
// perhaps mirrored.
struct AxisFraming {
  static AxisFraming Whole(int64_t length) {
    const Extent all = {0, static_cast<int32_t>(length)};
    return {all, all.length, all};
  }

  MF_HOST_DEVICE int32_t size() const { return kept.length; }
  bool resamples() const { return scaled != window.length; }

  // For pixel `i` of the result. Its pixels count from the window's start.
  MF_HOST_DEVICE Taps TapsOf(int32_t i) const {
    return {window.length, scaled, antialias,
            mirrored ? kept.end() - 1 - i : kept.start + i};
  }

  // What the result is made from.
  Extent Source() const {
    const Extent low = TapsOf(mirrored ? size() - 1 : 0).pixels();
    const Extent high = TapsOf(mirrored ? 0 : size() - 1).pixels();
    return {window.start + low.start, high.end() - low.start};
  }

  // These act on the result so far.

  void Crop(int64_t start, int64_t length) {
    kept = {static_cast<int32_t>(mirrored ? kept.end() - start - length
                                          : kept.start + start),
            static_cast<int32_t>(length)};
  }

  // It must have been neither resized nor mirrored.
  void Resize(int64_t length, bool with_antialias) {
    window = {window.start + kept.start, kept.length};
    scaled = static_cast<int32_t>(length);
    kept = {0, scaled};
    antialias = with_antialias;
  }

  Extent window;
  int32_t scaled = 0;
  Extent kept;
  bool antialias = false;
  bool mirrored = false;
};

struct Framing {
  static Framing Whole(int64_t height, int64_t width) {
    return {AxisFraming::Whole(height), AxisFraming::Whole(width)};
  }

  bool resamples() const { return y.resamples() || x.resamples(); }

  AxisFraming y;
  AxisFraming x;
};

// An image in memory, with each pixel's channels together.
struct Pixels {
  const std::byte* data = nullptr;
  // The bytes from one row to the next.
  int64_t pitch = 0;
};

// Turns a weighted sum of unsigned values back into one.
template <typename T>
MF_HOST_DEVICE T RoundSum(float sum) {
  constexpr int32_t kMax = (1 << (8 * sizeof(T))) - 1;
  // NOLINTNEXTLINE(bugprone-incorrect-roundings): it is never negative.
  const auto rounded = static_cast<int32_t>(sum + 0.5F);
  return static_cast<T>(rounded < kMax ? rounded : kMax);
}

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_KERNELS_FRAMING_H_
