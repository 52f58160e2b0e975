#include "kernels/interface/reframe.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <type_traits>

#include "kernels/interface/gather.h"
#include "kernels/interface/resident_gather.h"
#include "kernels/interface/simd.h"

namespace mirrorfeed::internal {
namespace {

// A pixel's channels are summed together, as many as fit.
constexpr int64_t kChannelLanes = 4;
using ChannelLanes [[gnu::vector_size(kChannelLanes * sizeof(float)),
                     gnu::aligned(alignof(float)), gnu::may_alias]] = float;

// Adds `kRows` weighted rows to `sums`, or with `kIsFirst` starts them.
template <bool kIsFirst, int kRows, typename T>
void AddRows(Pixels rows, const Taps& taps, int32_t first_tap, int64_t count,
             float* __restrict sums) {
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
void SumRows(Pixels rows, const Taps& taps, int64_t count, float* sums) {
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

}  // namespace

Reframer::Reframer(Pixels source, DType dtype, int64_t channels,
                   const Framing& framing)
    : dtype_(dtype),
      channels_(channels),
      framing_(framing),
      source_columns_(framing.x.Source()),
      source_{source.data + source_columns_.start * channels * DTypeSize(dtype),
              source.pitch} {
  if (!framing.resamples()) return;
  const AxisFraming& x = framing.x;
  std::vector<Taps> all_taps;
  for (int32_t i = 0; i < x.size(); ++i) {
    const Extent pixels = all_taps.emplace_back(x.TapsOf(i)).pixels();
    columns_.push_back(
        {x.window.start + pixels.start - source_columns_.start, pixels.length});
    max_taps_ = std::max(max_taps_, pixels.length);
  }
  weights_.resize(columns_.size() * max_taps_);
  for (size_t i = 0; i < columns_.size(); ++i) {
    for (int32_t tap = 0; tap < columns_[i].length; ++tap) {
      weights_[i * max_taps_ + tap] = all_taps[i].Weight(tap);
    }
  }
  sums_.resize((source_columns_.length + max_taps_) * channels + kChannelLanes);
  results_.resize(x.size() * channels + kChannelLanes);
}

const std::byte* Reframer::Row(int32_t y, std::byte* room) {
  if (!framing_.resamples()) {
    const std::byte* const row =
        source_.data +
        (framing_.y.window.start + framing_.y.TapsOf(y).pixels().start) *
            source_.pitch;
    if (!framing_.x.mirrored) return row;
    const int64_t width = framing_.x.size();
    const int64_t pixel_bytes = channels_ * DTypeSize(dtype_);
    GatherStrided(row + (width - 1) * pixel_bytes, std::array{width},
                  std::array{-pixel_bytes}, pixel_bytes, room);
  } else if (dtype_ == DType::kUInt8) {
    Resample(y, reinterpret_cast<uint8_t*>(room));
  } else if (dtype_ == DType::kUInt16) {
    Resample(y, reinterpret_cast<uint16_t*>(room));
  } else {
    Resample(y, reinterpret_cast<float*>(room));
  }
  return room;
}

template <typename T>
void Reframer::Resample(int32_t y, T* out) {
  const Taps taps = framing_.y.TapsOf(y);
  const Pixels rows = {
      source_.data +
          (framing_.y.window.start + taps.pixels().start) * source_.pitch,
      source_.pitch};
  RunVectorized([rows, taps, out, this,
                 source_values = source_columns_.length * channels_,
                 sums = sums_.data(), results = results_.data()] {
    SumRows<T>(rows, taps, source_values, sums);
    const ColumnSums along = {columns_, weights_.data(), max_taps_, channels_};
    // A zero weight would turn an infinite neighbour into NaN.
    along.Sum(sums, /*may_pad=*/std::is_integral_v<T>, results);
    const int64_t count = std::ssize(along.columns) * along.channels;
    T* __restrict to = out;
    for (int64_t i = 0; i < count; ++i) {
      if constexpr (std::is_integral_v<T>) {
        to[i] = RoundSum<T>(results[i]);
      } else {
        to[i] = results[i];
      }
    }
  });
}

void SplitChannels(const std::byte* pixels, int64_t count, int64_t channels,
                   int64_t value_bytes, int64_t plane_values, std::byte* out) {
  if (channels != 3 || value_bytes > 4) {
    for (int64_t channel = 0; channel < channels; ++channel) {
      GatherStrided(pixels + channel * value_bytes, std::array{count},
                    std::array{channels * value_bytes}, value_bytes,
                    out + channel * plane_values * value_bytes);
    }
    return;
  }
  VisitWord(static_cast<int>(value_bytes), [=]<typename Word>(Word) {
    RunVectorized([=] {
      const Word* __restrict from = reinterpret_cast<const Word*>(pixels);
      Word* __restrict red = reinterpret_cast<Word*>(out);
      Word* __restrict green = red + plane_values;
      Word* __restrict blue = green + plane_values;
      for (int64_t i = 0; i < count; ++i) {
        red[i] = from[3 * i];
        green[i] = from[3 * i + 1];
        blue[i] = from[3 * i + 2];
      }
    });
  });
}

void LookUpLevels(const std::byte* pixels, int64_t count, int64_t channels,
                  const std::byte* levels, int64_t value_bytes,
                  int64_t plane_values, std::byte* out) {
  VisitWord(static_cast<int>(value_bytes), [=]<typename Word>(Word) {
    const auto* __restrict from = reinterpret_cast<const uint8_t*>(pixels);
    const auto* __restrict table = reinterpret_cast<const Word*>(levels);
    auto* __restrict to = reinterpret_cast<Word*>(out);
    const auto look_up = [=](auto planes) {
      const int64_t pixel_step = plane_values > 0 ? 1 : planes;
      const int64_t channel_step = std::max<int64_t>(plane_values, 1);
      for (int64_t i = 0; i < count; ++i) {
        for (int64_t c = 0; c < planes; ++c) {
          to[i * pixel_step + c * channel_step] =
              table[from[i * planes + c] * planes + c];
        }
      }
    };
    if (channels == 3) return look_up(std::integral_constant<int64_t, 3>());
    look_up(channels);
  });
}

}  // namespace mirrorfeed::internal
