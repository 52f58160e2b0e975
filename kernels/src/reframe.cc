#include "kernels/interface/reframe.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <type_traits>
#include <vector>

#include "kernels/interface/gather.h"
#include "kernels/interface/resident_gather.h"
#include "kernels/interface/simd.h"
#include "kernels/src/pixel_copies.h"
#include "kernels/src/resizers.h"

namespace mirrorfeed::internal {
namespace {

class Cropper final : public Reframer {
 public:
  Cropper(const WindowPixels& source, const Framing& framing)
      : source_(source), framing_(framing) {}

  const std::byte* Row(int32_t y, std::byte* out) override {
    const std::byte* const first =
        source_.At(framing_.y.PlaceOf(y), framing_.x.PlaceOf(0));
    if (!framing_.x.mirrored) return first;
    GatherStrided(first, std::array<int64_t, 1>{framing_.x.size()},
                  std::array{-source_.pixel_bytes}, source_.pixel_bytes, out);
    return out;
  }

 private:
  const WindowPixels source_;
  const Framing framing_;
};

class NearestResizer final : public Reframer {
 public:
  NearestResizer(const WindowPixels& source, const Framing& framing)
      : source_(source),
        rows_(SourcesOf(framing.y)),
        columns_(SourcesOf(framing.x)) {}

  const std::byte* Row(int32_t y, std::byte* out) override {
    WithPixelBytes(source_.pixel_bytes, [&](auto bytes) {
      const int32_t first = columns_[0];
      const std::byte* const row = source_.At(rows_[y], first);
      std::byte* to = out;
      for (const int32_t x : columns_) {
        std::memcpy(to, row + (x - first) * bytes, bytes);
        to += bytes;
      }
    });
    return out;
  }

 private:
  static std::vector<int32_t> SourcesOf(const AxisFraming& axis) {
    NearestPixels pixels(axis.window.length, axis.scaled, axis.kept.start);
    std::vector<int32_t> sources(axis.size());
    for (int32_t& source : sources) source = pixels.Next();
    if (axis.mirrored) std::ranges::reverse(sources);
    return sources;
  }

  const WindowPixels source_;
  const std::vector<int32_t> rows_;
  const std::vector<int32_t> columns_;
};

}  // namespace

int64_t Reframer::RoomBytes(DType dtype, int64_t channels,
                            const Framing& framing) {
  return framing.filter() == Filter::kCubic
             ? BicubicRoomBytes(channels * DTypeSize(dtype), framing)
             : 0;
}

std::unique_ptr<Reframer> Reframer::Make(Pixels source, DType dtype,
                                         int64_t channels,
                                         const Framing& framing,
                                         std::byte* room) {
  const int64_t pixel_bytes = channels * DTypeSize(dtype);
  const WindowPixels window = {source,
                               framing.y.window.start * source.pitch +
                                   framing.x.window.start * pixel_bytes,
                               pixel_bytes};
  if (!framing.resamples()) return std::make_unique<Cropper>(window, framing);
  if (framing.filter() == Filter::kNearest)
    return std::make_unique<NearestResizer>(window, framing);
  return framing.filter() == Filter::kCubic
             ? MakeBicubicResizer(window, dtype, channels, framing, room)
             : MakeBilinearResizer(window, dtype, channels, framing);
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
