// The kernel that finishes uint8 images on a GPU: it crops, resizes, flips,
// normalises, erases and mixes them. This header holds all of its logic.

#ifndef MIRRORFEED_KERNELS_IMAGE_BATCH_H_
#define MIRRORFEED_KERNELS_IMAGE_BATCH_H_

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "kernels/interface/erasure.h"
#include "kernels/interface/framing.h"
#include "kernels/interface/mixing.h"
#include "kernels/interface/resident_gather.h"

namespace mirrorfeed::internal {

// One uint8 image on the device, and what becomes of it alone.
struct ImageSource {
  Pixels pixels;
  Framing framing;
  Erasure erasure;
};

// One result.
struct ImagePiece {
  // It has no pixels in a row that only pads a batch, whose result is zeros.
  ImageSource own;
  // Only if `mixing` has one.
  ImageSource partner;
  Mixing mixing;
  std::byte* out = nullptr;
};

// One launch: sources of any sizes, to results of one. All pointers are the
// device's.
struct ImageBatch {
  static constexpr int kMaxChannels = Erasure::kGroup;

  // Only results of these dtypes can be erased and mixed.
  static constexpr bool CanCompute(DType dtype) {
    return IsFloat(dtype) && dtype != DType::kFloat64;
  }

  const ImagePiece* pieces = nullptr;
  int64_t piece_count = 0;
  PixelGrid grid;
  // What becomes of each of the 256 levels, by level and then channel. It
  // stands for any functions on values.
  const std::byte* levels = nullptr;
  DType dtype = DType::kUInt8;
  int value_bytes = 0;
};

namespace image_batch_detail {

// A fixed count keeps a pixel's values in a GPU's registers.
template <typename T>
using Pixel = T[ImageBatch::kMaxChannels];

template <typename Visitor>
MF_HOST_DEVICE void ForEachChannel(int64_t channels, Visitor visit) {
  for (int c = 0; c < ImageBatch::kMaxChannels; ++c) {
    if (c < channels) visit(c);
  }
}

// Places count from the window's start.
MF_HOST_DEVICE inline const uint8_t* PixelOf(const ImageSource& source,
                                             int64_t channels, int32_t y,
                                             int32_t x) {
  return reinterpret_cast<const uint8_t*>(source.pixels.data) +
         (source.framing.y.window.start + y) * source.pixels.pitch +
         (source.framing.x.window.start + x) * channels;
}

MF_HOST_DEVICE inline void SampleBilinear(const ImageSource& source,
                                          int64_t channels, int32_t y,
                                          int32_t x, Pixel<int>& levels) {
  const TriangleTaps down = source.framing.y.TriangleOf(y);
  const TriangleTaps along = source.framing.x.TriangleOf(x);
  Pixel<float> sums = {};
  for (int32_t j = 0; j < along.pixels().length; ++j) {
    Pixel<float> column = {};
    for (int32_t i = 0; i < down.pixels().length; ++i) {
      const uint8_t* const pixel = PixelOf(
          source, channels, down.pixels().start + i, along.pixels().start + j);
      const float weight = down.Weight(i);
      ForEachChannel(channels, [&](int c) {
        column[c] += weight * static_cast<float>(pixel[c]);
      });
    }
    const float weight = along.Weight(j);
    ForEachChannel(channels, [&](int c) { sums[c] += weight * column[c]; });
  }
  ForEachChannel(channels,
                 [&](int c) { levels[c] = RoundSum<uint8_t>(sums[c]); });
}

MF_HOST_DEVICE inline void SampleBicubic(const ImageSource& source,
                                         int64_t channels, int32_t y, int32_t x,
                                         Pixel<int>& levels) {
  const CubicTaps down = source.framing.y.CubicOf(y);
  const CubicTaps along = source.framing.x.CubicOf(x);
  Pixel<int32_t> sums = {};
  for (int32_t i = 0; i < down.pixels().length; ++i) {
    Pixel<int32_t> row = {};
    for (int32_t j = 0; j < along.pixels().length; ++j) {
      const uint8_t* const pixel = PixelOf(
          source, channels, down.pixels().start + i, along.pixels().start + j);
      const int32_t weight = along.FixedWeight(j);
      ForEachChannel(channels, [&](int c) { row[c] += weight * pixel[c]; });
    }
    const int32_t weight = down.FixedWeight(i);
    ForEachChannel(channels, [&](int c) {
      sums[c] += weight * CubicTaps::LevelOf(row[c] + CubicTaps::kHalf);
    });
  }
  ForEachChannel(channels, [&](int c) {
    levels[c] = CubicTaps::LevelOf(sums[c] + CubicTaps::kHalf);
  });
}

// A pixel of one source, with all that does not depend on the result's dtype.
struct FramedPixel {
  MF_HOST_DEVICE void Read(const ImageSource& source, int64_t channels,
                           int32_t y, int32_t x) {
    const Framing& framing = source.framing;
    is_erased = source.erasure.part.Contains(y, x);
    if (is_erased) return source.erasure.ValuesAt(y, x, 0, erased);
    if (framing.filter() == Filter::kTriangle)
      return SampleBilinear(source, channels, y, x, levels);
    if (framing.filter() == Filter::kCubic)
      return SampleBicubic(source, channels, y, x, levels);
    const uint8_t* const pixel = PixelOf(
        source, channels, framing.y.NearestOf(y), framing.x.NearestOf(x));
    ForEachChannel(channels, [&](int c) { levels[c] = pixel[c]; });
  }

  template <typename T>
  MF_HOST_DEVICE T LookUp(const ImageBatch& batch, int c) const {
    return reinterpret_cast<const T*>(
        batch.levels)[levels[c] * batch.grid.channels + c];
  }
  template <typename T>
  MF_HOST_DEVICE T Value(const ImageBatch& batch, int c) const {
    return is_erased ? Convert<T>(erased[c]) : LookUp<T>(batch, c);
  }

  Pixel<int> levels = {};
  bool is_erased = false;
  Pixel<float> erased = {};
};

}  // namespace image_batch_detail

// Writes one pixel of a piece's result.
MF_HOST_DEVICE inline void MakePixel(const ImageBatch& batch,
                                     const ImagePiece& piece, int32_t y,
                                     int32_t x) {
  using image_batch_detail::ForEachChannel;
  const int64_t channels = batch.grid.channels;
  const Mixing& mixing = piece.mixing;
  const bool is_padding = piece.own.pixels.data == nullptr;
  image_batch_detail::FramedPixel first;
  image_batch_detail::FramedPixel second;
  if (!is_padding)
    first.Read(mixing.patch.Contains(y, x) ? piece.partner : piece.own,
               channels, y, x);
  if (mixing.blends()) second.Read(piece.partner, channels, y, x);

  const auto write = [&]<typename T>(T) {
    ForEachChannel(channels, [&](int c) {
      T& out = reinterpret_cast<T*>(piece.out)[batch.grid.IndexOf(y, x, c)];
      if (is_padding) {
        out = T{};
      } else if constexpr (std::is_same_v<T, float> || kIsHalf<T>) {
        const T value = first.Value<T>(batch, c);
        out = mixing.blends() ? mixing.Blend(value, second.Value<T>(batch, c))
                              : value;
      } else {
        out = first.LookUp<T>(batch, c);
      }
    });
  };
  if (batch.dtype == DType::kFloat32) return write(float{});
  if (batch.dtype == DType::kFloat16) return write(Float16{});
  if (batch.dtype == DType::kBFloat16) return write(BFloat16{});
  VisitWord(batch.value_bytes, write);
}

// As LaunchResidentGather. There are at most 65,535 pieces.
int LaunchImageBatch(const ImageBatch& batch, CUstream_st* stream);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_KERNELS_IMAGE_BATCH_H_
