#include "vision/src/image_field.h"

#include <array>
#include <cstddef>
#include <cstdint>

#include "base/interface/errors.h"
#include "runtime/interface/tables/dynamic_tensor.h"

namespace mirrorfeed::internal {

absl::StatusOr<ImageField> ImageField::Of(const FieldSpec& field,
                                          ImageLayout layout) {
  if (field.dtype == DType::kString)
    return InvalidArgument("field ", field,
                           " is not an image; decode_image comes first");
  const Shape& shape = field.shape;
  if (shape.size() != (layout == ImageLayout::kHw ? 2 : 3)) {
    constexpr std::array kAxes = {"[height, width, channels]",
                                  "[channels, height, width]",
                                  "[height, width]"};
    return InvalidArgument("field ", field, " is not ",
                           kAxes[static_cast<int>(layout)],
                           "; apply this before any batch, and for an image "
                           "with no channel axis, give `layout: hw`");
  }
  if (layout == ImageLayout::kChw)
    return ImageField{{{shape[1], shape[2]}, shape[0], field.dtype}, layout};
  return ImageField{{{shape[0], shape[1]},
                     layout == ImageLayout::kHw ? 1 : shape[2],
                     field.dtype},
                    layout};
}

absl::Status ImageField::CheckSize() const {
  if (type.size.height == 0 || type.size.width == 0 || type.channels == 0)
    return InvalidArgument("the image has no pixels");
  return type.has_size() ? CheckPixelLimit(type.size) : absl::OkStatus();
}

Shape ImageField::shape() const {
  const auto [height, width] = type.size;
  if (layout == ImageLayout::kHw) return {height, width};
  return layout == ImageLayout::kChw ? Shape{type.channels, height, width}
                                     : Shape{height, width, type.channels};
}

LazyImage ImageField::Plane(const std::byte* values, int64_t plane,
                            Scratch& scratch) const {
  const PixelGrid one = {type.size.height, type.size.width,
                         type.channels / plane_count()};
  return {values + plane * one.value_count() * DTypeSize(type.dtype),
          type.dtype, one, scratch};
}

absl::Status CheckIsOneFile(const FieldSpec& field) {
  if (field.dtype != DType::kString || !field.shape.empty())
    return InvalidArgument("field ", field,
                           " is not one string; decode before any batch");
  return absl::OkStatus();
}

std::byte* PlaceResult(const Call& call, size_t field, int64_t i,
                       const FieldSpec& declared, const Shape& actual) {
  std::byte* const out =
      call.out[field] + i * FieldBytes(declared.dtype, declared.shape);
  if (!IsDynamic(declared.shape)) return out;
  return (*AsDynamicTensors(out) =
              DynamicTensor::Make(declared.dtype, actual, call.arena))
      .bytes();
}

}  // namespace mirrorfeed::internal
