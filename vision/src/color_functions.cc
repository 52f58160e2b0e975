// The functions that jitter, grey and blur an image.

#include <array>
#include <cstdint>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "base/interface/errors.h"
#include "kernels/interface/blur.h"
#include "kernels/interface/color.h"
#include "mirrorfeed/augmentation.h"
#include "mirrorfeed/status_macros.h"
#include "vision/src/distributions.h"
#include "vision/src/image_step.h"

namespace mirrorfeed {
namespace internal {
namespace {

// Far beyond any use, and safe for float32.
constexpr double kMaxFactor = 1000;
constexpr int64_t kMaxKernelSide = 1001;

struct Jitter {
  const char* name;
  void (*adjust)(ByteImage, float);
  std::array<double, 2> range;
  std::array<double, 2> bounds = {0, kMaxFactor};
  double neutral = 1;
};

absl::Status MakeGray(LazyImage& image, int64_t channels) {
  if (image.channels() == 1 && channels == 1) return absl::OkStatus();
  MF_ASSIGN_OR_RETURN(const auto images, image.Replace(channels));
  ToGrayscale(images.before, images.after);
  return absl::OkStatus();
}

}  // namespace
}  // namespace internal

namespace fn {

using internal::AnnotatedImage;
using internal::Concat;
using internal::InvalidArgument;
using internal::Seed;

Function ColorJitter(const ColorJitterOptions& options) {
  const std::array<internal::Jitter, 4> all = {
      {{"brightness", internal::AdjustBrightness, options.brightness},
       {"contrast", internal::AdjustContrast, options.contrast},
       {"saturation", internal::AdjustSaturation, options.saturation},
       {"hue", internal::ShiftHue, options.hue, {-0.5, 0.5}, 0}}};
  absl::Status mistake = internal::CheckProbability(options.probability);
  std::string constants = internal::ProbabilityText(options.probability);
  for (const internal::Jitter& jitter : all) {
    mistake.Update(
        internal::CheckRange(jitter.name, jitter.range, jitter.bounds));
    constants +=
        Concat(", ", jitter.name, " ", internal::RangeText(jitter.range));
  }
  const auto apply = [all, probability = options.probability](
                         AnnotatedImage& image, Random& random) {
    if (!internal::DrawChance(random, probability)) return absl::OkStatus();
    MF_ASSIGN_OR_RETURN(const internal::ByteImage pixels, image.image().Edit());
    auto order = all;
    for (int64_t left = std::ssize(order); left > 0; --left) {
      internal::Jitter& jitter = order[left - 1];
      std::swap(jitter, order[internal::DrawUpTo(random, left - 1)]);
      const double factor = internal::DrawUniform(random, jitter.range);
      if (factor != jitter.neutral)
        jitter.adjust(pixels, static_cast<float>(factor));
    }
    return absl::OkStatus();
  };
  return internal::RandomImageFunction({.name = "color_jitter",
                                        .constants = std::move(constants),
                                        .mistake = std::move(mistake),
                                        .infer = internal::CheckHasColors,
                                        .apply = apply},
                                       Seed(options.seed));
}

Function Grayscale(int64_t num_output_channels) {
  const int64_t channels = num_output_channels;
  const auto infer = [channels](internal::ImageType& type) {
    if (channels != 1 && channels != 3)
      return InvalidArgument("num_output_channels must be 1 or 3, got ",
                             channels);
    MF_RETURN_IF_ERROR(internal::CheckHasColors(type));
    type.channels = channels;
    return absl::OkStatus();
  };
  return internal::FixedImageFunction(
      {.name = channels == 1 ? "grayscale"
                             : Concat("grayscale in ", channels, " channels"),
       .infer = infer,
       .apply = [channels](AnnotatedImage& image, Random& /*random*/) {
         return internal::MakeGray(image.image(), channels);
       }});
}

Function RandomGrayscale(const RandomGrayscaleOptions& options) {
  const auto apply = [probability = options.probability](AnnotatedImage& image,
                                                         Random& random) {
    if (!internal::DrawChance(random, probability)) return absl::OkStatus();
    return internal::MakeGray(image.image(), image.image().channels());
  };
  return internal::RandomImageFunction(
      {.name = "random_grayscale",
       .constants = internal::ProbabilityText(options.probability),
       .mistake = internal::CheckProbability(options.probability),
       .infer = internal::CheckHasColors,
       .apply = apply},
      Seed(options.seed));
}

Function GaussianBlur(ImageSize kernel_size,
                      const GaussianBlurOptions& options) {
  absl::Status mistake = internal::CheckProbability(options.probability);
  mistake.Update(
      internal::CheckRange("sigma", options.sigma,
                           {1 / internal::kMaxFactor, internal::kMaxFactor}));
  for (const int64_t side : {kernel_size.height, kernel_size.width}) {
    if (side % 2 != 1 || side > internal::kMaxKernelSide)
      mistake.Update(InvalidArgument("kernel_size must be odd, and from 1 to ",
                                     internal::kMaxKernelSide, ", got ", side));
  }
  const auto apply = [=](AnnotatedImage& image, Random& random) {
    if (!internal::DrawChance(random, options.probability))
      return absl::OkStatus();
    MF_ASSIGN_OR_RETURN(const auto images,
                        image.image().Replace(image.image().channels()));
    internal::BlurGaussian(images.before, kernel_size.height, kernel_size.width,
                           internal::DrawUniform(random, options.sigma),
                           images.after.values);
    return absl::OkStatus();
  };
  return internal::RandomImageFunction(
      {.name = "gaussian_blur of " + internal::SizeText(kernel_size),
       .constants = Concat(internal::ProbabilityText(options.probability),
                           ", sigma ", internal::RangeText(options.sigma)),
       .mistake = std::move(mistake),
       .infer = internal::CheckHasColors,
       .apply = apply},
      Seed(options.seed));
}

}  // namespace fn
}  // namespace mirrorfeed
