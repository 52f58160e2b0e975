#include "bench/src/recipe_tally.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <stdexcept>
#include <string>

namespace mirrorfeed::bench {
namespace {

// bench/peers/recipe_tally.py has the same.
constexpr double kLevelTolerance = 0.01;
constexpr int64_t kFewestFilledPixels = 100;

void RequireFinite(std::span<const float> values) {
  if (!std::ranges::all_of(values, [](float x) { return std::isfinite(x); }))
    throw std::runtime_error("a value is not finite");
}

}  // namespace

void RecipeTally::Add(const Rows& rows) {
  const auto* const images = reinterpret_cast<const float*>(rows.values);
  for (int64_t i = 0; i < rows.count; ++i, ++rows_) {
    if (rows_ % batch_rows_ == 0) {
      batches_.emplace_back();
      across_.assign(kCropSide * kCropSide, 0);
      down_.assign(kCropSide * kCropSide, 0);
    }
    const std::span<const float> image(images + i * kCropValues, kCropValues);
    const std::span<const float> label(rows.soft_labels + i * kRecipeClasses,
                                       kRecipeClasses);
    RequireFinite(image);
    RequireFinite(label);
    Batch& batch = batches_.back();
    ++batch.rows;
    AddLevels(image, batch);
    AddEdges(image, batch);
    AddLabel(label, batch);
  }
}

void RecipeTally::AddLevels(std::span<const float> image, Batch& batch) {
  bool is_erased = false;
  int64_t black_pixels = 0;
  for (size_t pixel = 0; pixel < image.size(); pixel += 3) {
    bool is_black = true;
    for (size_t channel = 0; channel < 3; ++channel) {
      const double value = image[pixel + channel];
      const double level =
          value * kChannelDeviations[channel] + kChannelMeans[channel];
      is_erased = is_erased || level < -1 || level > 256;
      is_black = is_black && std::abs(level) < kLevelTolerance;
      if (std::abs(level - std::rint(level)) < kLevelTolerance) ++batch.whole;
      batch.mean += value;
      batch.square += value * value;
    }
    if (is_black) ++black_pixels;
  }
  if (is_erased) ++batch.erased;
  if (black_pixels >= kFewestFilledPixels) ++batch.filled;
}

void RecipeTally::AddEdges(std::span<const float> image, Batch& batch) {
  const auto green = [image](int64_t pixel) { return image[3 * pixel + 1]; };
  for (int64_t at = 0; at < kCropSide * kCropSide; ++at) {
    if (at % kCropSide > 0) across_[at] += std::abs(green(at) - green(at - 1));
    if (at >= kCropSide)
      down_[at] += std::abs(green(at) - green(at - kCropSide));
    batch.edge = std::max({batch.edge, across_[at], down_[at]});
  }
}

void RecipeTally::AddLabel(std::span<const float> label, Batch& batch) {
  double sum = 0;
  int64_t classes = 0;
  for (size_t i = 0; i < label.size(); ++i) {
    sum += label[i];
    class_weights_[i] += label[i];
    if (label[i] != 0) ++classes;
  }
  if (std::abs(sum - 1) >= 1e-4 || classes > 2 || std::ranges::min(label) < 0)
    ++batch.bad_labels;
  const auto heaviest = std::ranges::max_element(label);
  batch.lesser_weight = std::max(batch.lesser_weight, 1.0 - *heaviest);
  if (heaviest - label.begin() == rows_ / kFilesPerClass) ++rows_in_place_;
}

void RecipeTally::AddTo(Reply& reply) const {
  std::vector<std::string> batches;
  for (const Batch& batch : batches_) {
    const auto rows = static_cast<double>(batch.rows);
    const double values = rows * kCropValues;
    batches.push_back(Reply()
                          .Number("bad_labels", batch.bad_labels)
                          .Number("lesser_weight", batch.lesser_weight)
                          .Number("mean", batch.mean / values)
                          .Number("square", batch.square / values)
                          .Number("whole", batch.whole / values)
                          .Number("erased", batch.erased / rows)
                          .Number("filled", batch.filled / rows)
                          .Number("edge", batch.edge / rows)
                          .json());
  }
  reply.Number("rows_in_place", rows_in_place_)
      .List("class_weights", class_weights_)
      .List("batches", batches);
}

}  // namespace mirrorfeed::bench
