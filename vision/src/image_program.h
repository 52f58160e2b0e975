#ifndef MIRRORFEED_VISION_SRC_IMAGE_PROGRAM_H_
#define MIRRORFEED_VISION_SRC_IMAGE_PROGRAM_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "kernels/interface/pixels.h"
#include "mirrorfeed/images.h"
#include "runtime/interface/functions/bound_map.h"
#include "runtime/interface/functions/function_def.h"
#include "vision/src/image_step.h"

namespace mirrorfeed::internal {

// What happens to an image: decoding, steps, functions of each value, putting
// its channels first, and erasing. Each image function is a program of one
// part, and fusing them joins the parts. So there is one way to compute them.
// Fusion shows only in what is decoded: at a reduced scale, on a GPU, or
// without damaged rows below a crop. See docs/reference/images.md.
struct ImageProgram {
  // This and then `next`, if one program can do both.
  std::optional<ImageProgram> Then(
      const std::shared_ptr<const FunctionDef>& next) const;

  // The layout of its input. Only a program of one part has another than kHwc.
  ImageLayout layout() const {
    return decoding ? ImageLayout::kHwc
                    : steps[0].layout.value_or(ImageLayout::kHwc);
  }
  bool erases() const { return !steps.empty() && steps.back().erases; }
  // The most that any step has.
  Motion motion() const;
  // The annotations of the steps that move pixels, which all agree. There are
  // no labels unless boxes may be dropped.
  Annotations annotations() const;
  // Whether one Framing and one Erasure describe all its steps.
  bool is_one_framing() const;

  // The operations of `value_maps` on that image.
  absl::StatusOr<std::vector<OwnedOp>> OpsOn(FieldSpec image) const;

  // The image's dtype before `value_maps`. `map` is a map of this program.
  DType SourceDType(const BoundMap& map) const {
    return decoding ? decoding->dtype : map.input->spec()[map.first].dtype;
  }
  // The grid of a result whose shape is `result`.
  PixelGrid GridOf(const Shape& result) const {
    return is_planar ? PixelGrid{result[1], result[2], result[0], true}
                     : PixelGrid{result[0], result[1], result[2]};
  }

  std::optional<fn::DecodeOptions> decoding = std::nullopt;
  std::vector<ImageStep> steps = {};
  std::vector<std::shared_ptr<const FunctionDef>> value_maps = {};
  bool is_planar = false;
  // See FunctionDef. Empty until it is fused.
  std::vector<int> key_ordinals = {};
  // It may give an ImageJob in place of each image, and a GPU does the rest.
  enum class Output : uint8_t { kImage, kPixelsJob, kJpegJob };
  Output output = Output::kImage;
};

FunctionDef DefineImageFunction(ImageProgram program);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_VISION_SRC_IMAGE_PROGRAM_H_
