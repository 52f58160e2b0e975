#include "kernels/src/reframe.h"

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <type_traits>

#include "kernels/src/gather.h"
#include "kernels/src/resident_gather.h"
#include "kernels/src/simd.h"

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
  columns_.reserve(x.size());
  for (int32_t i = 0; i < x.size(); ++i) {
    const Taps taps = x.TapsOf(i);
    const Extent pixels = taps.pixels();
    columns_.push_back(
        {x.window.start + pixels.start - source_columns_.start, pixels.length});
    for (int32_t tap = 0; tap < pixels.length; ++tap)
      weights_.push_back(taps.Weight(tap));
  }
  sums_.resize(source_columns_.length * channels + kChannelLanes);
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
  RunVectorized([rows, taps, out, channels = channels_,
                 source_values = source_columns_.length * channels_,
                 columns = std::span(columns_), all_weights = weights_.data(),
                 sums = sums_.data(), results = results_.data()] {
    SumRows<T>(rows, taps, source_values, sums);
    // Lanes past a pixel's last channel are written over by the next pixel.
    const float* weights = all_weights;
    float* result = results;
    for (const Column column : columns) {
      for (int64_t lane = 0; lane < channels; lane += kChannelLanes) {
        const float* pixel = sums + column.first * channels + lane;
        ChannelLanes sum =
            weights[0] * *reinterpret_cast<const ChannelLanes*>(pixel);
        for (int32_t tap = 1; tap < column.taps; ++tap) {
          pixel += channels;
          sum += weights[tap] * *reinterpret_cast<const ChannelLanes*>(pixel);
        }
        *reinterpret_cast<ChannelLanes*>(result + lane) = sum;
      }
      weights += column.taps;
      result += channels;
    }
    T* __restrict to = out;
    for (int64_t i = 0; i < result - results; ++i) {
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

}  // namespace mirrorfeed::internal
