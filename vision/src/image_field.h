#ifndef MIRRORFEED_VISION_SRC_IMAGE_FIELD_H_
#define MIRRORFEED_VISION_SRC_IMAGE_FIELD_H_

#include <cstddef>
#include <cstdint>

#include "absl/status/statusor.h"
#include "mirrorfeed/element.h"
#include "mirrorfeed/images.h"
#include "runtime/interface/functions/function_def.h"
#include "vision/src/image_step.h"
#include "vision/src/lazy_image.h"

namespace mirrorfeed::internal {

// An image or a mask that is an array, in one of the layouts.
struct ImageField {
  static absl::StatusOr<ImageField> Of(const FieldSpec& field,
                                       ImageLayout layout);

  // Refuses one with no pixels, or too many.
  absl::Status CheckSize() const;
  Shape shape() const;
  PixelGrid grid() const {
    return {type.size.height, type.size.width, type.channels,
            layout == ImageLayout::kChw};
  }
  // Each is an image of its own; see AnnotatedImage.
  int64_t plane_count() const {
    return layout == ImageLayout::kChw ? type.channels : 1;
  }
  LazyImage Plane(const std::byte* values, int64_t plane,
                  Scratch& scratch) const;

  ImageType type;
  ImageLayout layout;
};

// For a field that is to be decoded.
absl::Status CheckIsOneFile(const FieldSpec& field);

// Where the values of result `field` of element `i` go, if they have the shape
// `actual`.
std::byte* PlaceResult(const Call& call, size_t field, int64_t i,
                       const FieldSpec& declared, const Shape& actual);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_VISION_SRC_IMAGE_FIELD_H_
