#ifndef MIRRORFEED_VISION_SRC_IMAGE_STEP_H_
#define MIRRORFEED_VISION_SRC_IMAGE_STEP_H_

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "mirrorfeed/function.h"
#include "mirrorfeed/images.h"
#include "runtime/interface/graph/seed.h"
#include "vision/src/annotated_image.h"

namespace mirrorfeed::internal {

// What is known of an image before it is read. Any number may be kUnknownDim.
struct ImageType {
  bool has_size() const {
    return size.height != kUnknownDim && size.width != kUnknownDim;
  }

  ImageSize size;
  int64_t channels;
  DType dtype;
};

// What a function does to the places of pixels.
enum class Motion : uint8_t {
  kNone,
  // All stay, each in the same part of the whole.
  kScales,
  // All stay.
  kShifts,
  // Some may be lost.
  kCuts,
};

// One function of an image.
struct ImageStep {
  // With the arguments that a plan should show, and its seed.
  std::string name;
  // The other arguments; see FunctionDef::constants.
  std::string constants = {};
  // In any argument.
  absl::Status mistake = absl::OkStatus();
  std::optional<ImageLayout> layout = std::nullopt;
  Annotations annotations = {};
  Motion motion = Motion::kNone;
  // It does nothing that a Framing cannot describe.
  bool only_frames = false;
  std::optional<Filter> resizes = std::nullopt;
  bool mirrors = false;
  // It sets AnnotatedImage::erasure, so no other step may follow it.
  bool erases = false;
  std::optional<int64_t> seed = std::nullopt;
  // Checks an image's type, and changes it to that of the result.
  std::function<absl::Status(ImageType&)> infer = nullptr;
  std::function<absl::Status(AnnotatedImage&, Random&)> apply = nullptr;
};

// Each is a program of one step.
Function FixedImageFunction(ImageStep step);
Function RandomImageFunction(const ImageStep& step, const Seed& seed);

// These check arguments.

absl::Status CheckProbability(double probability,
                              std::string_view name = "probability");
// The least and the most, within `bounds`.
absl::Status CheckRange(std::string_view name,
                        const std::array<double, 2>& range,
                        const std::array<double, 2>& bounds);
// Of a part of an image, which is drawn by its area and its proportions.
absl::Status CheckScaleAndRatio(const std::array<double, 2>& scale,
                                const std::array<double, 2>& ratio);
// One value or one for each channel, which the dtype can hold.
absl::Status CheckFill(std::string_view name, std::span<const double> fill,
                       const ImageType& type);
// Grey or RGB, and uint8.
absl::Status CheckHasColors(const ImageType& type);

std::string ProbabilityText(double probability);
std::string SizeText(ImageSize size);
std::string RangeText(const std::array<double, 2>& range);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_VISION_SRC_IMAGE_STEP_H_
