// The functions that resize, crop, pad and flip an image.

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "base/interface/errors.h"
#include "kernels/interface/reframe.h"
#include "mirrorfeed/images.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/interface/functions/number.h"
#include "vision/src/distributions.h"
#include "vision/src/image_step.h"

namespace mirrorfeed {
namespace internal {
namespace {

absl::Status CheckSize(ImageSize size) {
  if (size.height < 1 || size.width < 1)
    return InvalidArgument("size must be at least 1 on each side");
  return CheckPixelLimit(size);
}

absl::Status CheckFits(ImageSize crop, ImageSize whole) {
  if (whole.height >= crop.height && whole.width >= crop.width)
    return absl::OkStatus();
  return InvalidArgument("an image of ", SizeText(whole),
                         " is too small for a crop of ", SizeText(crop),
                         "; resize or pad it first");
}

// In the centre, unless there is a generator.
Rectangle PlaceCrop(ImageSize crop, ImageSize whole, Random* random) {
  const auto place = [random](int64_t length, int64_t all) {
    const int64_t margin = all - length;
    return Extent{
        static_cast<int32_t>(random != nullptr ? DrawUpTo(*random, margin)
                                               : margin / 2),
        static_cast<int32_t>(length)};
  };
  return {place(crop.height, whole.height), place(crop.width, whole.width)};
}

Rectangle DrawCropByArea(const fn::RandomResizedCropOptions& options,
                         ImageSize whole, Random& random) {
  constexpr int kAttempts = 10;
  const auto height = static_cast<double>(whole.height);
  const auto width = static_cast<double>(whole.width);
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    const double area = height * width * DrawUniform(random, options.scale);
    const double ratio = DrawLogUniform(random, options.ratio);
    const double rows = std::nearbyint(std::sqrt(area / ratio));
    const double columns = std::nearbyint(std::sqrt(area * ratio));
    if (rows >= 1 && rows <= height && columns >= 1 && columns <= width)
      return PlaceCrop(
          {static_cast<int64_t>(rows), static_cast<int64_t>(columns)}, whole,
          &random);
  }
  // The most of its centre that has a ratio which is allowed.
  const auto side = [](double wanted, double most) {
    return static_cast<int64_t>(std::clamp(std::nearbyint(wanted), 1.0, most));
  };
  const auto [narrowest, widest] = options.ratio;
  return PlaceCrop(
      {side(width / narrowest, height), side(height * widest, width)}, whole,
      nullptr);
}

// From the options of a function that resizes.
struct Resizing {
  template <typename Options>
  explicit Resizing(const Options& options) {
    constexpr std::array kFilters = {Filter::kTriangle, Filter::kCubic,
                                     Filter::kNearest};
    method = {kFilters[static_cast<int>(options.interpolation)],
              options.antialias};
  }

  std::string text() const {
    if (method.filter == Filter::kNearest) return ", nearest";
    return Concat(method.filter == Filter::kCubic ? ", bicubic" : "",
                  method.antialias ? "" : " without antialiasing");
  }

  absl::Status Infer(ImageSize to, ImageType& type) const {
    if (method.filter != Filter::kNearest && !CanInterpolate(type.dtype)) {
      return InvalidArgument(
          "only uint8, uint16 and float32 are resized; cast the field from ",
          type.dtype, " first, or give `interpolation: nearest`");
    }
    type.size = to;
    return type.has_size() ? CheckPixelLimit(to) : absl::OkStatus();
  }

  Resampling method;
};

// From the options of a function that pads.
struct Padding {
  template <typename Options>
  Padding(Margins given, const Options& options)
      : margins(given),
        filling{{options.fill.begin(), options.fill.end()},
                options.annotations.mask_fill,
                static_cast<Border>(options.padding_mode)} {}

  std::array<int64_t, 4> sides() const {
    return {margins.left, margins.top, margins.right, margins.bottom};
  }
  bool is_none() const { return sides() == std::array<int64_t, 4>{}; }
  std::string text() const {
    return Concat(margins.left, ", ", margins.top, ", ", margins.right, ", ",
                  margins.bottom);
  }
  std::string constants() const {
    constexpr std::array kModes = {"constant", "edge", "reflect", "symmetric"};
    return Concat(", ", kModes[static_cast<int>(filling.border)], ", fill ",
                  NumbersText({filling.image.begin(), filling.image.end()}));
  }

  absl::Status mistake() const {
    const auto [least, most] = std::ranges::minmax(sides());
    if (least >= 0 && most <= kMaxPixels) return absl::OkStatus();
    return InvalidArgument("padding must be from 0 to ", kMaxPixels, ", got ",
                           text());
  }

  ImageSize Around(ImageSize size) const {
    return {margins.top + size.height + margins.bottom,
            margins.left + size.width + margins.right};
  }

  Margins margins;
  Filling filling;
};

static_assert(static_cast<Border>(PaddingMode::kEdge) == Border::kEdge &&
              static_cast<Border>(PaddingMode::kReflect) == Border::kReflect &&
              static_cast<Border>(PaddingMode::kSymmetric) ==
                  Border::kSymmetric);

Function ResizeFunction(std::string name, ImageSize checked,
                        const fn::ResizeOptions& options, auto size_after) {
  const Resizing resizing(options);
  return FixedImageFunction(
      {.name = std::move(name) + resizing.text(),
       .mistake = CheckSize(checked),
       .layout = options.layout,
       .annotations = options.annotations,
       .motion = Motion::kScales,
       .only_frames = true,
       .resizes = resizing.method.filter,
       .infer =
           [=](ImageType& type) {
             return resizing.Infer(size_after(type.size), type);
           },
       .apply =
           [=](AnnotatedImage& image, Random& /*random*/) {
             return image.Resize(size_after(image.size()), resizing.method);
           }});
}

}  // namespace
}  // namespace internal

namespace fn {

using internal::AnnotatedImage;
using internal::Concat;
using internal::ImageType;
using internal::Motion;
using internal::Seed;

Function Resize(ImageSize size, const ResizeOptions& options) {
  return internal::ResizeFunction(
      "resize to " + internal::SizeText(size), size, options,
      [size](ImageSize /*before*/) { return size; });
}

Function ResizeShorterSide(int64_t length, const ResizeOptions& options) {
  return internal::ResizeFunction(
      Concat("resize to a shorter side of ", length), {length, length}, options,
      [length](ImageSize before) {
        const int64_t shorter = std::min(before.height, before.width);
        if (shorter == kUnknownDim) return ImageSize{kUnknownDim, kUnknownDim};
        return ImageSize{length * before.height / shorter,
                         length * before.width / shorter};
      });
}

Function CenterCrop(ImageSize size, const CenterCropOptions& options) {
  const auto infer = [size](ImageType& type) {
    if (type.has_size())
      MF_RETURN_IF_ERROR(internal::CheckFits(size, type.size));
    type.size = size;
    return absl::OkStatus();
  };
  const auto apply = [size](AnnotatedImage& image, Random& /*random*/) {
    MF_RETURN_IF_ERROR(internal::CheckFits(size, image.size()));
    return image.Crop(internal::PlaceCrop(size, image.size(), nullptr));
  };
  return internal::FixedImageFunction(
      {.name = "center_crop to " + internal::SizeText(size),
       .mistake = internal::CheckSize(size),
       .layout = options.layout,
       .annotations = options.annotations,
       .motion = Motion::kCuts,
       .only_frames = true,
       .infer = infer,
       .apply = apply});
}

Function Pad(Margins padding, const PadOptions& options) {
  const internal::Padding pad(padding, options);
  const auto infer = [pad](ImageType& type) {
    MF_RETURN_IF_ERROR(internal::CheckFill("fill", pad.filling.image, type));
    type.size = type.has_size() ? pad.Around(type.size)
                                : ImageSize{kUnknownDim, kUnknownDim};
    return type.has_size() ? internal::CheckPixelLimit(type.size)
                           : absl::OkStatus();
  };
  const auto apply = [pad](AnnotatedImage& image, Random& /*random*/) {
    MF_RETURN_IF_ERROR(internal::CheckPixelLimit(pad.Around(image.size())));
    return image.Pad(pad.margins, pad.filling);
  };
  return internal::FixedImageFunction({.name = "pad by " + pad.text(),
                                       .constants = pad.constants(),
                                       .mistake = pad.mistake(),
                                       .layout = options.layout,
                                       .annotations = options.annotations,
                                       .motion = Motion::kShifts,
                                       .infer = infer,
                                       .apply = apply});
}

Function RandomCrop(ImageSize size, const RandomCropOptions& options) {
  const internal::Padding pad(options.padding, options);
  const bool grows = options.pad_if_needed;
  const bool pads = grows || !pad.is_none();
  absl::Status mistake = internal::CheckSize(size);
  mistake.Update(pad.mistake());
  const auto infer = [=](ImageType& type) {
    MF_RETURN_IF_ERROR(internal::CheckFill("fill", pad.filling.image, type));
    if (type.has_size() && !grows)
      MF_RETURN_IF_ERROR(internal::CheckFits(size, pad.Around(type.size)));
    type.size = size;
    return absl::OkStatus();
  };
  // Only the crop is made, and never the whole padded image.
  const auto apply = [=](AnnotatedImage& image, Random& random) {
    const ImageSize padded = pad.Around(image.size());
    const int64_t more_rows =
        grows ? std::max<int64_t>(size.height - padded.height, 0) : 0;
    const int64_t more_columns =
        grows ? std::max<int64_t>(size.width - padded.width, 0) : 0;
    const ImageSize whole = {padded.height + 2 * more_rows,
                             padded.width + 2 * more_columns};
    MF_RETURN_IF_ERROR(internal::CheckFits(size, whole));
    internal::Rectangle part = internal::PlaceCrop(size, whole, &random);
    part.rows.start -= static_cast<int32_t>(pad.margins.top + more_rows);
    part.columns.start -= static_cast<int32_t>(pad.margins.left + more_columns);
    return image.Crop(part, pad.filling);
  };
  return internal::RandomImageFunction(
      {.name = Concat("random_crop to ", internal::SizeText(size),
                      pad.is_none() ? "" : ", padding " + pad.text(),
                      grows ? ", padded if needed" : ""),
       .constants = pads ? pad.constants() : "",
       .mistake = std::move(mistake),
       .layout = options.layout,
       .annotations = options.annotations,
       .motion = Motion::kCuts,
       .only_frames = !pads,
       .infer = infer,
       .apply = apply},
      Seed(options.seed));
}

Function RandomResizedCrop(ImageSize size,
                           const RandomResizedCropOptions& options) {
  const internal::Resizing resizing(options);
  absl::Status mistake = internal::CheckSize(size);
  mistake.Update(internal::CheckScaleAndRatio(options.scale, options.ratio));
  const auto apply = [=](AnnotatedImage& image, Random& random) {
    MF_RETURN_IF_ERROR(
        image.Crop(internal::DrawCropByArea(options, image.size(), random)));
    return image.Resize(size, resizing.method);
  };
  return internal::RandomImageFunction(
      {.name = Concat("random_resized_crop to ", internal::SizeText(size),
                      resizing.text()),
       .constants =
           Concat(", scale and ratio ", internal::RangeText(options.scale),
                  ", ", internal::RangeText(options.ratio)),
       .mistake = std::move(mistake),
       .layout = options.layout,
       .annotations = options.annotations,
       .motion = Motion::kCuts,
       .only_frames = true,
       .resizes = resizing.method.filter,
       .infer = [=](ImageType& type) { return resizing.Infer(size, type); },
       .apply = apply},
      Seed(options.seed));
}

Function RandomFlip(const RandomFlipOptions& options) {
  const double probability = options.probability;
  const auto apply = [probability](AnnotatedImage& image, Random& random) {
    if (internal::DrawChance(random, probability)) image.Flip();
    return absl::OkStatus();
  };
  return internal::RandomImageFunction(
      {.name = "random_flip",
       .constants = internal::ProbabilityText(probability),
       .mistake = internal::CheckProbability(probability),
       .layout = options.layout,
       .annotations = options.annotations,
       .motion = Motion::kShifts,
       .only_frames = true,
       .mirrors = true,
       .apply = apply},
      Seed(options.seed));
}

}  // namespace fn
}  // namespace mirrorfeed
