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

// `Lambda` takes the batches, the number of classes, the options and the
// alphas.
template <typename... Alphas, typename Lambda>
StageEntry MixEntry(std::string name, std::string summary,
                    std::vector<std::string> parameters, Lambda /*lambda*/) {
  parameters.insert(parameters.begin(), "num_classes");
  parameters.insert(parameters.end(), {"probability", "label_smoothing",
                                       "image", "label", "seed", "layout"});
  summary +=
      " It follows a batch, and does so with `probability` (1). The field "
      "`label` becomes float32 [num_classes].";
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
       "Changes an image's `brightness`, `contrast`, `saturation` and `hue` at "
       "random, with `probability` (1). Each is [least, most], or how far it "
       "may lie from no change.",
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
       "An image in grey, with `num_output_channels` (1) of 1 or 3.",
       {"num_output_channels"},
       [](optional<int64_t> channels) {
         return fn::Grayscale(channels.value_or(1));
       }},
      {"random_grayscale",
       "Makes an image grey with `probability` (0.1), and keeps its number of "
       "channels.",
       {"probability", "seed"},
       [](optional<double> probability, optional<int64_t> seed) {
         return fn::RandomGrayscale(
             {probability.value_or(fn::RandomGrayscaleOptions().probability),
              seed});
       }},
      {"gaussian_blur",
       "Blurs an image with `probability` (1). `kernel_size` is odd, and "
       "`sigma` ([0.1, 2]) is one number or [least, most].",
       {"kernel_size", "sigma", "probability", "seed"},
       [](ImageSize size, optional<NumberOrRange> sigma,
          optional<double> probability, optional<int64_t> seed) {
         return fn::GaussianBlur(
             size, {sigma ? sigma->range : fn::GaussianBlurOptions().sigma,
                    probability.value_or(1), seed});
       }},
      MovingEntry(
          "rand_augment",
          "torchvision's RandAugment: `num_ops` (2) random operations at "
          "`magnitude` (9) of `num_magnitude_bins` (31). `interpolation` "
          "(nearest) and `fill` (0) are for those that move pixels.",
          {"num_ops", "magnitude", "num_magnitude_bins", "interpolation",
           "fill", "seed"},
          [](const Annotations& annotations, optional<int64_t> operations,
             optional<int64_t> magnitude, optional<int64_t> bins,
             optional<Interpolation> interpolation,
             const optional<std::vector<double>>& fill,
             optional<int64_t> seed) {
            const fn::RandAugmentOptions usual;
            return fn::RandAugment({operations.value_or(usual.num_ops),
                                    magnitude.value_or(usual.magnitude),
                                    bins.value_or(usual.num_magnitude_bins),
                                    interpolation.value_or(usual.interpolation),
                                    fill.value_or(usual.fill), seed,
                                    annotations});
          }),
      MovingEntry("trivial_augment",
                  "torchvision's TrivialAugmentWide: one random operation at a "
                  "random magnitude.",
                  {"num_magnitude_bins", "interpolation", "fill", "seed"},
                  [](const Annotations& annotations, optional<int64_t> bins,
                     optional<Interpolation> interpolation,
                     const optional<std::vector<double>>& fill,
                     optional<int64_t> seed) {
                    const fn::TrivialAugmentOptions usual;
                    return fn::TrivialAugment(
                        {bins.value_or(usual.num_magnitude_bins),
                         interpolation.value_or(usual.interpolation),
                         fill.value_or(usual.fill), seed, annotations});
                  }),
      {"random_erasing",
       "With `probability` (0.5), writes `value` (0) over a random rectangle, "
       "by its `scale` ([0.02, 0.33]) and `ratio` ([0.3, 3.3]). A `value` of "
       "random is normal noise.",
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
          "Blends each `image` with the one before it, by a draw from "
          "Beta(`alpha`, `alpha`) (1).",
          {"alpha"},
          [](const Dataset& data, int64_t classes, const MixOptions& options,
             double alpha) { return MixUp(data, classes, alpha, options); }),
      MixEntry<Alpha>(
          "cutmix",
          "Gives each `image` a rectangle of the one before it, by a draw from "
          "Beta(`alpha`, `alpha`) (1).",
          {"alpha"},
          [](const Dataset& data, int64_t classes, const MixOptions& options,
             double alpha) { return CutMix(data, classes, alpha, options); }),
      MixEntry<Alpha, Alpha>(
          "mixup_or_cutmix",
          "Applies either mixup or cutmix, with even chances, and with "
          "`mixup_alpha` (1) or `cutmix_alpha` (1).",
          {"mixup_alpha", "cutmix_alpha"},
          [](const Dataset& data, int64_t classes, const MixOptions& options,
             double mixup, double cutmix) {
            return MixUpOrCutMix(data, classes, mixup, cutmix, options);
          }),
  };
}

}  // namespace mirrorfeed::internal::config
