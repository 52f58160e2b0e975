// The functions and stages of augmentation.h that pipeline files can name.

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "config/src/annotation_arguments.h"
#include "config/src/sections.h"
#include "mirrorfeed/augmentation.h"

namespace mirrorfeed::internal::config {

using std::optional;

namespace {

// As in torchvision, one number is how far it may lie from `neutral`.
std::array<double, 2> JitterRange(const optional<NumberOrRange>& given,
                                  double neutral) {
  if (!given) return {neutral, neutral};
  if (!given->is_one_number) return given->range;
  const double reach = given->range[0];
  return {neutral == 0 ? -reach : std::max(neutral - reach, 0.0),
          neutral + reach};
}

Interpolation InterpolationOf(optional<WarpInterpolation> given) {
  return given == WarpInterpolation::kBilinear ? Interpolation::kBilinear
                                               : Interpolation::kNearest;
}

// `Lambda` takes the batches, the number of classes, the options and the
// alphas.
template <typename... Alphas, typename Lambda>
StageEntry MixEntry(std::string name, std::string summary,
                    std::vector<std::string> parameters, Lambda /*lambda*/) {
  parameters.insert(parameters.begin(), "num_classes");
  parameters.insert(parameters.end(), {"probability", "label_smoothing",
                                       "image", "label", "seed", "layout"});
  summary +=
      " Put a mixing stage after batch, where it mixes each batch with "
      "`probability` (default 1). The field `label` becomes "
      "float32[num_classes], with `label_smoothing` (default 0) spread evenly "
      "over the classes.";
  return {
      std::move(name), std::move(summary), parameters,
      [](const Input& in, int64_t classes, Alphas... alphas,
         optional<double> probability, optional<double> smoothing,
         const optional<std::string>& image, const optional<std::string>& label,
         optional<int64_t> seed, optional<ImageLayout> layout) {
        const MixOptions usual;
        return Lambda()(in, classes,
                        {probability.value_or(1), smoothing.value_or(0),
                         image.value_or(usual.image),
                         label.value_or(usual.label), seed, layout},
                        alphas.value_or(1)...);
      }};
}

}  // namespace

std::vector<Entry<Function>> AugmentationFunctions() {
  return {
      {"color_jitter",
       "With `probability` (default 1), changes an image's `brightness`, "
       "`contrast`, `saturation` and `hue` in a random order. Each is a range "
       "[min, max], or one number for the largest change. A factor is at most "
       "1000, and `hue` is within half a turn.",
       {"brightness", "contrast", "saturation", "hue", "probability", "seed"},
       [](optional<NumberOrRange> brightness, optional<NumberOrRange> contrast,
          optional<NumberOrRange> saturation, optional<NumberOrRange> hue,
          optional<double> probability, optional<int64_t> seed) {
         return fn::ColorJitter(
             {JitterRange(brightness, 1), JitterRange(contrast, 1),
              JitterRange(saturation, 1), JitterRange(hue, 0),
              probability.value_or(1), seed});
       }},
      {"grayscale",
       "Converts an image to grey, with `num_output_channels` 1 (the default) "
       "or 3.",
       {"num_output_channels"},
       [](optional<int64_t> channels) {
         return fn::Grayscale(channels.value_or(1));
       }},
      {"random_grayscale",
       "Converts an image to grey with `probability` (default 0.1), and keeps "
       "its number of channels.",
       {"probability", "seed"},
       [](optional<double> probability, optional<int64_t> seed) {
         return fn::RandomGrayscale(
             {probability.value_or(fn::RandomGrayscaleOptions().probability),
              seed});
       }},
      {"gaussian_blur",
       "Blurs an image with `probability` (default 1). `kernel_size` is one "
       "odd number up to 1001, or [height, width], which is the reverse of "
       "torchvision's order. `sigma` is one number or a range (default [0.1, "
       "2]).",
       {"kernel_size", "sigma", "probability", "seed"},
       [](ImageSize size, optional<NumberOrRange> sigma,
          optional<double> probability, optional<int64_t> seed) {
         return fn::GaussianBlur(
             size, {sigma ? sigma->range : fn::GaussianBlurOptions().sigma,
                    probability.value_or(1), seed});
       }},
      MovingEntry(
          "rand_augment",
          "Applies torchvision's RandAugment: `num_ops` (default 2, at most "
          "100) random operations at `magnitude` (default 9) out of "
          "`num_magnitude_bins` (default 31). Geometric operations use "
          "`interpolation` (default nearest) and `fill` (default 0).",
          {"num_ops", "magnitude", "num_magnitude_bins", "interpolation",
           "fill", "seed"},
          [](const Annotations& annotations, optional<int64_t> operations,
             optional<int64_t> magnitude, optional<int64_t> bins,
             optional<WarpInterpolation> interpolation,
             const optional<std::vector<double>>& fill,
             optional<int64_t> seed) {
            const fn::RandAugmentOptions usual;
            return fn::RandAugment({operations.value_or(usual.num_ops),
                                    magnitude.value_or(usual.magnitude),
                                    bins.value_or(usual.num_magnitude_bins),
                                    InterpolationOf(interpolation),
                                    fill.value_or(usual.fill), seed,
                                    annotations});
          }),
      MovingEntry(
          "trivial_augment",
          "Applies torchvision's TrivialAugmentWide: one random operation at a "
          "random magnitude. The defaults are those of rand_augment.",
          {"num_magnitude_bins", "interpolation", "fill", "seed"},
          [](const Annotations& annotations, optional<int64_t> bins,
             optional<WarpInterpolation> interpolation,
             const optional<std::vector<double>>& fill,
             optional<int64_t> seed) {
            const fn::TrivialAugmentOptions usual;
            return fn::TrivialAugment({bins.value_or(usual.num_magnitude_bins),
                                       InterpolationOf(interpolation),
                                       fill.value_or(usual.fill), seed,
                                       annotations});
          }),
      {"random_erasing",
       "With `probability` (default 0.5), overwrites a rectangle drawn by "
       "`scale` (default [0.02, 0.33]) and `ratio` (default [0.3, 3.3]). "
       "`value` (default 0) is one number, one for each of up to 4 channels, "
       "or random for standard normal noise in floats. After a transpose, set "
       "`layout` to chw.",
       {"probability", "scale", "ratio", "value", "seed", "layout"},
       [](optional<double> probability, optional<std::array<double, 2>> scale,
          optional<std::array<double, 2>> ratio,
          const optional<NumbersOrRandom>& value, optional<int64_t> seed,
          optional<ImageLayout> layout) {
         const fn::RandomErasingOptions usual;
         const bool is_random = value && value->is_random;
         return fn::RandomErasing(
             {probability.value_or(usual.probability),
              scale.value_or(usual.scale), ratio.value_or(usual.ratio),
              value && !is_random ? value->numbers : usual.value, is_random,
              seed, layout});
       }},
  };
}

std::vector<StageEntry> MixStages() {
  using Alpha = optional<double>;
  return {
      MixEntry<Alpha>(
          "mixup",
          "Blends each image with the previous one in the batch. The weight is "
          "drawn from Beta(`alpha`, `alpha`), where `alpha` defaults to 1.",
          {"alpha"},
          [](const Dataset& data, int64_t classes, const MixOptions& options,
             double alpha) { return MixUp(data, classes, alpha, options); }),
      MixEntry<Alpha>(
          "cutmix",
          "Pastes a rectangle of the previous image in the batch into each "
          "image. Its share of the area is drawn from Beta(`alpha`, `alpha`), "
          "where `alpha` defaults to 1.",
          {"alpha"},
          [](const Dataset& data, int64_t classes, const MixOptions& options,
             double alpha) { return CutMix(data, classes, alpha, options); }),
      MixEntry<Alpha, Alpha>(
          "mixup_or_cutmix",
          "Applies mixup or cutmix to each batch, with equal chances. "
          "`mixup_alpha` and `cutmix_alpha` default to 1.",
          {"mixup_alpha", "cutmix_alpha"},
          [](const Dataset& data, int64_t classes, const MixOptions& options,
             double mixup, double cutmix) {
            return MixUpOrCutMix(data, classes, mixup, cutmix, options);
          }),
  };
}

}  // namespace mirrorfeed::internal::config
