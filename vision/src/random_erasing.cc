#include <cmath>
#include <cstdint>
#include <utility>

#include "absl/status/status.h"
#include "base/interface/errors.h"
#include "kernels/interface/numeric.h"
#include "mirrorfeed/augmentation.h"
#include "runtime/interface/functions/number.h"
#include "vision/src/distributions.h"
#include "vision/src/image_step.h"

namespace mirrorfeed {
namespace internal {
namespace {

// It is empty if none of ten fits.
Rectangle DrawErasedPart(const fn::RandomErasingOptions& options,
                         ImageSize whole, Random& random) {
  constexpr int kAttempts = 10;
  const auto height = static_cast<double>(whole.height);
  const auto width = static_cast<double>(whole.width);
  const auto place = [&random](double length, double all) {
    return Extent{static_cast<int32_t>(
                      DrawUpTo(random, static_cast<int64_t>(all - length))),
                  static_cast<int32_t>(length)};
  };
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    const double area = height * width * DrawUniform(random, options.scale);
    const double ratio = DrawLogUniform(random, options.ratio);
    const double rows = std::nearbyint(std::sqrt(area * ratio));
    const double columns = std::nearbyint(std::sqrt(area / ratio));
    if (rows < height && columns < width)
      return {place(rows, height), place(columns, width)};
  }
  return {};
}

absl::Status CheckCanErase(const fn::RandomErasingOptions& options,
                           const ImageType& type) {
  if (options.random_values && !IsFloat(type.dtype))
    return InvalidArgument("random values need floats, and the image is ",
                           type.dtype, "; put it after normalize");
  if (!IsFloat(type.dtype) && !IsInteger(type.dtype))
    return InvalidArgument("it takes real numbers, and the image is ",
                           type.dtype);
  if (std::ssize(options.value) > Erasure::kGroup)
    return InvalidArgument("value takes at most ", Erasure::kGroup, " numbers");
  return CheckFill("value", options.value, type);
}

}  // namespace
}  // namespace internal

Function fn::RandomErasing(const RandomErasingOptions& options) {
  absl::Status mistake = internal::CheckProbability(options.probability);
  mistake.Update(internal::CheckRange("scale", options.scale, {0, 1}));
  mistake.Update(internal::CheckScaleAndRatio(options.scale, options.ratio));
  const auto apply = [options](internal::AnnotatedImage& image,
                               Random& random) {
    if (!internal::DrawChance(random, options.probability))
      return absl::OkStatus();
    internal::Erasure& erasure = image.erasure;
    erasure.part = internal::DrawErasedPart(options, image.size(), random);
    erasure.is_noise = options.random_values;
    erasure.key = random();
    for (int c = 0; c < internal::Erasure::kGroup; ++c)
      erasure.constants[c] =
          static_cast<float>(options.value[c % options.value.size()]);
    return absl::OkStatus();
  };
  return internal::RandomImageFunction(
      {.name = "random_erasing",
       .constants = internal::Concat(
           internal::ProbabilityText(options.probability), ", scale ",
           internal::RangeText(options.scale), ", ratio ",
           internal::RangeText(options.ratio), ", value ",
           options.random_values ? "random"
                                 : internal::NumbersText(options.value)),
       .mistake = std::move(mistake),
       .layout = options.layout,
       .erases = true,
       .infer =
           [options](internal::ImageType& type) {
             return internal::CheckCanErase(options, type);
           },
       .apply = apply},
      internal::Seed(options.seed));
}

}  // namespace mirrorfeed
