#include "kernels/interface/color.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <numeric>

#include "kernels/interface/simd.h"

namespace mirrorfeed::internal {
namespace {

constexpr int kLevels = 256;
using Histogram = std::array<int64_t, kLevels>;
using LevelTable = std::array<uint8_t, kLevels>;

uint8_t Truncated(float level) {
  const float low = level > 0 ? level : 0;
  return static_cast<uint8_t>(static_cast<int32_t>(low < 255 ? low : 255));
}

int32_t GrayOf(const uint8_t* rgb) {
  return static_cast<int32_t>(0.2989F * static_cast<float>(rgb[0]) +
                              0.587F * static_cast<float>(rgb[1]) +
                              0.114F * static_cast<float>(rgb[2]));
}

template <typename Change>
void ChangeValues(ByteImage image, Change change) {
  RunWidest([values = image.values, count = image.grid.value_count(), change] {
    for (int64_t i = 0; i < count; ++i) values[i] = change(values[i]);
  });
}

// A grey image stays as it is.
template <typename Change>
void ChangeRgb(ByteImage image, Change change) {
  if (image.grid.channels != 3) return;
  RunWidest([values = image.values, count = image.grid.pixel_count(), change] {
    for (int64_t i = 0; i < count; ++i) change(values + 3 * i);
  });
}

// factor × level + offset.
void ScaleLevels(ByteImage image, float factor, float offset) {
  ChangeValues(image, [=](uint8_t level) {
    return Truncated(static_cast<float>(level) * factor + offset);
  });
}

// As Pillow does, it leaves the highest level out of the count.
LevelTable EqualizedLevels(const Histogram& counts) {
  int highest = kLevels - 1;
  while (counts[highest] == 0) --highest;
  const int64_t step =
      std::reduce(counts.begin(), counts.begin() + highest) / 255;
  LevelTable table;
  std::iota(table.begin(), table.end(), 0);
  int64_t below = 0;
  for (int level = 0; level < kLevels && step > 0; below += counts[level++])
    table[level] =
        static_cast<uint8_t>(std::min<int64_t>((below + step / 2) / step, 255));
  return table;
}

template <int kChannels>
void EqualizeChannels(uint8_t* values, int64_t count) {
  std::array<Histogram, kChannels> histograms = {};
  for (int64_t i = 0; i < count; i += kChannels) {
    for (int c = 0; c < kChannels; ++c) ++histograms[c][values[i + c]];
  }
  std::array<LevelTable, kChannels> tables;
  std::ranges::transform(histograms, tables.begin(), EqualizedLevels);
  for (int64_t i = 0; i < count; i += kChannels) {
    for (int c = 0; c < kChannels; ++c)
      values[i + c] = tables[c][values[i + c]];
  }
}

// Each of so many lanes has values of one channel only.
constexpr int64_t kLanes = 192;

// Calls `visit(value, lane)` for each.
template <typename Visitor>
void VisitLanes(ByteImage image, Visitor visit) {
  RunWidest([=, count = image.grid.value_count()] {
    for (int64_t start = 0; start < count; start += kLanes) {
      uint8_t* const values = image.values + start;
      const int64_t lanes = std::min(kLanes, count - start);
      for (int64_t lane = 0; lane < lanes; ++lane) visit(values[lane], lane);
    }
  });
}

}  // namespace

void AdjustBrightness(ByteImage image, float factor) {
  ScaleLevels(image, factor, 0);
}

void AdjustContrast(ByteImage image, float factor) {
  const int64_t count = image.grid.pixel_count();
  int64_t total = 0;
  RunWidest([&total, count, values = image.values,
             is_gray = image.grid.channels == 1] {
    int64_t sum = is_gray ? std::reduce(values, values + count, int64_t{0}) : 0;
    for (int64_t i = 0; i < (is_gray ? 0 : count); ++i)
      sum += GrayOf(values + 3 * i);
    total = sum;
  });
  const auto mean = static_cast<float>(static_cast<double>(total) /
                                       static_cast<double>(count));
  ScaleLevels(image, factor, (1 - factor) * mean);
}

void AdjustSaturation(ByteImage image, float factor) {
  ChangeRgb(image, [factor](uint8_t* rgb) {
    const float offset = (1 - factor) * static_cast<float>(GrayOf(rgb));
    for (int c = 0; c < 3; ++c)
      rgb[c] = Truncated(static_cast<float>(rgb[c]) * factor + offset);
  });
}

// Moves each value from a blur of its 3 × 3 neighbours, in which it counts five
// times. Those on an edge stay.
void AdjustSharpness(ByteImage image, float factor, uint8_t* out) {
  const int64_t step = image.grid.channels;
  const int64_t pitch = image.grid.width * step;
  std::memcpy(out, image.values, image.grid.value_count());
  for (int64_t y = 1; y + 1 < image.grid.height; ++y) {
    RunWidest([=, row = image.values + y * pitch] {
      uint8_t* __restrict const to = out + y * pitch;
      const auto column = [=](int64_t i) {
        return row[i - pitch] + row[i] + row[i + pitch];
      };
      for (int64_t i = step; i < pitch - step; ++i) {
        const auto sum = static_cast<uint16_t>(
            column(i - step) + column(i) + column(i + step) + 4 * row[i] + 6);
        const int32_t blurred = sum / 13;
        to[i] = Truncated(static_cast<float>(row[i]) +
                          (1 - factor) * static_cast<float>(blurred - row[i]));
      }
    });
  }
}

// A pixel keeps its highest and lowest levels, so only its hue is worked out,
// in sixths of a turn.
void ShiftHue(ByteImage image, float turn) {
  const auto least = [](float a, float b) { return a < b ? a : b; };
  const auto most = [](float a, float b) { return a > b ? a : b; };
  ChangeRgb(image, [=, shift = 6 * turn + 6](uint8_t* rgb) {
    const auto red = static_cast<float>(rgb[0]);
    const auto green = static_cast<float>(rgb[1]);
    const auto blue = static_cast<float>(rgb[2]);
    const float high = most(red, most(green, blue));
    const float chroma = high - least(red, least(green, blue));
    const float lean = high == red     ? green - blue
                       : high == green ? blue - red
                                       : red - green;
    const float primary = high == red ? 0 : high == green ? 2 : 4;
    const float hue = primary + lean / most(chroma, 1) + shift;
    for (int c = 0; c < 3; ++c) {
      const float unwrapped = hue + static_cast<float>(5 - 2 * c);
      const float place =
          unwrapped -
          6 * static_cast<float>(static_cast<int32_t>(unwrapped * (1.0F / 6)));
      const float share = most(least(least(place, 4 - place), 1), 0);
      rgb[c] = Truncated((high - chroma * share) * (255.999F / 255));
    }
  });
}

void Posterize(ByteImage image, int bits) {
  ChangeValues(image,
               [mask = static_cast<uint8_t>(0xFF00 >> bits)](
                   uint8_t level) -> uint8_t { return level & mask; });
}

void Solarize(ByteImage image, int threshold) {
  ChangeValues(image, [threshold](uint8_t level) -> uint8_t {
    return level >= threshold ? 255 - level : level;
  });
}

void AutoContrast(ByteImage image) {
  std::array<uint8_t, kLanes> lows;
  std::array<uint8_t, kLanes> highs = {};
  lows.fill(255);
  VisitLanes(image, [low = lows.data(), high = highs.data()](uint8_t value,
                                                             int64_t lane) {
    low[lane] = std::min(low[lane], value);
    high[lane] = std::max(high[lane], value);
  });
  const int64_t channels = image.grid.channels;
  for (int64_t lane = kLanes - 1; lane >= channels; --lane) {
    lows[lane - channels] = std::min(lows[lane - channels], lows[lane]);
    highs[lane - channels] = std::max(highs[lane - channels], highs[lane]);
  }
  std::array<uint8_t, kLanes> offsets;
  std::array<float, kLanes> factors;
  for (int64_t lane = 0; lane < kLanes; ++lane) {
    const int range = highs[lane % channels] - lows[lane % channels];
    // So that the highest level is not rounded down.
    factors[lane] = range > 0 ? 255.001F / static_cast<float>(range) : 1;
    offsets[lane] = range > 0 ? lows[lane % channels] : 0;
  }
  VisitLanes(image, [offset = offsets.data(), factor = factors.data()](
                        uint8_t& value, int64_t lane) {
    value = static_cast<uint8_t>(static_cast<int32_t>(
        static_cast<float>(value - offset[lane]) * factor[lane]));
  });
}

void Equalize(ByteImage image) {
  (image.grid.channels == 3
       ? EqualizeChannels<3>
       : EqualizeChannels<1>)(image.values, image.grid.value_count());
}

void ToGrayscale(ByteImage image, ByteImage out) {
  const auto convert = [=](auto gray_at) {
    RunWidest([=, count = image.grid.pixel_count()] {
      uint8_t* __restrict const to = out.values;
      if (out.grid.channels == 1) {
        for (int64_t i = 0; i < count; ++i) to[i] = gray_at(i);
      } else {
        for (int64_t i = 0; i < count; ++i)
          to[3 * i] = to[3 * i + 1] = to[3 * i + 2] = gray_at(i);
      }
    });
  };
  const uint8_t* const from = image.values;
  if (image.grid.channels == 1)
    return convert([from](int64_t i) { return from[i]; });
  convert(
      [from](int64_t i) { return static_cast<uint8_t>(GrayOf(from + 3 * i)); });
}

}  // namespace mirrorfeed::internal
