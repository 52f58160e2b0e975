#ifndef MIRRORFEED_VISION_IMAGE_PROGRAM_H_
#define MIRRORFEED_VISION_IMAGE_PROGRAM_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "kernels/interface/framing.h"
#include "mirrorfeed/images.h"
#include "runtime/interface/functions/function_def.h"
#include "vision/src/image_reader.h"

namespace mirrorfeed::internal {

// A crop, a resize or a flip.
struct Reframing {
  // With its arguments and its seed.
  std::string name;
  std::optional<ImageLayout> layout = std::nullopt;
  // A mistake in those.
  absl::Status mistake = absl::OkStatus();
  // That of every result, if it is fixed.
  std::optional<ImageSize> size = std::nullopt;
  bool resizes = false;
  bool mirrors = false;
  std::optional<int64_t> seed = std::nullopt;
  std::function<absl::Status(Framing&, Random&)> apply = nullptr;
};

// What happens to an image, in this order, in one pass over its pixels. Each
// image function is a program of one part, and fusing them joins the parts. So
// there is one way to compute them. Fusion shows only in what is decoded: at a
// reduced scale, on a GPU, or without damaged rows below a crop. See
// docs/images.md.
struct ImageProgram {
  // This and then `next`, if one program can do both.
  std::optional<ImageProgram> Then(
      const std::shared_ptr<const FunctionDef>& next) const;

  // That of its input. Only a program of one part has another than kHwc.
  ImageLayout layout() const {
    return decoding ? ImageLayout::kHwc
                    : reframings[0].layout.value_or(ImageLayout::kHwc);
  }

  // The operations of `value_maps` on that image.
  absl::StatusOr<std::vector<OwnedOp>> OpsOn(FieldSpec image) const;

  // The height, width and channels of a result of that shape.
  std::array<int64_t, 3> SidesOf(const Shape& result) const {
    return is_planar ? std::array{result[1], result[2], result[0]}
                     : std::array{result[0], result[1], result[2]};
  }

  // These do the parts for one element.

  absl::StatusOr<std::unique_ptr<ImageReader>> Open(
      std::string_view file) const;

  // `call` has the random keys after its image.
  absl::StatusOr<Framing> FramingOf(ImageSize source, const Call& call,
                                    int64_t element) const;

  std::optional<fn::DecodeOptions> decoding = std::nullopt;
  std::vector<Reframing> reframings = {};
  std::vector<std::shared_ptr<const FunctionDef>> value_maps = {};
  bool is_planar = false;
  // See FunctionDef. Empty until it is fused.
  std::vector<int> key_ordinals = {};
};

FunctionDef DefineImageFunction(ImageProgram program);

// What `ops` make of each uint8 level, by level and then channel.
std::vector<std::byte> LevelsThrough(std::span<const OwnedOp> ops,
                                     int64_t channels);

// How the values of a framed image are written.
struct ImageFinish {
  std::vector<OwnedOp> ops = {};
  // If not empty, a table that stands for those.
  std::vector<std::byte> levels = {};
  bool is_planar = false;
};

// Writes a framed image, whose values are of `dtype`, to `out`.
absl::Status WriteImage(Pixels source, DType dtype, int64_t channels,
                        const Framing& framing, const ImageFinish& finish,
                        std::byte* out, MemoryPool& pool);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_VISION_IMAGE_PROGRAM_H_
