// RandAugment and TrivialAugment, which draw from the same 14 operations.

#include <cmath>
#include <cstdint>
#include <numbers>
#include <optional>
#include <string>

#include "absl/status/status.h"
#include "base/interface/errors.h"
#include "kernels/interface/color.h"
#include "mirrorfeed/augmentation.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/interface/functions/number.h"
#include "vision/src/distributions.h"
#include "vision/src/image_step.h"

namespace mirrorfeed {
namespace internal {
namespace {

constexpr int64_t kMaxOperations = 100;
constexpr int64_t kMaxMagnitudeBins = 10000;

// Draws go by these numbers.
enum class Operation : uint8_t {
  kIdentity,
  kShearX,
  kShearY,
  kTranslateX,
  kTranslateY,
  kRotate,
  kBrightness,
  kColor,
  kContrast,
  kSharpness,
  kPosterize,
  kSolarize,
  kAutoContrast,
  kEqualize,
};

// What the operations do at the highest magnitude.
struct Strengths {
  double shear;
  // In pixels, and as a part of the image's side.
  double shift;
  double shift_share;
  double degrees;
  // How far a factor lies from 1.
  double enhancement;
  double dropped_bits;
};

constexpr Strengths kRandAugment = {0.3, 0, 150.0 / 331, 30, 0.9, 4};
constexpr Strengths kTrivialAugment = {0.99, 32, 0, 135, 0.99, 6};

// Anticlockwise, about the centre.
Affine Rotation(double degrees, ImageSize size) {
  const double angle = degrees * std::numbers::pi / 180;
  Affine to_source = {.xx = std::cos(angle),
                      .xy = -std::sin(angle),
                      .yx = std::sin(angle),
                      .yy = std::cos(angle)};
  const double x = static_cast<double>(size.width) / 2;
  const double y = static_cast<double>(size.height) / 2;
  to_source.x0 = x - to_source.X(x, y);
  to_source.y0 = y - to_source.Y(x, y);
  return to_source;
}

struct AugmentPolicy {
  absl::Status operator()(AnnotatedImage& image, Random& random) const {
    for (int64_t i = 0; i < num_ops; ++i) {
      const auto operation = static_cast<Operation>(
          DrawUpTo(random, static_cast<int64_t>(Operation::kEqualize)));
      const int64_t bin = magnitude ? *magnitude : DrawUpTo(random, bins - 1);
      const double level =
          static_cast<double>(bin) / static_cast<double>(bins - 1);
      const double signed_level = DrawChance(random, 0.5) ? -level : level;
      if (operation == Operation::kIdentity) continue;
      MF_RETURN_IF_ERROR(operation <= Operation::kRotate
                             ? Move(operation, signed_level, image)
                             : Recolor(operation, signed_level, image.image()));
    }
    return absl::OkStatus();
  }

  absl::Status Move(Operation operation, double level,
                    AnnotatedImage& image) const {
    const ImageSize size = image.size();
    if (operation == Operation::kShearX)
      return image.Warp({.xy = level * strengths.shear}, interpolates, filling);
    if (operation == Operation::kShearY)
      return image.Warp({.yx = level * strengths.shear}, interpolates, filling);
    if (operation == Operation::kRotate)
      return image.Warp(Rotation(level * strengths.degrees, size), interpolates,
                        filling);
    Rectangle part = {{0, static_cast<int32_t>(size.height)},
                      {0, static_cast<int32_t>(size.width)}};
    Extent& axis =
        operation == Operation::kTranslateX ? part.columns : part.rows;
    axis.start = -static_cast<int32_t>(
        level * (strengths.shift + strengths.shift_share * axis.length));
    return image.Crop(part, filling);
  }

  absl::Status Recolor(Operation operation, double level,
                       LazyImage& image) const {
    const auto factor = static_cast<float>(1 + level * strengths.enhancement);
    if (operation == Operation::kSharpness) {
      MF_ASSIGN_OR_RETURN(const auto images, image.Replace(image.channels()));
      AdjustSharpness(images.before, factor, images.after.values);
      return absl::OkStatus();
    }
    MF_ASSIGN_OR_RETURN(const ByteImage pixels, image.Edit());
    if (operation == Operation::kBrightness) AdjustBrightness(pixels, factor);
    if (operation == Operation::kColor) AdjustSaturation(pixels, factor);
    if (operation == Operation::kContrast) AdjustContrast(pixels, factor);
    if (operation == Operation::kPosterize)
      Posterize(pixels, static_cast<int>(std::nearbyint(
                            8 - std::abs(level) * strengths.dropped_bits)));
    if (operation == Operation::kSolarize)
      Solarize(pixels, static_cast<int>(std::ceil(
                           static_cast<float>(255 * (1 - std::abs(level))))));
    if (operation == Operation::kAutoContrast) AutoContrast(pixels);
    if (operation == Operation::kEqualize) Equalize(pixels);
    return absl::OkStatus();
  }

  Strengths strengths;
  int64_t num_ops;
  // Without one, each operation draws its own.
  std::optional<int64_t> magnitude;
  int64_t bins = 0;
  bool interpolates = false;
  Filling filling = {};
};

absl::Status CheckPolicy(const AugmentPolicy& policy,
                         Interpolation interpolation) {
  if (policy.num_ops < 0 || policy.num_ops > kMaxOperations)
    return InvalidArgument("num_ops must be from 0 to ", kMaxOperations,
                           ", got ", policy.num_ops);
  if (policy.bins < 2 || policy.bins > kMaxMagnitudeBins)
    return InvalidArgument("num_magnitude_bins must be from 2 to ",
                           kMaxMagnitudeBins, ", got ", policy.bins);
  if (const int64_t magnitude = policy.magnitude.value_or(0);
      magnitude < 0 || magnitude >= policy.bins)
    return InvalidArgument("magnitude must be from 0 to ", policy.bins - 1,
                           ", got ", magnitude);
  if (interpolation == Interpolation::kBicubic)
    return InvalidArgument("interpolation must be nearest or bilinear");
  return absl::OkStatus();
}

template <typename Options>
Function PolicyFunction(const std::string& name, AugmentPolicy policy,
                        const Options& options) {
  policy.bins = options.num_magnitude_bins;
  policy.interpolates = options.interpolation == Interpolation::kBilinear;
  policy.filling = {{options.fill.begin(), options.fill.end()},
                    options.annotations.mask_fill};
  const auto infer = [fill = options.fill](ImageType& type) {
    MF_RETURN_IF_ERROR(CheckHasColors(type));
    return CheckFill("fill", fill, type);
  };
  return RandomImageFunction(
      {.name = name,
       .constants = Concat(", ", policy.bins, " bins, ",
                           policy.interpolates ? "bilinear" : "nearest",
                           ", fill ", NumbersText(options.fill)),
       .mistake = CheckPolicy(policy, options.interpolation),
       .annotations = options.annotations,
       .motion = Motion::kCuts,
       .infer = infer,
       .apply = policy},
      Seed(options.seed));
}

}  // namespace
}  // namespace internal

Function fn::RandAugment(const RandAugmentOptions& options) {
  return internal::PolicyFunction(
      internal::Concat("rand_augment, ", options.num_ops, " of magnitude ",
                       options.magnitude),
      {internal::kRandAugment, options.num_ops, options.magnitude}, options);
}

Function fn::TrivialAugment(const TrivialAugmentOptions& options) {
  return internal::PolicyFunction(
      "trivial_augment", {internal::kTrivialAugment, 1, std::nullopt}, options);
}

}  // namespace mirrorfeed
