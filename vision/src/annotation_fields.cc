#include "vision/src/annotation_fields.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "base/interface/errors.h"
#include "kernels/interface/numeric.h"
#include "mirrorfeed/status_macros.h"
#include "vision/src/annotations.h"

namespace mirrorfeed::internal {

absl::StatusOr<AnnotationFields> AnnotationFields::Bind(
    const ImageProgram& program, const ElementSpec& input, ImageSize size) {
  const Annotations annotations = program.annotations();
  AnnotationFields bound;
  bound.box_format_ = annotations.box_format;
  bound.first_labels_ = annotations.masks.size() + annotations.boxes.size();
  const size_t count = bound.first_labels_ + LabelsOf(annotations).size();
  if (count > bound.first_labels_ && annotations.boxes.empty())
    return InvalidArgument("`box_labels` needs `boxes`");
  bound.results_ = bound.arguments_ = {
      input.end() - static_cast<int64_t>(count), input.end()};
  for (size_t field = 0; field < count; ++field) {
    if (field < annotations.masks.size()) {
      MF_RETURN_IF_ERROR(bound.BindMask(field, program, size));
    } else if (field < bound.first_labels_) {
      MF_RETURN_IF_ERROR(
          bound.BindBoxes(field, program.motion() == Motion::kCuts));
    } else {
      MF_RETURN_IF_ERROR(bound.BindLabels(field));
    }
  }
  return bound;
}

absl::Status AnnotationFields::BindMask(size_t field,
                                        const ImageProgram& program,
                                        ImageSize size) {
  const FieldSpec& spec = arguments_[field];
  if (spec.dtype == DType::kString)
    return InvalidArgument("mask ", spec,
                           " is not decoded; decode_mask comes first");
  const ImageLayout with_channels = program.layout() == ImageLayout::kChw
                                        ? ImageLayout::kChw
                                        : ImageLayout::kHwc;
  MF_ASSIGN_OR_RETURN(
      ImageField mask,
      ImageField::Of(
          spec, spec.shape.size() == 2 ? ImageLayout::kHw : with_channels));
  for (const ImageStep& step : program.steps)
    MF_RETURN_IF_ERROR(CheckFill(
        "mask_fill", std::array{step.annotations.mask_fill}, mask.type));
  masks_.push_back(mask);
  mask.type.size = size;
  results_[field].shape = mask.shape();
  return absl::OkStatus();
}

absl::Status AnnotationFields::BindBoxes(size_t field, bool may_drop) {
  FieldSpec& boxes = results_[field];
  if (!(IsInteger(boxes.dtype) || IsFloat(boxes.dtype)) ||
      boxes.shape.size() != 2 ||
      (boxes.shape[1] != 4 && boxes.shape[1] != kUnknownDim))
    return InvalidArgument("field ", boxes,
                           " is not numbers in [boxes, 4]; a flat list needs a "
                           "reshape to [-1, 4]");
  boxes.dtype = Boxes::ResultDType(boxes.dtype);
  boxes.shape = {may_drop ? kUnknownDim : boxes.shape[0], 4};
  return absl::OkStatus();
}

absl::Status AnnotationFields::BindLabels(size_t field) {
  FieldSpec& labels = results_[field];
  const FieldSpec& boxes = arguments_[masks_.size()];
  if (labels.shape.empty() ||
      (labels.shape[0] != boxes.shape[0] && labels.shape[0] != kUnknownDim &&
       boxes.shape[0] != kUnknownDim))
    return InvalidArgument("field ", labels,
                           " does not have a row for each box of ", boxes);
  labels.shape[0] = kUnknownDim;
  return absl::OkStatus();
}

const std::byte* AnnotationFields::Argument(const Call& call, size_t field,
                                            int64_t i) const {
  return call.in.last(arguments_.size())[field] +
         i * FieldBytes(arguments_[field].dtype, arguments_[field].shape);
}

absl::Status AnnotationFields::Read(const Call& call, int64_t i,
                                    AnnotatedImage& image,
                                    Scratch& scratch) const {
  for (size_t field = 0; field < masks_.size(); ++field) {
    const ImageField& mask = masks_[field];
    if (const auto [height, width] = mask.type.size;
        height != image.size().height || width != image.size().width) {
      return InvalidArgument(
          "mask '", arguments_[field].name, "' is ", SizeText(mask.type.size),
          ", and its image is ", SizeText(image.size()),
          "; they must have one size, and the same order of axes");
    }
    for (int64_t plane = 0; plane < mask.plane_count(); ++plane)
      image.mask_planes.push_back(
          mask.Plane(Argument(call, field, i), plane, scratch));
  }
  for (size_t field = masks_.size(); field < first_labels_; ++field) {
    const auto& [name, dtype, shape] = arguments_[field];
    auto boxes =
        Boxes::Read(Argument(call, field, i), dtype, shape[0], box_format_);
    if (!boxes.ok())
      return Annotate(Concat("field '", name, "'"), boxes.status());
    image.boxes.push_back(*std::move(boxes));
  }
  return absl::OkStatus();
}

absl::Status AnnotationFields::Write(const Call& call, int64_t i,
                                     AnnotatedImage& image) const {
  size_t field = 0;
  auto plane = image.mask_planes.begin();
  for (ImageField mask : masks_) {
    mask.type.size = image.size();
    std::byte* const out = Result(call, field++, i, mask.shape());
    const int64_t bytes = FieldBytes(mask.type.dtype, mask.shape());
    for (int64_t k = 0; k < mask.plane_count(); ++k, ++plane)
      MF_RETURN_IF_ERROR(
          plane->Write({}, out + k * (bytes / mask.plane_count())));
  }
  for (const Boxes& boxes : image.boxes)
    boxes.Write(Result(call, field++, i, {std::ssize(boxes.rows()), 4}));
  for (; field < arguments_.size(); ++field) {
    Shape shape = arguments_[field].shape;
    shape[0] = std::ssize(image.boxes[0].rows());
    const int64_t bytes = FieldBytes(arguments_[field].dtype, shape.Row());
    std::byte* out = Result(call, field, i, shape);
    for (const int64_t row : image.boxes[0].rows())
      out = std::copy_n(Argument(call, field, i) + row * bytes, bytes, out);
  }
  return absl::OkStatus();
}

}  // namespace mirrorfeed::internal
