// Bilinear resizing. It sums down the columns first, and rounds once.

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <type_traits>
#include <vector>

#include "kernels/interface/simd.h"
#include "kernels/src/resizers.h"

namespace mirrorfeed::internal {
namespace {

// A pixel's channels are summed together, as many as fit.
constexpr int64_t kChannelLanes = 4;
using ChannelLanes [[gnu::vector_size(kChannelLanes * sizeof(float)),
                     gnu::aligned(alignof(float)), gnu::may_alias]] = float;

// Adds `kRows` weighted rows to `sums`, or with `kIsFirst` starts them.
template <bool kIsFirst, int kRows, typename T>
void AddRows(Pixels rows, const TriangleTaps& taps, int32_t first_tap,
             int64_t count, float* __restrict sums) {
  std::array<float, kRows> weights;
  std::array<const T*, kRows> values;
  for (int i = 0; i < kRows; ++i) {
    weights[i] = taps.Weight(first_tap + i);
    values[i] =
        reinterpret_cast<const T*>(rows.data + (first_tap + i) * rows.pitch);
  }
  for (int64_t at = 0; at < count; ++at) {
    float sum = weights[0] * static_cast<float>(values[0][at]);
    if constexpr (!kIsFirst) sum += sums[at];
    for (int i = 1; i < kRows; ++i)
      sum += weights[i] * static_cast<float>(values[i][at]);
    sums[at] = sum;
  }
}

template <typename T>
void SumRows(Pixels rows, const TriangleTaps& taps, int64_t count,
             float* sums) {
  const int32_t length = taps.pixels().length;
  int32_t tap = length == 1 ? 1 : 2 + length % 2;
  if (tap == 1) AddRows<true, 1, T>(rows, taps, 0, count, sums);
  if (tap == 2) AddRows<true, 2, T>(rows, taps, 0, count, sums);
  if (tap == 3) AddRows<true, 3, T>(rows, taps, 0, count, sums);
  for (; tap < length; tap += 2)
    AddRows<false, 2, T>(rows, taps, tap, count, sums);
}

// The pass along a row. Lanes past a pixel's last channel are written over by
// the next pixel.
struct ColumnSums {
  void Sum(const float* row, bool may_pad, float* out) const {
    // With as many taps for each pixel, there is no branch to guess wrong.
    switch (may_pad && channels <= kChannelLanes ? max_taps : 0) {
      case 2:
        return SumPadded<2>(row, out);
      case 3:
        return SumPadded<3>(row, out);
      case 4:
        return SumPadded<4>(row, out);
      case 5:
        return SumPadded<5>(row, out);
      default:
        return SumAny(row, out);
    }
  }

  void SumPixel(const float* pixel, const float* weight, int32_t taps,
                float* out) const {
    ChannelLanes sum =
        weight[0] * *reinterpret_cast<const ChannelLanes*>(pixel);
    for (int32_t tap = 1; tap < taps; ++tap) {
      sum += weight[tap] *
             *reinterpret_cast<const ChannelLanes*>(pixel + tap * channels);
    }
    *reinterpret_cast<ChannelLanes*>(out) = sum;
  }

  template <int32_t kTaps>
  void SumPadded(const float* row, float* out) const {
    const ColumnSums self = *this;  // Which the stores cannot alias.
    for (size_t i = 0; i < self.columns.size(); ++i, out += self.channels) {
      self.SumPixel(row + self.columns[i].start * self.channels,
                    self.weights + i * kTaps, kTaps, out);
    }
  }

  void SumAny(const float* row, float* out) const {
    for (size_t i = 0; i < columns.size(); ++i, out += channels) {
      for (int64_t lane = 0; lane < channels; lane += kChannelLanes) {
        SumPixel(row + columns[i].start * channels + lane,
                 weights + i * max_taps, columns[i].length, out + lane);
      }
    }
  }

  std::span<const Extent> columns;
  const float* weights;
  int32_t max_taps;
  int64_t channels;
};

template <typename T>
class BilinearResizer final : public Reframer {
 public:
  BilinearResizer(const WindowPixels& source, int64_t channels,
                  const Framing& framing)
      : source_(source),
        channels_(channels),
        rows_(framing.y),
        source_columns_(framing.x.Source()) {
    const AxisFraming& x = framing.x;
    source_columns_.start -= x.window.start;
    std::vector<TriangleTaps> all_taps;
    for (int32_t i = 0; i < x.size(); ++i) {
      const Extent pixels = all_taps.emplace_back(x.TriangleOf(i)).pixels();
      columns_.push_back({pixels.start - source_columns_.start, pixels.length});
      max_taps_ = std::max(max_taps_, pixels.length);
    }
    weights_.resize(columns_.size() * max_taps_);
    for (size_t i = 0; i < columns_.size(); ++i) {
      for (int32_t tap = 0; tap < columns_[i].length; ++tap)
        weights_[i * max_taps_ + tap] = all_taps[i].Weight(tap);
    }
    sums_.resize((source_columns_.length + max_taps_) * channels +
                 kChannelLanes);
    results_.resize(x.size() * channels + kChannelLanes);
  }

  const std::byte* Row(int32_t y, std::byte* out) override {
    const TriangleTaps taps = rows_.TriangleOf(y);
    const Pixels rows = {source_.At(taps.pixels().start, source_columns_.start),
                         source_.pixels.pitch};
    RunVectorized([rows, taps, out, this,
                   source_values = source_columns_.length * channels_,
                   sums = sums_.data(), results = results_.data()] {
      SumRows<T>(rows, taps, source_values, sums);
      const ColumnSums along = {columns_, weights_.data(), max_taps_,
                                channels_};
      // A zero weight would turn an infinite neighbour into NaN.
      along.Sum(sums, /*may_pad=*/std::is_integral_v<T>, results);
      const int64_t count = std::ssize(along.columns) * along.channels;
      T* __restrict to = reinterpret_cast<T*>(out);
      for (int64_t i = 0; i < count; ++i) {
        if constexpr (std::is_integral_v<T>) {
          to[i] = RoundSum<T>(results[i]);
        } else {
          to[i] = results[i];
        }
      }
    });
    return out;
  }

 private:
  const WindowPixels source_;
  const int64_t channels_;
  const AxisFraming rows_;
  // From the window's start.
  Extent source_columns_;
  // Where the taps of each pixel lie in `sums_`.
  std::vector<Extent> columns_;
  // For each column, as many as any has: those beyond its own are zeros.
  int32_t max_taps_ = 0;
  std::vector<float> weights_;
  // A row, after the pass down the columns and after that along it.
  std::vector<float> sums_;
  std::vector<float> results_;
};

}  // namespace

std::unique_ptr<Reframer> MakeBilinearResizer(const WindowPixels& source,
                                              DType dtype, int64_t channels,
                                              const Framing& framing) {
  return ForInterpolated(dtype, [&]<typename T>(T) {
    return std::make_unique<BilinearResizer<T>>(source, channels, framing);
  });
}

}  // namespace mirrorfeed::internal
