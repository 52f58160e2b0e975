// What the loops over images have in common.

#ifndef MIRRORFEED_KERNELS_INTERFACE_PIXELS_H_
#define MIRRORFEED_KERNELS_INTERFACE_PIXELS_H_

#include <cstddef>
#include <cstdint>

#include "kernels/interface/host_device.h"

namespace mirrorfeed::internal {

// Some neighbouring rows or columns.
struct Extent {
  MF_HOST_DEVICE int32_t end() const { return start + length; }
  MF_HOST_DEVICE bool Contains(int32_t i) const {
    return i >= start && i < end();
  }

  int32_t start = 0;
  int32_t length = 0;
};

struct Rectangle {
  MF_HOST_DEVICE bool empty() const {
    return rows.length == 0 || columns.length == 0;
  }
  MF_HOST_DEVICE bool Contains(int32_t y, int32_t x) const {
    return rows.Contains(y) && columns.Contains(x);
  }

  Extent rows;
  Extent columns;
};

// Grey, RGB or RGBA.
constexpr bool IsChannelCount(int64_t count) {
  return count == 1 || count == 3 || count == 4;
}

// An image in memory, with each pixel's channels together.
struct Pixels {
  const std::byte* data = nullptr;
  // The bytes from one row to the next.
  int64_t pitch = 0;
};

// Where the values of an image lie, with no gaps among them.
struct PixelGrid {
  MF_HOST_DEVICE int64_t pixel_count() const { return height * width; }
  MF_HOST_DEVICE int64_t value_count() const {
    return pixel_count() * channels;
  }
  MF_HOST_DEVICE int64_t IndexOf(int64_t y, int64_t x, int64_t channel) const {
    return is_planar ? (channel * height + y) * width + x
                     : (y * width + x) * channels + channel;
  }

  int64_t height = 0;
  int64_t width = 0;
  int64_t channels = 0;
  // Whether it is [channels, height, width].
  bool is_planar = false;
};

// An image of uint8 that may be changed. It is not planar.
struct ByteImage {
  uint8_t* values = nullptr;
  PixelGrid grid;
};

// Turns a weighted sum of unsigned values back into one.
template <typename T>
MF_HOST_DEVICE T RoundSum(float sum) {
  constexpr int32_t kMax = (1 << (8 * sizeof(T))) - 1;
  // NOLINTNEXTLINE(bugprone-incorrect-roundings): negative sums give 0 anyway.
  const auto rounded = static_cast<int32_t>(sum + 0.5F);
  return static_cast<T>(rounded < 0 ? 0 : rounded < kMax ? rounded : kMax);
}

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_KERNELS_INTERFACE_PIXELS_H_
