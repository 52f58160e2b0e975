#include "kernels/interface/warp.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <vector>

#include "kernels/interface/simd.h"
#include "kernels/src/pixel_copies.h"

namespace mirrorfeed::internal {
namespace {

// Where the centres of a row's pixels lie along one axis of the source.
class SourcePlaces {
 public:
  // Places beyond an edge stop at two pixels past it.
  SourcePlaces(int64_t count, int64_t length)
      : length_(length), pixels_(count), fractions_(count) {}

  void Set(double first, double step) {
    RunVectorized([=, count = static_cast<int32_t>(pixels_.size()),
                   most = static_cast<double>(length_ + 3),
                   pixels = pixels_.data(), fractions = fractions_.data()] {
      for (int32_t i = 0; i < count; ++i) {
        // It is moved so that a cast rounds it down.
        const double place = first + 2 + step * i;
        const double low = place > 0 ? place : 0;
        const double within = low < most ? low : most;
        const auto whole = static_cast<int32_t>(within);
        pixels[i] = whole - 2;
        fractions[i] = static_cast<float>(within - whole);
      }
    });
  }

  const int32_t* pixels() const { return pixels_.data(); }
  const float* fractions() const { return fractions_.data(); }

 private:
  const int64_t length_;
  std::vector<int32_t> pixels_;
  std::vector<float> fractions_;
};

// Calls `write(pixel_at, columns, rows, bytes, out)` for each row. Places are
// moved by `shift`.
template <typename Write>
void WarpRows(const std::byte* source, int64_t height, int64_t width,
              const Affine& map, double shift, std::span<const std::byte> fill,
              std::byte* out, Write write) {
  SourcePlaces columns(width, width);
  SourcePlaces rows(width, height);
  WithPixelBytes(std::ssize(fill), [&](auto bytes) {
    const auto pixel_at = [=, outside = fill.data()](int32_t y, int32_t x) {
      const bool is_inside =
          static_cast<uint32_t>(y) < height && static_cast<uint32_t>(x) < width;
      return is_inside ? source + (y * width + x) * bytes : outside;
    };
    for (int64_t y = 0; y < height; ++y) {
      const double centre = static_cast<double>(y) + 0.5;
      columns.Set(map.X(0.5, centre) + shift, map.xx);
      rows.Set(map.Y(0.5, centre) + shift, map.yx);
      write(pixel_at, columns, rows, bytes, out + y * width * bytes);
    }
  });
}

}  // namespace

void WarpNearest(const std::byte* source, int64_t height, int64_t width,
                 const Affine& to_source, std::span<const std::byte> fill,
                 std::byte* out) {
  WarpRows(source, height, width, to_source, 0, fill, out,
           [width](auto pixel_at, const SourcePlaces& columns,
                   const SourcePlaces& rows, auto bytes, std::byte* to) {
             const int32_t* const x = columns.pixels();
             const int32_t* const y = rows.pixels();
             for (int64_t i = 0, count = width; i < count; ++i)
               std::memcpy(to + i * bytes, pixel_at(y[i], x[i]), bytes);
           });
}

void WarpBilinear(const std::byte* source, int64_t height, int64_t width,
                  const Affine& to_source, std::span<const std::byte> fill,
                  std::byte* out) {
  // The four neighbours of each value of a row, so that SIMD can blend them.
  const int64_t count = width * std::ssize(fill);
  std::vector<uint8_t> corners(4 * count);
  std::vector<float> fractions(2 * count);
  const auto write = [=, near = corners.data(), shares = fractions.data()](
                         auto pixel_at, const SourcePlaces& columns,
                         const SourcePlaces& rows, auto bytes, std::byte* to) {
    for (int64_t i = 0; i < width; ++i) {
      const int32_t x = columns.pixels()[i];
      const int32_t y = rows.pixels()[i];
      for (int32_t k = 0; k < 4; ++k)
        std::memcpy(near + k * count + i * bytes,
                    pixel_at(y + k / 2, x + k % 2), bytes);
      std::fill_n(shares + i * bytes, int64_t{bytes}, columns.fractions()[i]);
      std::fill_n(shares + count + i * bytes, int64_t{bytes},
                  rows.fractions()[i]);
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
