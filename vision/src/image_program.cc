#include "vision/src/image_program.h"

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_join.h"
#include "base/interface/errors.h"
#include "mirrorfeed/status_macros.h"
#include "vision/src/annotations.h"
#include "vision/src/bound_program.h"
#include "vision/src/image_rewrites.h"

namespace mirrorfeed::internal {
namespace {

std::string NameOf(const ImageProgram& program) {
  std::vector<std::string> parts;
  if (const std::optional<fn::DecodeOptions>& options = program.decoding) {
    parts.push_back(Concat("decode_image",
                           options->channels == 1 ? " to grey" : "",
                           options->channels == 4 ? " with alpha" : "",
                           options->dtype == DType::kUInt16 ? " as uint16" : "",
                           options->exif_orientation ? " upright" : "",
                           options->reduced_scale ? " at reduced scale" : ""));
  }
  for (const ImageStep& step : program.steps) {
    if (!step.erases) parts.push_back(step.name);
  }
  for (const auto& map : program.value_maps) parts.push_back(map->name);
  if (program.erases()) parts.push_back(program.steps.back().name);
  if (program.layout() == ImageLayout::kChw) parts.emplace_back("layout chw");
  if (program.layout() == ImageLayout::kHw) parts.emplace_back("layout hw");
  if (program.is_planar) parts.emplace_back("channels first");
  return absl::StrJoin(parts, ", ");
}

// With no layout given, a wrong guess at the axes would be silent.
absl::Status CheckIsPlainImage(const Node& input, const FieldSpec& field) {
  if (field.dtype == DType::kString || field.shape.size() != 3)
    return absl::OkStatus();  // Binding says what is wrong with it.
  if (input.properties().is_batch) {
    return InvalidArgument(
        "field ", field,
        " is a batch, not [height, width, channels]; apply this before the "
        "batch, with `layout: hw` if images have no channel axis");
  }
  if (IsChannelCount(field.shape.back())) return absl::OkStatus();
  return InvalidArgument(
      "field ", field,
      " is not plainly [height, width, channels], with 1, 3 or 4 channels; "
      "give `layout: chw` if its channels come first, or else `layout: hwc`");
}

bool MoveTheSameFields(const ImageProgram& first, const ImageProgram& second) {
  const Motion least = std::min(first.motion(), second.motion());
  const Annotations a = first.annotations();
  const Annotations b = second.annotations();
  return least == Motion::kNone ||
         (a.masks == b.masks && a.boxes == b.boxes &&
          a.box_format == b.box_format &&
          (least != Motion::kCuts || a.box_labels == b.box_labels));
}

}  // namespace

std::optional<ImageProgram> ImageProgram::Then(
    const std::shared_ptr<const FunctionDef>& next) const {
  if (layout() != ImageLayout::kHwc) return std::nullopt;
  ImageProgram both = *this;
  if (next->puts_channels_first && !is_planar) {
    both.is_planar = true;
    return both;
  }
  if (erases()) return std::nullopt;
  if (next->maps_values && !is_planar) {
    both.value_maps.push_back(next);
    return both;
  }
  const ImageProgram* const later = ProgramOf(*next);
  if (later == nullptr || later->decoding ||
      later->layout() != (is_planar ? ImageLayout::kChw : ImageLayout::kHwc) ||
      (!later->erases() && (is_planar || !value_maps.empty())) ||
      !MoveTheSameFields(*this, *later))
    return std::nullopt;
  both.steps.push_back(later->steps.front());
  return both;
}

Motion ImageProgram::motion() const {
  Motion most = Motion::kNone;
  for (const ImageStep& step : steps) most = std::max(most, step.motion);
  return most;
}

Annotations ImageProgram::annotations() const {
  const auto step = std::ranges::find(steps, motion(), &ImageStep::motion);
  Annotations all = step != steps.end() ? step->annotations : Annotations();
  if (motion() != Motion::kCuts) all.box_labels.reset();
  return all;
}

bool ImageProgram::is_one_framing() const {
  bool may_resize = true;
  for (const ImageStep& step : steps) {
    if ((!step.only_frames && !step.erases) || (step.resizes && !may_resize))
      return false;
    may_resize &= !step.resizes && !step.mirrors;
  }
  return true;
}

absl::StatusOr<std::vector<OwnedOp>> ImageProgram::OpsOn(
    FieldSpec image) const {
  std::vector<OwnedOp> ops;
  for (const auto& map : value_maps) {
    MF_ASSIGN_OR_RETURN(const Binding binding, map->bind({image}));
    ops.insert(ops.end(), binding.ops.begin(), binding.ops.end());
    image = binding.output[0];
  }
  return ops;
}

FunctionDef DefineImageFunction(ImageProgram program) {
  const auto shared = std::make_shared<const ImageProgram>(std::move(program));
  FunctionDef def = {.name = NameOf(*shared),
                     .keeps_values = shared->value_maps.empty(),
                     .costly = true,
                     .usual_field = "image",
                     .key_ordinals = shared->key_ordinals};
  const Annotations annotations = shared->annotations();
  for (const auto& fields :
       {annotations.masks, annotations.boxes, LabelsOf(annotations)})
    def.companions.insert(def.companions.end(), fields.begin(), fields.end());
  for (const ImageStep& step : shared->steps) {
    if (step.seed) def.seed = step.seed;
  }
  if (!shared->decoding) {
    def.check_use = [shared](const Node& input, const ElementSpec& given) {
      const ImageStep& step = shared->steps[0];
      if (!step.layout) MF_RETURN_IF_ERROR(CheckIsPlainImage(input, given[0]));
      return CheckAnnotationsFollow(step, input, given[0].name);
    };
  }
  if (shared->output == ImageProgram::Output::kImage)
    def.rewrites = std::make_shared<ImageRewrites>(shared);
  def.bind = [shared](const ElementSpec& input) {
    return BindProgram(shared, input);
  };
  return def;
}

}  // namespace mirrorfeed::internal

mirrorfeed::Function mirrorfeed::fn::DecodeImage(const DecodeOptions& options) {
  return internal::MakeFunction(
      internal::DefineImageFunction({.decoding = options}));
}
