#ifndef MIRRORFEED_VISION_SRC_IMAGE_JOB_H_
#define MIRRORFEED_VISION_SRC_IMAGE_JOB_H_

#include <string_view>

#include "absl/status/statusor.h"
#include "kernels/interface/erasure.h"
#include "kernels/interface/framing.h"
#include "kernels/interface/mixing.h"
#include "mirrorfeed/images.h"
#include "runtime/interface/tables/arena.h"
#include "vision/src/annotated_image.h"

namespace mirrorfeed::internal {

// What the CPU leaves for a GPU to do for one image. It travels as one string,
// so that any stage can carry it.
struct ImageJob {
  static ImageJob In(std::string_view text);

  // Of the pixels in `bytes`.
  ImageSize size;
  Framing framing;
  Erasure erasure;
  // If not, the CPU has decoded and framed it, and `bytes` are uint8 pixels.
  bool is_jpeg = false;
  Mixing mixing = {};
  std::string_view bytes = {};
  // The text of the partner's job, if `mixing` has one.
  std::string_view partner = {};
};

// Leaves the decoding of `file` to the GPU too, if there is one and it can.
absl::StatusOr<std::string_view> MakeImageJob(AnnotatedImage& image,
                                              std::string_view file,
                                              Arena& arena);

// From the texts of two jobs that mix nothing.
std::string_view MakeMixedJob(const Mixing& mixing, std::string_view own,
                              std::string_view partner, Arena& arena);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_VISION_SRC_IMAGE_JOB_H_
