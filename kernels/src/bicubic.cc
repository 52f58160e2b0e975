// Bicubic resizing, in Pillow's order: along the rows, which rounds, and then
// down the columns. The first pass works on a transposed band of rows, so both
// are weighted sums of whole lines, which fill SIMD's lanes.

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <span>
#include <type_traits>
#include <vector>

#include "kernels/interface/simd.h"
#include "kernels/src/resizers.h"

namespace mirrorfeed::internal {
namespace {

constexpr int64_t kBandRows = 64;

template <typename T>
using CubicWeight =
    std::conditional_t<std::is_same_v<T, uint8_t>, int32_t, float>;

// The taps of each pixel of one axis.
template <typename T>
class CubicAxis {
 public:
  explicit CubicAxis(const AxisFraming& axis) : source_(axis.Source()) {
    source_.start -= axis.window.start;
    for (int32_t i = 0; i < axis.size(); ++i) {
      const CubicTaps taps = axis.CubicOf(i);
      firsts_.push_back(taps.pixels().start - source_.start);
      for (int32_t tap = 0; tap < taps.pixels().length; ++tap) {
        if constexpr (std::is_same_v<T, uint8_t>) {
          weights_.push_back(taps.FixedWeight(tap));
        } else {
          weights_.push_back(static_cast<float>(taps.Weight(tap)));
        }
      }
      ends_.push_back(weights_.size());
    }
  }

  int64_t size() const { return std::ssize(firsts_); }
  // From the window's start.
  Extent source() const { return source_; }
  // From the start of source().
  int64_t FirstOf(int64_t i) const { return firsts_[i]; }
  std::span<const CubicWeight<T>> WeightsOf(int64_t i) const {
    return std::span(weights_).subspan(ends_[i], ends_[i + 1] - ends_[i]);
  }

 private:
  Extent source_;
  std::vector<int32_t> firsts_;
  std::vector<size_t> ends_ = {0};
  std::vector<CubicWeight<T>> weights_;
};

// kCount values of each line, whose sums stay in registers.
template <int64_t kCount, typename T>
void SumLinePart(const T* lines, int64_t stride,
                 std::span<const CubicWeight<T>> weights, T* __restrict out) {
  using Sum = CubicWeight<T>;
  std::array<Sum, kCount> sums;
  sums.fill(std::is_integral_v<Sum> ? CubicTaps::kHalf : 0);
  for (size_t tap = 0; tap < weights.size(); ++tap) {
    const Sum weight = weights[tap];
    const T* const line = lines + tap * stride;
    for (int64_t i = 0; i < kCount; ++i)
      sums[i] += weight * static_cast<Sum>(line[i]);
  }
  for (int64_t i = 0; i < kCount; ++i) {
    if constexpr (std::is_integral_v<Sum>) {
      out[i] = CubicTaps::LevelOf(sums[i]);
    } else if constexpr (std::is_integral_v<T>) {
      out[i] = RoundSum<T>(sums[i]);
    } else {
      out[i] = sums[i];
    }
  }
}

// The weighted sum of neighbouring lines of `count` values.
template <typename T>
void SumLines(const T* lines, int64_t count,
              std::span<const CubicWeight<T>> weights, T* out) {
  constexpr int64_t kPart = 64;
  if (count < kPart) {
    for (int64_t i = 0; i < count; ++i)
      SumLinePart<1>(lines + i, count, weights, out + i);
    return;
  }
  for (int64_t i = 0; i < count; i += kPart) {
    // The last part overlaps the one before.
    const int64_t start = std::min(i, count - kPart);
    SumLinePart<kPart>(lines + start, count, weights, out + start);
  }
}

constexpr int64_t kSquare = 16;

// Four rounds of interleaving lines that lie eight apart transpose a square.
inline void TransposeSquare(const uint8_t* in, int64_t in_stride, uint8_t* out,
                            int64_t out_stride) {
  using Line [[gnu::vector_size(kSquare)]] = uint8_t;
  Line lines[kSquare];
#pragma GCC unroll 16
  for (int64_t i = 0; i < kSquare; ++i)
    std::memcpy(&lines[i], in + i * in_stride, kSquare);
#pragma GCC unroll 4
  for (int round = 0; round < 4; ++round) {
    Line next[kSquare];
#pragma GCC unroll 8
    for (int64_t i = 0; i < kSquare / 2; ++i) {
      const Line a = lines[i];
      const Line b = lines[i + kSquare / 2];
      next[2 * i] = __builtin_shufflevector(a, b, 0, 16, 1, 17, 2, 18, 3, 19, 4,
                                            20, 5, 21, 6, 22, 7, 23);
      next[2 * i + 1] = __builtin_shufflevector(
          a, b, 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31);
    }
#pragma GCC unroll 16
    for (int64_t i = 0; i < kSquare; ++i) lines[i] = next[i];
  }
#pragma GCC unroll 16
  for (int64_t i = 0; i < kSquare; ++i)
    std::memcpy(out + i * out_stride, &lines[i], kSquare);
}

// `in` has `rows` lines of `columns` values.
template <typename T>
void TransposeValues(const T* in, int64_t in_stride, int64_t rows,
                     int64_t columns, T* out, int64_t out_stride) {
  if constexpr (sizeof(T) == 1) {
    if (rows >= kSquare && columns >= kSquare) {
      for (int64_t i = 0; i < rows; i += kSquare) {
        for (int64_t j = 0; j < columns; j += kSquare) {
          const int64_t y = std::min(i, rows - kSquare);
          const int64_t x = std::min(j, columns - kSquare);
          TransposeSquare(in + y * in_stride + x, in_stride,
                          out + x * out_stride + y, out_stride);
        }
      }
      return;
    }
  }
  for (int64_t y = 0; y < rows; ++y) {
    for (int64_t x = 0; x < columns; ++x)
      out[x * out_stride + y] = in[y * in_stride + x];
  }
}

template <typename T>
class BicubicResizer final : public Reframer {
 public:
  BicubicResizer(const WindowPixels& source, int64_t channels,
                 const Framing& framing, std::byte* room)
      : rows_(framing.y),
        row_values_(framing.x.size() * channels),
        narrowed_(reinterpret_cast<T*>(room)) {
    const CubicAxis<T> columns(framing.x);
    const int64_t height = rows_.source().length;
    const int64_t source_values = columns.source().length * channels;
    T* const before = narrowed_ + height * row_values_;
    T* const after = before + std::min(kBandRows, height) * source_values;
    const int64_t stride = source.pixels.pitch / int64_t{sizeof(T)};
    RunWidest([&] {
      for (int64_t y = 0; y < height; y += kBandRows) {
        // A thin last band would be slow, so it overlaps the one before.
        const int64_t band =
            std::min({kBandRows, height, std::max(height - y, kBandRows / 2)});
        const int64_t top = std::min(y, height - band);
        const int64_t line = band * channels;
        TransposeValues(
            reinterpret_cast<const T*>(
                source.At(rows_.source().start + top, columns.source().start)),
            stride, band, source_values, before, band);
        for (int64_t x = 0; x < columns.size(); ++x)
          SumLines(before + columns.FirstOf(x) * line, line,
                   columns.WeightsOf(x), after + x * line);
        TransposeValues(after, band, row_values_, band,
                        narrowed_ + top * row_values_, row_values_);
      }
    });
  }

  const std::byte* Row(int32_t y, std::byte* out) override {
    RunWidest([lines = narrowed_ + rows_.FirstOf(y) * row_values_,
               count = row_values_, weights = rows_.WeightsOf(y), out] {
      SumLines(lines, count, weights, reinterpret_cast<T*>(out));
    });
    return out;
  }

 private:
  const CubicAxis<T> rows_;
  const int64_t row_values_;
  // The source's rows, at the result's width.
  T* const narrowed_;
};

}  // namespace

int64_t BicubicRoomBytes(int64_t pixel_bytes, const Framing& framing) {
  const int64_t height = framing.y.Source().length;
  const int64_t width = framing.x.size();
  return pixel_bytes *
         (height * width +
          std::min(kBandRows, height) * (framing.x.Source().length + width));
}

std::unique_ptr<Reframer> MakeBicubicResizer(const WindowPixels& source,
                                             DType dtype, int64_t channels,
                                             const Framing& framing,
                                             std::byte* room) {
  return ForInterpolated(dtype, [&]<typename T>(T) {
    return std::make_unique<BicubicResizer<T>>(source, channels, framing, room);
  });
}

}  // namespace mirrorfeed::internal
