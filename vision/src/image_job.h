#ifndef MIRRORFEED_VISION_IMAGE_JOB_H_
#define MIRRORFEED_VISION_IMAGE_JOB_H_

#include <string_view>

#include "kernels/interface/framing.h"
#include "mirrorfeed/images.h"
#include "runtime/interface/functions/function_def.h"

namespace mirrorfeed::internal {

// What the CPU leaves for a GPU to do for one image. It travels as one string,
// so that any stage can carry it.
struct ImageJob {
  static ImageJob In(std::string_view text);

  // Of the pixels in `bytes`.
  ImageSize size;
  Framing framing;
  // If not, the CPU has decoded and framed it, and `bytes` are uint8 pixels.
  bool is_jpeg = false;
  std::string_view bytes;
};

// A function with the draws of `decoding`, an image function that starts from
// a file, which gives a job in place of each image.
FunctionDef DefineJobMaker(const FunctionDef& decoding);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_VISION_IMAGE_JOB_H_
