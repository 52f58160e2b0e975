#include "kernels/interface/warp.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <vector>

#include "kernels/interface/simd.h"
#include "kernels/src/pixel_copies.h"

namespace mirrorfeed::internal {
namespace {

// A place along one axis of the source, which moves on with each pixel of a
// row. It is in fixed point, so a shift rounds it down.
class SourcePlace {
 public:
  SourcePlace(double first, double step)
      : place_(std::llround(first * kOne)), step_(std::llround(step * kOne)) {}

  int64_t pixel() const { return place_ >> 32; }
  float fraction() const {
    return static_cast<float>(static_cast<uint32_t>(place_)) / float{kOne};
  }
  void Advance() { place_ += step_; }

 private:
  static constexpr double kOne = 0x1p32;

  int64_t place_;
  int64_t step_;
};

// Calls `write(pixel_at, x, y, bytes, out)` for each row, with the places of
// its first pixel. Those are moved by `shift`.
template <typename Write>
void WarpRows(const std::byte* source, int64_t height, int64_t width,
              const Affine& map, double shift, std::span<const std::byte> fill,
              std::byte* out, Write write) {
  WithPixelBytes(std::ssize(fill), [&](auto bytes) {
    const auto pixel_at = [=, outside = fill.data()](int64_t y, int64_t x) {
      const bool is_inside =
          static_cast<uint64_t>(y) < static_cast<uint64_t>(height) &&
          static_cast<uint64_t>(x) < static_cast<uint64_t>(width);
      return is_inside ? source + (y * width + x) * bytes : outside;
    };
    for (int64_t y = 0; y < height; ++y) {
      const double centre = static_cast<double>(y) + 0.5;
      write(pixel_at, SourcePlace(map.X(0.5, centre) + shift, map.xx),
            SourcePlace(map.Y(0.5, centre) + shift, map.yx), bytes,
            out + y * width * bytes);
    }
  });
}

}  // namespace

void WarpNearest(const std::byte* source, int64_t height, int64_t width,
                 const Affine& to_source, std::span<const std::byte> fill,
                 std::byte* out) {
  const auto write = [width](auto pixel_at, SourcePlace x, SourcePlace y,
                             auto bytes, std::byte* to) {
    for (const std::byte* const end = to + width * bytes; to != end;
         to += bytes, x.Advance(), y.Advance())
      std::memcpy(to, pixel_at(y.pixel(), x.pixel()), bytes);
  };
  WarpRows(source, height, width, to_source, 0, fill, out, write);
}

void WarpBilinear(const std::byte* source, int64_t height, int64_t width,
                  const Affine& to_source, std::span<const std::byte> fill,
                  std::byte* out) {
  // The four neighbours of each value of a row, so that SIMD can blend them.
  const int64_t count = width * std::ssize(fill);
  std::vector<uint8_t> corners(4 * count);
  std::vector<float> fractions(2 * count);
  const auto write = [=, near = corners.data(), shares = fractions.data()](
                         auto pixel_at, SourcePlace x, SourcePlace y,
                         auto bytes, std::byte* to) {
    for (int64_t i = 0; i < count; i += bytes, x.Advance(), y.Advance()) {
      for (int64_t k = 0; k < 4; ++k)
        std::memcpy(near + k * count + i,
                    pixel_at(y.pixel() + k / 2, x.pixel() + k % 2), bytes);
      std::fill_n(shares + i, int64_t{bytes}, x.fraction());
      std::fill_n(shares + count + i, int64_t{bytes}, y.fraction());
    }
    RunVectorized([=] {
      const auto between = [](float a, float b, float share) {
        return a + (b - a) * share;
      };
      auto* __restrict const levels = reinterpret_cast<uint8_t*>(to);
      for (int64_t i = 0; i < count; ++i) {
        const float top = between(near[i], near[count + i], shares[i]);
        const float bottom =
            between(near[2 * count + i], near[3 * count + i], shares[i]);
        levels[i] = RoundSum<uint8_t>(between(top, bottom, shares[count + i]));
      }
    });
  };
  WarpRows(source, height, width, to_source, -0.5, fill, out, write);
}

}  // namespace mirrorfeed::internal
