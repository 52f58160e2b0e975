// The built-in functions of images, each as a program of one part.

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "base/interface/errors.h"
#include "mirrorfeed/images.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/interface/functions/number.h"
#include "runtime/interface/graph/seed.h"
#include "vision/src/image_program.h"

namespace mirrorfeed {
namespace internal {
namespace {

// The standard distributions differ between libraries, and a run must resume
// with the same draws under any.
double Uniform(Random& random, double least, double most) {
  return least +
         (most - least) * (static_cast<double>(random() >> 11) * 0x1p-53);
}

int64_t UpTo(Random& random, int64_t most) {
  return static_cast<int64_t>(random() % (most + 1));
}

std::string SizeText(ImageSize size) {
  return Concat(size.height, "x", size.width);
}

ImageSize SizeOf(const Framing& framing) {
  return {framing.y.size(), framing.x.size()};
}

absl::Status CheckSize(ImageSize size) {
  if (size.height < 1 || size.width < 1)
    return InvalidArgument("size must be at least 1 on each side");
  return CheckPixelLimit(size);
}

// In the centre, unless there is a generator.
absl::Status CropTo(ImageSize size, Random* random, Framing& framing) {
  const ImageSize whole = SizeOf(framing);
  if (whole.height < size.height || whole.width < size.width) {
    return InvalidArgument("an image of ", SizeText(whole),
                           " is too small for a crop of ", SizeText(size),
                           "; resize it first");
  }
  const auto start = [random](int64_t margin) {
    return random != nullptr ? UpTo(*random, margin) : margin / 2;
  };
  framing.y.Crop(start(whole.height - size.height), size.height);
  framing.x.Crop(start(whole.width - size.width), size.width);
  return absl::OkStatus();
}

absl::Status ResizeTo(ImageSize size, bool antialias, Framing& framing) {
  MF_RETURN_IF_ERROR(CheckPixelLimit(size));
  framing.y.Resize(size.height, antialias);
  framing.x.Resize(size.width, antialias);
  return absl::OkStatus();
}

absl::Status CropByArea(const fn::RandomResizedCropOptions& options,
                        Random& random, Framing& framing) {
  constexpr int kAttempts = 10;
  const auto height = static_cast<double>(framing.y.size());
  const auto width = static_cast<double>(framing.x.size());
  const auto [narrowest, widest] = options.ratio;
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    const double area =
        height * width * Uniform(random, options.scale[0], options.scale[1]);
    const double ratio =
        std::exp(Uniform(random, std::log(narrowest), std::log(widest)));
    const double rows = std::nearbyint(std::sqrt(area / ratio));
    const double columns = std::nearbyint(std::sqrt(area * ratio));
    if (rows >= 1 && rows <= height && columns >= 1 && columns <= width)
      return CropTo({static_cast<int64_t>(rows), static_cast<int64_t>(columns)},
                    &random, framing);
  }
  // The most of its centre that has a ratio which is allowed.
  const auto side = [](double wanted, double most) {
    return static_cast<int64_t>(std::clamp(std::nearbyint(wanted), 1.0, most));
  };
  return CropTo({side(width / narrowest, height), side(height * widest, width)},
                nullptr, framing);
}

absl::Status CheckRange(std::string_view name,
                        const std::array<double, 2>& range) {
  if (range[0] >= 0 && range[0] <= range[1] && range[1] > 0 &&
      std::isfinite(range[1]))
    return absl::OkStatus();
  return InvalidArgument(
      name, " must be the least and then the most, with none negative, got ",
      range[0], " and ", range[1]);
}

std::string_view Aliasing(bool antialias) {
  return antialias ? "" : " without antialiasing";
}

Function FixedReframing(Reframing step) {
  return MakeFunction(DefineImageFunction({.reframings = {std::move(step)}}));
}

// `constants` are those that the step's name leaves out.
Function RandomReframing(const Reframing& step, const Seed& seed,
                         const std::string& constants = "") {
  Reframing seeded = step;
  seeded.name += Concat(", ", seed);
  seeded.seed = seed.value();
  FunctionDef def = DefineImageFunction({.reframings = {std::move(seeded)}});
  def.drawn_seed = seed.if_drawn();
  def.constants = constants;
  def.reseeded = [=](const Seed& other) {
    return RandomReframing(step, other, constants);
  };
  return MakeFunction(std::move(def));
}

}  // namespace
}  // namespace internal

namespace fn {

using internal::Concat;
using internal::Framing;
using internal::InvalidArgument;
using internal::Seed;

Function DecodeImage(const DecodeOptions& options) {
  return internal::MakeFunction(
      internal::DefineImageFunction({.decoding = options}));
}

Function Resize(ImageSize size, const ResizeOptions& options) {
  return internal::FixedReframing(
      {.name = Concat("resize to ", internal::SizeText(size),
                      internal::Aliasing(options.antialias)),
       .layout = options.layout,
       .mistake = internal::CheckSize(size),
       .size = size,
       .resizes = true,
       .apply = [=](Framing& framing, Random& /*random*/) {
         return internal::ResizeTo(size, options.antialias, framing);
       }});
}

Function ResizeShorterSide(int64_t length, const ResizeOptions& options) {
  const auto apply = [=](Framing& framing, Random& /*random*/) {
    const auto [height, width] = internal::SizeOf(framing);
    const int64_t shorter = std::min(height, width);
    return internal::ResizeTo(
        {length * height / shorter, length * width / shorter},
        options.antialias, framing);
  };
  return internal::FixedReframing(
      {.name = Concat("resize to a shorter side of ", length,
                      internal::Aliasing(options.antialias)),
       .layout = options.layout,
       .mistake = internal::CheckSize({length, length}),
       .resizes = true,
       .apply = apply});
}

Function CenterCrop(ImageSize size, const CenterCropOptions& options) {
  return internal::FixedReframing(
      {.name = "center_crop to " + internal::SizeText(size),
       .layout = options.layout,
       .mistake = internal::CheckSize(size),
       .size = size,
       .apply = [size](Framing& framing, Random& /*random*/) {
         return internal::CropTo(size, nullptr, framing);
       }});
}

Function RandomCrop(ImageSize size, const RandomCropOptions& options) {
  return internal::RandomReframing(
      {.name = "random_crop to " + internal::SizeText(size),
       .layout = options.layout,
       .mistake = internal::CheckSize(size),
       .size = size,
       .apply =
           [size](Framing& framing, Random& random) {
             return internal::CropTo(size, &random, framing);
           }},
      Seed(options.seed));
}

Function RandomResizedCrop(ImageSize size,
                           const RandomResizedCropOptions& options) {
  absl::Status mistake = internal::CheckSize(size);
  mistake.Update(internal::CheckRange("scale", options.scale));
  mistake.Update(internal::CheckRange("ratio", options.ratio));
  if (options.ratio[0] == 0)
    mistake.Update(InvalidArgument("ratio must not be 0"));
  const auto apply = [=](Framing& framing, Random& random) {
    MF_RETURN_IF_ERROR(internal::CropByArea(options, random, framing));
    return internal::ResizeTo(size, options.antialias, framing);
  };
  return internal::RandomReframing(
      {.name = Concat("random_resized_crop to ", internal::SizeText(size),
                      internal::Aliasing(options.antialias)),
       .layout = options.layout,
       .mistake = std::move(mistake),
       .size = size,
       .resizes = true,
       .apply = apply},
      Seed(options.seed),
      ", scale and ratio " +
          internal::NumbersText({options.scale[0], options.scale[1],
                                 options.ratio[0], options.ratio[1]}));
}

Function RandomFlip(const RandomFlipOptions& options) {
  const double probability = options.probability;
  const auto apply = [probability](Framing& framing, Random& random) {
    framing.x.mirrored ^= internal::Uniform(random, 0, 1) < probability;
    return absl::OkStatus();
  };
  return internal::RandomReframing(
      {.name = "random_flip",
       .layout = options.layout,
       .mistake = probability >= 0 && probability <= 1
                      ? absl::OkStatus()
                      : InvalidArgument("probability must be from 0 to 1, got ",
                                        probability),
       .mirrors = true,
       .apply = apply},
      Seed(options.seed), ", probability " + internal::NumberText(probability));
}

}  // namespace fn
}  // namespace mirrorfeed
