#include "vision/src/annotations.h"

#include <algorithm>
#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_join.h"
#include "base/interface/errors.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/interface/functions/number.h"
#include "runtime/interface/stages/map.h"
#include "vision/src/image_program.h"
#include "vision/src/image_rewrites.h"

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

// Visits the maps that `field` of `last` has passed, the latest first, until
// `visit(function, is_given, field)` returns true. Returns whether it did.
template <typename Visitor>
bool FindEarlierMap(const Node& last, std::string field, Visitor visit) {
  for (const Node* node = &last; !node->inputs().empty();) {
    if (const std::vector<MapStep>* steps = node->stage()->map_steps()) {
      const MapStep& step = steps->front();
      const ElementSpec& input = node->inputs()[0]->properties().spec;
      const std::string given =
          step.function->FieldFor(step.options.field, input.size())
              .value_or(input[0].name);
      if (visit(*step.function, given == field, field)) return true;
    }
    field = node->stage()->OriginOf(*node, field);
    const auto origin =
        std::ranges::find_if(node->inputs(), [&](const NodePtr& input) {
          return FindField(input->properties().spec, field).ok();
        });
    if (origin == node->inputs().end()) break;
    node = origin->get();
  }
  return false;
}

bool IsMask(const Node& node, const std::string& name) {
  return FindEarlierMap(
      node, name,
      [](const FunctionDef& function, bool is_given, const std::string& field) {
        const ImageProgram* const program = ProgramOf(function);
        return (is_given && function.makes_mask) ||
               (program != nullptr &&
                Lists(program->annotations().masks, field));
      });
}

absl::Status CheckStillFollow(std::string_view argument,
                              const FieldList& before, const FieldList& now,
                              const std::string& image) {
  for (const std::string& field : before) {
    if (Lists(now, field)) continue;
    return InvalidArgument("field '", field, "' has followed '", image,
                           "' so far, and would be left behind; give `",
                           argument, ": [", absl::StrJoin(before, ", "),
                           "]` here too");
  }
  return absl::OkStatus();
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
  constexpr std::array kFormats = {"", ", xywh", ", cxcywh"};
  return kFormats[static_cast<int>(annotations.box_format)] +
         (annotations.mask_fill == 0
              ? ""
              : ", mask_fill " + NumberText(annotations.mask_fill));
}

Annotations AnnotationsSoFar(const Node& node, const std::string& image) {
  Annotations found;
  FindEarlierMap(node, image,
                 [&](const FunctionDef& function, bool is_given,
                     const std::string& field) {
                   const ImageProgram* const program = ProgramOf(function);
                   // A copy, or a field with a new name, starts afresh.
                   if (field != image) return true;
                   if (!is_given || program == nullptr ||
                       program->motion() == Motion::kNone)
                     return false;
                   found = program->annotations();
                   return true;
                 });
  const auto is_gone = [&](const std::string& field) {
    return !FindField(node.properties().spec, field).ok();
  };
  std::erase_if(found.masks, is_gone);
  std::erase_if(found.boxes, is_gone);
  return found;
}

absl::Status CheckAnnotationsFollow(const ImageStep& step, const Node& input,
                                    const std::string& image) {
  if (step.motion == Motion::kNone) return absl::OkStatus();
  if (step.resizes.value_or(Filter::kNearest) != Filter::kNearest &&
      IsMask(input, image)) {
    return InvalidArgument("field '", image,
                           "' is a mask, and interpolating it would invent "
                           "classes; give `interpolation: nearest`, or name it "
                           "in `masks` of its image's function");
  }
  const Annotations& now = step.annotations;
  const Annotations before = AnnotationsSoFar(input, image);
  // A mask may have another resolution than its image.
  if (step.motion != Motion::kScales)
    MF_RETURN_IF_ERROR(
        CheckStillFollow("masks", before.masks, now.masks, image));
  MF_RETURN_IF_ERROR(CheckStillFollow("boxes", before.boxes, now.boxes, image));
  if (!before.boxes.empty() && before.box_format != now.box_format)
    return InvalidArgument(
        "an earlier function has another `box_format` for these boxes; give "
        "each the same");
  return step.motion == Motion::kCuts
             ? CheckLabelsAreNamed(now, input.properties().spec, image)
             : absl::OkStatus();
}

}  // namespace mirrorfeed::internal
