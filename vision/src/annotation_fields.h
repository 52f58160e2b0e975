#ifndef MIRRORFEED_VISION_SRC_ANNOTATION_FIELDS_H_
#define MIRRORFEED_VISION_SRC_ANNOTATION_FIELDS_H_

#include <cstddef>
#include <cstdint>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "runtime/interface/functions/function_def.h"
#include "vision/src/annotated_image.h"
#include "vision/src/image_field.h"
#include "vision/src/image_program.h"

namespace mirrorfeed::internal {

// The masks, boxes and labels of a program, fitted to their fields. They are
// the last arguments of its calls, and all results but the first.
class AnnotationFields {
 public:
  // `input` is all that the program reads, and `size` is that of its result.
  static absl::StatusOr<AnnotationFields> Bind(const ImageProgram& program,
                                               const ElementSpec& input,
                                               ImageSize size);

  const ElementSpec& results() const { return results_; }

  // These are for element `i`. Read checks them against the image's size.
  absl::Status Read(const Call& call, int64_t i, AnnotatedImage& image,
                    Scratch& scratch) const;
  absl::Status Write(const Call& call, int64_t i, AnnotatedImage& image) const;

 private:
  absl::Status BindMask(size_t field, const ImageProgram& program,
                        ImageSize size);
  absl::Status BindBoxes(size_t field, bool may_drop);
  absl::Status BindLabels(size_t field);
  const std::byte* Argument(const Call& call, size_t field, int64_t i) const;
  std::byte* Result(const Call& call, size_t field, int64_t i,
                    const Shape& shape) const {
    return PlaceResult(call, 1 + field, i, results_[field], shape);
  }

  // The masks, then the boxes, and then the labels.
  ElementSpec arguments_;
  ElementSpec results_;
  std::vector<ImageField> masks_;
  size_t first_labels_ = 0;
  BoxFormat box_format_ = BoxFormat::kXyxy;
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_VISION_SRC_ANNOTATION_FIELDS_H_
