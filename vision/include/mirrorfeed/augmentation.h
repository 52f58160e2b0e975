// The augmentations of torchvision, with its arguments and distributions. Any
// thread may call these.
//
// The functions take one image, as those of images.h do, and run as one with
// their neighbours. Without a seed, one is drawn. docs/reference/images.md has
// the details.

#ifndef MIRRORFEED_VISION_INCLUDE_MIRRORFEED_AUGMENTATION_H_
#define MIRRORFEED_VISION_INCLUDE_MIRRORFEED_AUGMENTATION_H_

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "mirrorfeed/dataset.h"
#include "mirrorfeed/function.h"
#include "mirrorfeed/images.h"

namespace mirrorfeed {
namespace fn {

// Up to RandomErasing, these take grey or RGB images of uint8.

// Each is the least and the most of a factor, and for `hue`, of a part of a
// turn. They are applied in a random order.
struct ColorJitterOptions {
  std::array<double, 2> brightness = {1, 1};
  std::array<double, 2> contrast = {1, 1};
  std::array<double, 2> saturation = {1, 1};
  std::array<double, 2> hue = {0, 0};
  // That an image is changed at all.
  double probability = 1;
  std::optional<int64_t> seed = std::nullopt;
};
Function ColorJitter(const ColorJitterOptions& options);

// To 1 or 3 channels.
Function Grayscale(int64_t num_output_channels = 1);

// Keeps the number of channels.
struct RandomGrayscaleOptions {
  double probability = 0.1;
  std::optional<int64_t> seed = std::nullopt;
};
Function RandomGrayscale(const RandomGrayscaleOptions& options = {});

// The kernel's sides are odd.
struct GaussianBlurOptions {
  // The least and the most.
  std::array<double, 2> sigma = {0.1, 2};
  double probability = 1;
  std::optional<int64_t> seed = std::nullopt;
};
Function GaussianBlur(ImageSize kernel_size,
                      const GaussianBlurOptions& options = {});

struct RandAugmentOptions {
  int64_t num_ops = 2;
  // One of the bins, from 0.
  int64_t magnitude = 9;
  int64_t num_magnitude_bins = 31;
  // For rotations and shears: kNearest or kBilinear.
  Interpolation interpolation = Interpolation::kNearest;
  // One value, or one for each channel.
  std::vector<double> fill = {0};
  std::optional<int64_t> seed = std::nullopt;
  Annotations annotations = {};
};
Function RandAugment(const RandAugmentOptions& options = {});

// The wide form.
struct TrivialAugmentOptions {
  int64_t num_magnitude_bins = 31;
  Interpolation interpolation = Interpolation::kNearest;
  std::vector<double> fill = {0};
  std::optional<int64_t> seed = std::nullopt;
  Annotations annotations = {};
};
Function TrivialAugment(const TrivialAugmentOptions& options = {});

// Writes over a rectangle. It takes any real numbers, and usually follows
// Normalize.
struct RandomErasingOptions {
  double probability = 0.5;
  // The least and the most of its share of the area, and of its height over its
  // width.
  std::array<double, 2> scale = {0.02, 0.33};
  std::array<double, 2> ratio = {0.3, 3.3};
  // One value, or one for each of up to 4 channels.
  std::vector<double> value = {0};
  // Standard normal noise instead, for floats.
  bool random_values = false;
  std::optional<int64_t> seed = std::nullopt;
  std::optional<ImageLayout> layout = std::nullopt;
};
Function RandomErasing(const RandomErasingOptions& options = {});

}  // namespace fn

struct MixOptions {
  // That a batch is mixed. The labels of any other are made soft all the same.
  double probability = 1;
  // This part of each label is spread evenly over all classes.
  double label_smoothing = 0;
  // The fields.
  std::string image = "image";
  std::string label = "label";
  std::optional<int64_t> seed = std::nullopt;
  // For CutMix, if the channels of an image are not plainly first or last.
  std::optional<ImageLayout> layout = std::nullopt;
};

// These mix each row of a global batch with the one before it, and the first
// with the last. A batch has one draw from Beta(alpha, alpha). A label is a
// class, or a number for each class, and becomes float32[num_classes].
Dataset MixUp(const Dataset& batches, int64_t num_classes, double alpha = 1,
              const MixOptions& options = {});
Dataset CutMix(const Dataset& batches, int64_t num_classes, double alpha = 1,
               const MixOptions& options = {});
// Either one for each batch, with even chances.
Dataset MixUpOrCutMix(const Dataset& batches, int64_t num_classes,
                      double mixup_alpha, double cutmix_alpha,
                      const MixOptions& options = {});

}  // namespace mirrorfeed

#endif  // MIRRORFEED_VISION_INCLUDE_MIRRORFEED_AUGMENTATION_H_
