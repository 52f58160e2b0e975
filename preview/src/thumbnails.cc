#include "preview/src/thumbnails.h"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <span>

#include "base/interface/arithmetic.h"
#include "kernels/interface/pixels.h"

namespace mirrorfeed::internal {
namespace {

constexpr int64_t kLongestSide = 256;
constexpr int64_t kEnlargedSide = 64;
constexpr Rgb kNotFinite = {255, 0, 255};

// The pixels along one axis that a pixel of the thumbnail stands for.
struct Cover {
  Cover(int64_t position, int64_t thumbnail_length, int64_t length)
      : first(position * length / thumbnail_length),
        end(std::max((position + 1) * length / thumbnail_length, first + 1)) {}

  int64_t first;
  int64_t end;
};

double MeanOf(const float* values, const BatchLayout& layout, int64_t channel,
              Cover rows, Cover columns) {
  const auto [height, width] = layout.size;
  const float* const plane =
      values + (layout.channels_first ? channel * height * width : channel);
  const int64_t stride = layout.channels_first ? 1 : layout.channels;
  double sum = 0;
  for (int64_t y = rows.first; y < rows.end; ++y) {
    for (int64_t x = columns.first; x < columns.end; ++x)
      sum += plane[(y * width + x) * stride];
  }
  return sum / static_cast<double>((rows.end - rows.first) *
                                   (columns.end - columns.first));
}

Rgb ColorOf(const float* values, const BatchLayout& layout, ValueRange range,
            Cover rows, Cover columns) {
  Rgb colour = {};
  for (int64_t k = 0; k < std::ssize(colour); ++k) {
    const double mean =
        MeanOf(values, layout, k % layout.channels, rows, columns);
    if (!std::isfinite(mean)) return kNotFinite;
    const double level = range.most > range.least
                             ? (mean - range.least) / (range.most - range.least)
                             : 0.5;
    colour[k] = static_cast<uint8_t>(std::lround(255 * level));
  }
  return colour;
}

}  // namespace

std::optional<BatchLayout> BatchLayout::Of(const TensorView& batch) {
  const Shape& shape = batch.shape();
  if (batch.dtype() >= DType::kComplex64 || shape.size() < 3 ||
      shape.size() > 4 || shape.Row().value_count() == 0)
    return std::nullopt;
  if (shape.size() == 3) {
    // One image that was never batched would look like many narrow ones.
    if (IsChannelCount(shape[2])) return std::nullopt;
    return BatchLayout{.size = {shape[1], shape[2]}};
  }
  if (IsChannelCount(shape[3]))
    return BatchLayout{{shape[1], shape[2]}, shape[3], false};
  if (IsChannelCount(shape[1]))
    return BatchLayout{{shape[2], shape[3]}, shape[1], true};
  return std::nullopt;
}

ImageSize BatchLayout::thumbnail_size() const {
  const int64_t longer = std::max(size.height, size.width);
  const int64_t shrink = CeilDivide(longer, kLongestSide);
  const int64_t zoom = std::max<int64_t>(kEnlargedSide / longer, 1);
  return {CeilDivide(size.height, shrink) * zoom,
          CeilDivide(size.width, shrink) * zoom};
}

void ValueRange::Include(const Tensor& image) {
  for (const double value : image.values<float>()) {
    if (!std::isfinite(value)) continue;
    least = std::min(least, value);
    most = std::max(most, value);
  }
}

absl::StatusOr<Tensor> ImageOf(const Tensor& batch, int64_t row) {
  const int64_t bytes = batch.byte_size() / batch.shape()[0];
  return Tensor::Wrap(batch.dtype(), batch.shape().Row(),
                      std::span(batch.bytes() + row * bytes, bytes), nullptr)
      .Cast(DType::kFloat32);
}

Picture Thumbnail(const Tensor& image, const BatchLayout& layout,
                  ValueRange range) {
  const float* const values = image.data<float>();
  Picture picture = {.size = layout.thumbnail_size()};
  const auto [height, width] = picture.size;
  for (int64_t y = 0; y < height; ++y) {
    for (int64_t x = 0; x < width; ++x) {
      picture.pixels.push_back(ColorOf(values, layout, range,
                                       {y, height, layout.size.height},
                                       {x, width, layout.size.width}));
    }
  }
  return picture;
}

}  // namespace mirrorfeed::internal
