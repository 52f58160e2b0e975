#include "vision/src/image_step.h"

#include <array>
#include <cmath>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "base/interface/errors.h"
#include "kernels/interface/convert.h"
#include "kernels/interface/numeric.h"
#include "runtime/interface/functions/number.h"
#include "vision/src/annotations.h"
#include "vision/src/image_program.h"

namespace mirrorfeed::internal {
namespace {

FunctionDef DefineStep(ImageStep step) {
  step.name += AnnotationsText(step.annotations);
  const std::string constants =
      step.constants + AnnotationConstants(step.annotations);
  FunctionDef def = DefineImageFunction({.steps = {std::move(step)}});
  def.constants = constants;
  return def;
}

bool CanHoldFill(DType dtype, double value) {
  bool holds = std::isfinite(value);
  VisitNumeric(dtype, [&]<typename T>(T) {
    const auto stored = Convert<double>(Convert<T>(value));
    holds = holds && (IsFloat(dtype) || IsComplex(dtype) ? std::isfinite(stored)
                                                         : stored == value);
  });
  return holds;
}

}  // namespace

Function FixedImageFunction(ImageStep step) {
  return MakeFunction(DefineStep(std::move(step)));
}

Function RandomImageFunction(const ImageStep& step, const Seed& seed) {
  const auto define = [&](const std::string& seed_text) {
    ImageStep seeded = step;
    seeded.name += ", " + seed_text;
    seeded.seed = seed.value();
    return DefineStep(std::move(seeded));
  };
  FunctionDef def = define(Concat(seed));
  def.state_id = define(seed.state_id()).name;
  def.drawn_seed = seed.if_drawn();
  def.reseeded = [step](const Seed& other) {
    return RandomImageFunction(step, other);
  };
  return MakeFunction(std::move(def));
}

absl::Status CheckProbability(double probability, std::string_view name) {
  if (probability >= 0 && probability <= 1) return absl::OkStatus();
  return InvalidArgument(name, " must be from 0 to 1, got ", probability);
}

absl::Status CheckRange(std::string_view name,
                        const std::array<double, 2>& range,
                        const std::array<double, 2>& bounds) {
  if (bounds[0] <= range[0] && range[0] <= range[1] && range[1] <= bounds[1])
    return absl::OkStatus();
  return InvalidArgument(name, " must be the least and then the most, from ",
                         bounds[0], " to ", bounds[1], ", got ", range[0],
                         " and ", range[1]);
}

absl::Status CheckScaleAndRatio(const std::array<double, 2>& scale,
                                const std::array<double, 2>& ratio) {
  for (const auto& [name, range] :
       {std::pair("scale", scale), std::pair("ratio", ratio)}) {
    if (range[0] >= 0 && range[0] <= range[1] && range[1] > 0 &&
        std::isfinite(range[1]))
      continue;
    return InvalidArgument(
        name, " must be the least and then the most, with none negative, got ",
        range[0], " and ", range[1]);
  }
  return ratio[0] == 0 ? InvalidArgument("ratio must not be 0")
                       : absl::OkStatus();
}

absl::Status CheckFill(std::string_view name, std::span<const double> fill,
                       const ImageType& type) {
  if (fill.empty() || (fill.size() > 1 && type.channels != kUnknownDim &&
                       std::ssize(fill) != type.channels)) {
    return InvalidArgument(name, " has ", fill.size(),
                           " values; give one, or one for each of the ",
                           type.channels, " channels");
  }
  for (const double value : fill) {
    if (!CanHoldFill(type.dtype, value))
      return InvalidArgument(name, " is ", value, ", which ", type.dtype,
                             " cannot hold");
  }
  return absl::OkStatus();
}

absl::Status CheckHasColors(const ImageType& type) {
  if (type.dtype != DType::kUInt8)
    return InvalidArgument("it takes uint8, and the image is ", type.dtype,
                           "; put it before normalize and cast");
  if (type.channels == 1 || type.channels == 3 || type.channels == kUnknownDim)
    return absl::OkStatus();
  return InvalidArgument("it takes 1 or 3 channels, and the image has ",
                         type.channels);
}

std::string ProbabilityText(double probability) {
  return ", probability " + NumberText(probability);
}

std::string SizeText(ImageSize size) {
  return Concat(size.height, "x", size.width);
}

std::string RangeText(const std::array<double, 2>& range) {
  return NumbersText({range[0], range[1]});
}

}  // namespace mirrorfeed::internal
