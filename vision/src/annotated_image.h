#ifndef MIRRORFEED_VISION_SRC_ANNOTATED_IMAGE_H_
#define MIRRORFEED_VISION_SRC_ANNOTATED_IMAGE_H_

#include <cstdint>
#include <span>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/status/status.h"
#include "kernels/interface/erasure.h"
#include "vision/src/boxes.h"
#include "vision/src/lazy_image.h"

namespace mirrorfeed::internal {

// What stands where an image has no pixels.
struct Filling {
  // One value, or one for each channel.
  absl::InlinedVector<double, 4> image = {0};
  double mask = 0;
  Border border = Border::kConstant;
};

// An image with its masks and boxes. Whatever moves its pixels moves those too.
struct AnnotatedImage {
  ImageSize size() const { return planes[0].size(); }
  // For a function that takes only [height, width, channels].
  LazyImage& image() { return planes[0]; }

  // `part` may reach beyond the edges.
  absl::Status Crop(const Rectangle& part, const Filling& filling = {});
  absl::Status Pad(const Margins& margins, const Filling& filling);
  void Flip();
  absl::Status Resize(ImageSize to, Resampling resampling);
  absl::Status Warp(const Affine& to_source, bool interpolates,
                    const Filling& filling);

  // An image whose channels come first is one image for each, as are its masks.
  absl::InlinedVector<LazyImage, 1> planes;
  std::vector<LazyImage> mask_planes;
  std::vector<Boxes> boxes;
  // It is applied once the image has been written.
  Erasure erasure;
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_VISION_SRC_ANNOTATED_IMAGE_H_
