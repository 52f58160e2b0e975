#include "vision/src/annotations.h"

#include <algorithm>
#include <array>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_join.h"
#include "base/interface/errors.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/interface/functions/number.h"
#include "vision/src/field_roles.h"

namespace mirrorfeed::internal {
namespace {

using FieldList = std::vector<std::string>;

bool Lists(const FieldList& fields, const std::string& field) {
  return std::ranges::count(fields, field) > 0;
}

std::string ListText(std::string_view name, const FieldList& fields) {
  return fields.empty()
             ? ""
             : Concat(", ", name, " [", absl::StrJoin(fields, ", "), "]");
}

// For a field that has a role, and a step that moves the pixels of `image`.
absl::Status CheckRole(const std::string& field, const FieldRole& role,
                       const ImageStep& step, const std::string& image) {
  const Annotations& named = step.annotations;
  if (role.kind == FieldRole::Kind::kGray) {
    if (!Lists(named.masks, field)) return absl::OkStatus();
    return InvalidArgument("mask '", field,
                           "' comes from decode_image, which gives the grey of "
                           "a palette's colours and not its classes; use "
                           "decode_mask, or `channels: 3` for colours");
  }
  const bool is_mask = role.kind == FieldRole::Kind::kMask;
  const bool is_boxes = role.kind == FieldRole::Kind::kBoxes;
  if (field == image) {
    if (!is_mask || step.resizes.value_or(Filter::kNearest) == Filter::kNearest)
      return absl::OkStatus();
    return InvalidArgument("field '", image,
                           "' is a mask, and interpolating it would invent "
                           "classes; give `interpolation: nearest`, or name it "
                           "in `masks` of its image's function");
  }
  if (Lists(is_mask    ? named.masks
            : is_boxes ? named.boxes
                       : LabelsOf(named),
            field)) {
    if (!role.image.empty() && role.image != image && role.image != field)
      return InvalidArgument(
          "field '", field, "' has followed '", role.image,
          "'; `copy` it beforehand, so that each view has its own");
    if (is_boxes && role.box_format != named.box_format)
      return InvalidArgument(
          "an earlier function has another `box_format` for '", field,
          "'; give each the same");
    return absl::OkStatus();
  }
  // A mask may have another resolution than its image.
  if (is_mask ? step.motion == Motion::kScales
              : !is_boxes && step.motion != Motion::kCuts)
    return absl::OkStatus();
  if (role.image == image) {
    return InvalidArgument("field '", field, "' has followed '", image,
                           "' so far, and would be left behind; name it in `",
                           is_mask    ? "masks"
                           : is_boxes ? "boxes"
                                      : "box_labels",
                           "` here too");
  }
  if (!role.image.empty() || !named.masks.empty()) return absl::OkStatus();
  return InvalidArgument(
      "mask '", field, "' would be left behind; give `masks: [", field,
      "]`, or if it belongs to another image, decode it after this function");
}

absl::Status CheckLabelsAreNamed(const Annotations& annotations,
                                 const ElementSpec& spec,
                                 const std::string& image) {
  if (annotations.boxes.empty() || annotations.box_labels)
    return absl::OkStatus();
  MF_ASSIGN_OR_RETURN(const size_t boxes,
                      FindField(spec, annotations.boxes[0]));
  if (spec[boxes].shape.empty())
    return absl::OkStatus();  // Binding refuses it.
  const int64_t count = spec[boxes].shape[0];
  FieldList likely;
  for (const auto& [name, dtype, shape] : spec) {
    if (name == image || Lists(annotations.masks, name) ||
        Lists(annotations.boxes, name) || shape.empty())
      continue;
    if (shape[0] == count || shape[0] == kUnknownDim || count == kUnknownDim)
      likely.push_back(name);
  }
  if (likely.empty()) return absl::OkStatus();
  return InvalidArgument(
      "it may drop boxes; name the fields that have a row for each, as in "
      "`box_labels: [",
      absl::StrJoin(likely, ", "), "]`, or give `box_labels: []` if none has");
}

}  // namespace

std::string AnnotationsText(const Annotations& annotations) {
  return ListText("masks", annotations.masks) +
         ListText("boxes", annotations.boxes) +
         ListText("box_labels", LabelsOf(annotations));
}

std::string AnnotationConstants(const Annotations& annotations) {
  // Saved states hold these, so they must not follow kBoxFormatNames.
  constexpr std::array kFormats = {"", ", xywh", ", cxcywh"};
  return kFormats[static_cast<int>(annotations.box_format)] +
         (annotations.mask_fill == 0
              ? ""
              : ", mask_fill " + NumberText(annotations.mask_fill));
}

absl::Status CheckAnnotationsFollow(const ImageStep& step, const Node& input,
                                    const std::string& image) {
  if (step.motion == Motion::kNone) return absl::OkStatus();
  const std::map<std::string, FieldRole> roles = RolesOf(input);
  const auto own = roles.find(image);
  const bool moves_a_mask =
      own != roles.end() && own->second.kind == FieldRole::Kind::kMask;
  for (const auto& [field, role] : roles) {
    // One mask that is moved alone takes no other with it.
    if (field == image || !moves_a_mask || !role.image.empty())
      MF_RETURN_IF_ERROR(CheckRole(field, role, step, image));
  }
  return step.motion == Motion::kCuts
             ? CheckLabelsAreNamed(step.annotations, input.properties().spec,
                                   image)
             : absl::OkStatus();
}

}  // namespace mirrorfeed::internal
