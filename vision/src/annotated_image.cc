#include "vision/src/annotated_image.h"

#include <cstddef>
#include <cstdint>
#include <span>

#include "mirrorfeed/status_macros.h"

namespace mirrorfeed::internal {
namespace {

// Calls `change(plane, is_mask, fill)`.
template <typename Change>
absl::Status ChangePlanes(AnnotatedImage& image, const Filling& filling,
                          Change change) {
  const std::span<const double> fill = filling.image;
  const bool is_by_plane = image.planes.size() > 1 && fill.size() > 1;
  for (size_t i = 0; i < image.planes.size(); ++i)
    MF_RETURN_IF_ERROR(change(image.planes[i], false,
                              is_by_plane ? fill.subspan(i, 1) : fill));
  for (LazyImage& mask : image.mask_planes)
    MF_RETURN_IF_ERROR(change(mask, true, std::span(&filling.mask, 1)));
  return absl::OkStatus();
}

absl::Status CropPlanes(AnnotatedImage& image, const Rectangle& part,
                        const Filling& filling) {
  const bool is_inside = part.rows.start >= 0 && part.columns.start >= 0 &&
                         part.rows.end() <= image.size().height &&
                         part.columns.end() <= image.size().width;
  return ChangePlanes(
      image, filling,
      [&](LazyImage& plane, bool /*is_mask*/, std::span<const double> fill) {
        if (!is_inside) return plane.CropWithBorder(part, filling.border, fill);
        plane.Crop(part);
        return absl::OkStatus();
      });
}

Affine IntoPart(const Rectangle& part) {
  return {.x0 = static_cast<double>(-part.columns.start),
          .y0 = static_cast<double>(-part.rows.start)};
}

}  // namespace

absl::Status AnnotatedImage::Crop(const Rectangle& part,
                                  const Filling& filling) {
  for (Boxes& each : boxes) {
    each.MoveAndClip(IntoPart(part), {part.rows.length, part.columns.length});
  }
  return CropPlanes(*this, part, filling);
}

absl::Status AnnotatedImage::Pad(const Margins& margins,
                                 const Filling& filling) {
  const auto around = [](int64_t before, int64_t length, int64_t after) {
    return Extent{static_cast<int32_t>(-before),
                  static_cast<int32_t>(before + length + after)};
  };
  const Rectangle part = {around(margins.top, size().height, margins.bottom),
                          around(margins.left, size().width, margins.right)};
  for (Boxes& each : boxes) each.Move(IntoPart(part));
  return CropPlanes(*this, part, filling);
}

void AnnotatedImage::Flip() {
  for (Boxes& each : boxes)
    each.Move({.xx = -1, .x0 = static_cast<double>(size().width)});
  for (LazyImage& plane : planes) plane.Flip();
  for (LazyImage& mask : mask_planes) mask.Flip();
}

absl::Status AnnotatedImage::Resize(ImageSize to, Resampling resampling) {
  MF_RETURN_IF_ERROR(CheckPixelLimit(to));
  for (Boxes& each : boxes) {
    each.Move({.xx = static_cast<double>(to.width) /
                     static_cast<double>(size().width),
               .yy = static_cast<double>(to.height) /
                     static_cast<double>(size().height)});
  }
  for (LazyImage& plane : planes)
    MF_RETURN_IF_ERROR(plane.Resize(to, resampling));
  for (LazyImage& mask : mask_planes)
    MF_RETURN_IF_ERROR(mask.Resize(to, {Filter::kNearest}));
  return absl::OkStatus();
}

absl::Status AnnotatedImage::Warp(const Affine& to_source, bool interpolates,
                                  const Filling& filling) {
  for (Boxes& each : boxes) each.MoveAndClip(to_source.Inverse(), size());
  return ChangePlanes(
      *this, filling,
      [&](LazyImage& plane, bool is_mask, std::span<const double> fill) {
        return plane.Warp(to_source, interpolates && !is_mask, fill);
      });
}

}  // namespace mirrorfeed::internal
